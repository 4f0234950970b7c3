"""Areas and ratios."""

from typing import Literal

import torch
from torch import Tensor

from .prints import rank_zero_warn

__all__ = ["auc"]


def auc(x: Tensor, y: Tensor, reorder: bool = False) -> Tensor:
    """The area under the points (N,) and (N,), joined by straight lines. `x` must rise or fall, unless `reorder`.

    >>> auc(torch.tensor([0.0, 0.5, 1.0]), torch.tensor([0.0, 1.0, 1.0]))
    tensor(0.7500)
    """
    x, y = (axis.detach().squeeze() if axis.ndim > 1 else axis.detach() for axis in (x, y))
    if x.ndim != 1 or x.shape != y.shape:
        raise ValueError(f"auc: x and y must be vectors of one length, but are {tuple(x.shape)} and {tuple(y.shape)}.")
    if reorder:
        order = x.argsort(stable=True)
        x, y = x[order], y[order]
    rises, falls = bool((x[1:] > x[:-1]).any()), bool((x[1:] < x[:-1]).any())
    if rises and falls:
        raise ValueError("auc: x both rises and falls. Pass reorder=True to sort the points.")
    area = torch.trapezoid(y, x)
    return -area if falls else area


def _safe_divide(num: Tensor, denom: Tensor, zero_division: float | Literal["warn", "nan"] = 0.0) -> Tensor:
    """`num / denom`, and `zero_division` where `denom` is 0. "warn" gives 0 with a warning; "nan" divides as usual.

    >>> _safe_divide(torch.tensor([1, 1]), torch.tensor([2, 0]))
    tensor([0.5000, 0.0000])
    """
    num, denom = (part if part.is_floating_point() else part.float() for part in (num, denom))
    if zero_division == "nan":
        return num / denom
    undefined = denom == 0
    if zero_division == "warn":
        if undefined.any():
            rank_zero_warn("A denominator is 0, so that ratio is taken for 0.")
        zero_division = 0.0
    # Dividing by 0 would put NaN into the gradient, even where the quotient is replaced.
    return (num / denom.masked_fill(undefined, 1)).masked_fill(undefined, zero_division)
