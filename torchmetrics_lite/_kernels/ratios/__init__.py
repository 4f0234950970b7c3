"""An averaged ratio of a table of counts, such as macro F1, in one step.

As dozens of small operations the formulas cost several times as much as counting a batch. The operands are the table,
and whether scores are logits: a bool, or the table of the whole stream, whose tally decides.
"""

from collections.abc import Hashable

from torch import Tensor

from ..dispatch import Family
from . import reference
from .options import RatioOptions


def _layout(table: Tensor, logits: bool | Tensor) -> Hashable:
    return table.is_cpu or table.device, logits if type(logits) is bool else None


KERNEL: Family[RatioOptions, Tensor] = Family(__name__, reference.by_formula, _layout, tuned_for=("numba", "triton"))
