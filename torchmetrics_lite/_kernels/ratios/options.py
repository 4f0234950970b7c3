"""A ratio's part and whole are linear in TP, FP, TN and FN, so their coefficients describe it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..options import Options


@dataclass(frozen=True, eq=False)
class RatioOptions(Options):
    multiclass: bool  # three cells for each class, and otherwise the eight of a threshold
    classes: int
    average: int
    ignored_class: int  # -1 for none
    numbers: np.ndarray  # float64
    shape: tuple[int, ...]  # of the result
    dtype: torch.dtype
    checks_nans: bool  # whether too many NaN rows make the result NaN
    formula: Callable[[Tensor, bool], Tensor]  # the definition, for a table on the CPU and a reading of its scores

    @property
    def cells(self) -> int:
        """Without the tally."""
        return self.classes * (3 if self.multiclass else 8)
