"""What every bootstrap does: draw again, and take percentiles. In NumPy a seed means the same everywhere."""

from __future__ import annotations  # numpy.random is slow to import

import numpy as np
import torch
from torch import Tensor


def redraw(counts: np.ndarray, rng: np.random.Generator, resamples: int) -> np.ndarray:
    """As many units as fill these cells, drawn with replacement: (resamples, cells)."""
    drawn, filled = np.zeros((resamples, len(counts)), np.int64), counts > 0
    drawn[:, filled] = rng.multinomial(round(counts.sum()), counts[filled] / counts.sum(), resamples)
    return drawn


def percentiles(values: Tensor, level: float) -> tuple[Tensor, Tensor]:
    """The ends of the middle `level` of the resamples, which are on the first axis. NaN is left out."""
    low, high = values.nanquantile(torch.tensor([(1 - level) / 2, (1 + level) / 2], dtype=values.dtype), 0)
    return low, high
