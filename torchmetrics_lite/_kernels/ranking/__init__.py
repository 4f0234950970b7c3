"""Exact curves and areas. The operands are the scores, their labels, and for a weighted measure the weights."""

from typing import Any

from ..dispatch import Family
from ..warm_up import SORTING, Effort
from . import reference
from .options import Measure


def _effort(measure: Measure) -> Effort:
    return Effort(SORTING, exact=not measure.weighted)


# No plan is kept, as the loops that a sort needs depend on its length.
KERNEL: Family[Measure, Any] = Family(__name__, reference.of_sorted, lambda *_: None, _effort, tuned_for=("numba",))
