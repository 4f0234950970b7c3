"""A ratio's part and whole are linear in TP, FP, TN and FN, so their coefficients describe it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..options import Options

# A label without rows, beside others that have some, has the value NaN, which every average leaves out.
# How the classes' ratios are averaged. MACRO is over the classes whose size is not 0, and WEIGHTED is by size.
# So is WEIGHTED_OR_ALIKE, but if the sizes sum to 0 it is over every class.
PER_CLASS, MICRO, MACRO, EVERY_CLASS, WEIGHTED, WEIGHTED_OR_ALIKE = range(6)

# The numbers: the coefficients of TP, FP, TN and FN in a class's part, whole and size, and then `zero_division`.
PART, WHOLE, SIZE, ZERO_DIVISION = 0, 4, 8, 12


@dataclass(frozen=True, eq=False)
class RatioOptions(Options):
    multiclass: bool  # three cells for each class, and otherwise the eight of a threshold
    classes: int
    average: int
    ignored_class: int  # -1 for none
    numbers: np.ndarray  # float64
    shape: tuple[int, ...]  # of the result
    dtype: torch.dtype
    withholds: bool  # whether too many NaN rows make the result NaN
    formula: Callable[[Tensor, bool], Tensor]  # the definition, for a table on the CPU and a reading of its scores

    @property
    def cells(self) -> int:
        """Without the tally."""
        return self.classes * (3 if self.multiclass else 8)
