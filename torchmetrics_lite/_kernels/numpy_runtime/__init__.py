"""What the NumPy kernels share. They need no compiler, and a small operation costs a fraction of torch's."""
