"""In NumPy, weights take the same way as counts."""

from ..counts.host import plan

__all__ = ["plan"]
