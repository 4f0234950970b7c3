"""What the kernels need to turn a table of counts into an averaged ratio, such as macro F1, in one step.

The formulas in `_formulas/counts.py` define these values. As dozens of small operations they cost several times as much
as counting a batch. A ratio's part and whole are linear in TP, FP, TN and FN, so their coefficients describe it.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

# How the classes' ratios are averaged. MACRO is over the classes whose size is not 0, and WEIGHTED is by size.
PER_CLASS, MICRO, MACRO, EVERY_CLASS, WEIGHTED = range(5)

# A plan's numbers: the coefficients of TP, FP, TN and FN in a class's part, whole and size, and then `zero_division`.
PART, WHOLE, SIZE, ZERO_DIVISION = 0, 4, 8, 12


@dataclass(frozen=True, eq=False)
class RatioPlan:
    multiclass: bool  # three cells for each class, and otherwise the eight of a threshold
    classes: int
    average: int
    ignored_class: int  # -1 for none
    numbers: np.ndarray  # float64
    shape: tuple[int, ...]  # of the result
    dtype: torch.dtype
    formula: Callable[[Tensor, bool], Tensor]  # the definition, for a table on the CPU and a reading of its scores
    launches: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @property
    def cells(self) -> int:
        """Without the tally."""
        return self.classes * (3 if self.multiclass else 8)
