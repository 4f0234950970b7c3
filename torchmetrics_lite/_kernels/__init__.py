"""The passes over a batch. Each family has a reference in torch, and may have a Numba and a Triton kernel.

`dispatch.py` has the contract, and CONTRIBUTING.md says how to add a family.
"""
