"""Runs the CPU's kernels, which Numba has compiled when the package was built. Nothing here imports Numba."""
