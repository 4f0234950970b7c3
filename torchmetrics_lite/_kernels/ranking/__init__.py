"""Exact curves and areas. The operands are the scores, their labels, and for a weighted measure the weights."""

from typing import Any

from ..dispatch import Family
from . import reference
from .options import Measure

KERNEL: Family[Measure, Any] = Family(
    __name__, reference.of_sorted, lambda scores, *_: scores.is_cpu, tuned_for=("numba",)
)
