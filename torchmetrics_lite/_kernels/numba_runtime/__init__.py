"""What the Numba kernels share: their launcher, cache and threads, raw memory, exp and log."""
