"""Exact curves and areas. The operands are the scores, their labels, and for a weighted measure the weights."""

from typing import Any

from ..dispatch import Family
from . import reference
from .options import Measure

# No plan is kept, as the loops that a sort needs depend on its length.
KERNEL: Family[Measure, Any] = Family(
    __name__, reference.of_sorted, lambda *_: None, lambda measure: not measure.weighted, tuned_for=("numba", "numpy")
)
