"""What the Triton kernels share: their launcher, compiler, variants and proofs, and device functions."""
