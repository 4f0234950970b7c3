"""The constants that place a score in a bin."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .._common.devices import transfer
from .modes import INNER_BASE, OUTER_BASE


@dataclass(frozen=True, eq=False)
class Cuts:
    """Cuts in the precision of the scores.

    A sorted list comes with a guide: a uniform grid over the finite cuts, whose cell for a score,
    `(score - origin) * scale`, holds the first candidate. A binary search of `steps` steps finishes.
    If the thresholds lie evenly from 0 to 1, `even` holds each reading's cuts apart, and they need no search.
    """

    values: Tensor
    guide: Tensor
    origin: float = 0.0
    scale: float = 1.0
    steps: int = 0
    even: Tensor | None = None


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    return transfer(torch.from_numpy(array), device)


def plain_cuts(values: np.ndarray, device: torch.device) -> Cuts:
    return Cuts(upload(values, device), upload(np.zeros(1, np.int32), device))


def lie_evenly(thresholds: np.ndarray) -> bool:
    """Whether they ascend from 0 to 1 so evenly that a float32 probability tells which is the nearest."""
    steps = len(thresholds) - 1
    return 0 < steps <= 1 << 14 and bool((np.abs(thresholds * steps - np.arange(steps + 1)) < 0.25).all())


def guided_cuts(values: np.ndarray, device: torch.device) -> Cuts:
    """Sorted cuts with their guide. Origin and scale are float32 numbers, which every backend passes unchanged."""
    cells = min(1 << (16 * len(values)).bit_length(), 1 << 16)
    finite = values[np.abs(values) < 1e30]
    low, high = (finite[0], finite[-1]) if len(finite) else (0, 1)
    origin, scale = np.float32(low), np.float32(cells / max(high - low, 1e-20))
    # The same arithmetic as in the kernels. It is monotonic, so a cut in a lower cell is below the score.
    with np.errstate(over="ignore"):
        cell = np.clip((values - origin) * scale, 0, cells - 1).astype(np.int64)
    cuts_in_cell = np.bincount(cell, minlength=cells)
    steps = int(cuts_in_cell.max()).bit_length()
    padded = np.concatenate([values, np.full(1 << steps, np.nan, values.dtype)])
    guide = (cuts_in_cell.cumsum() - cuts_in_cell).astype(np.int32)
    return Cuts(upload(padded, device), upload(guide, device), float(origin), float(scale), steps)


def octave_edges(bins: int) -> np.ndarray:
    """The lowest score of each of `bins` bins that follow the float format, ascending."""
    offsets = np.arange(1, bins // 4, dtype=np.int64) << (60 - bins.bit_length())
    outer, inner = (offsets + OUTER_BASE).view(np.float64), (offsets + INNER_BASE).view(np.float64)
    return np.concatenate([[-np.inf], -outer[::-1], [0], inner, [0.5], 1 - inner[::-1], [1], 1 + outer])
