"""Exact curves by NumPy's vectorised sort, which needs no indices: positives and negatives are sorted apart."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..addresses import require_plain
from .options import ORDERED_PAIRS, Measure

_PIECE = 1 << 16  # rows


def _sorted_where(mask: np.ndarray, scores: np.ndarray) -> np.ndarray:
    chosen = scores.compress(mask)
    chosen.sort()
    return chosen


def _descending_where(mask: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Negated, as NumPy searches only what ascends."""
    chosen = scores.compress(mask)
    np.negative(chosen, out=chosen).sort()
    return chosen


def _curve(_: Measure, scores: Tensor, labels: Tensor, weights: None = None) -> tuple[Tensor, Tensor, Tensor]:
    """Piece by piece, and with the cuts in the place of the sorted rows, so that it needs little beyond its result."""
    values, marks = scores.detach().numpy(), labels.numpy()
    positives, rows = _descending_where(marks == 1, values), _descending_where((marks == 0) | (marks == 1), values)
    ends_run = np.ones(len(rows), bool)
    np.not_equal(rows[:-1], rows[1:], out=ends_run[:-1])
    tp, fp = np.empty((2, np.count_nonzero(ends_run)))
    points = found = 0
    for start in range(0, len(rows), _PIECE):
        last = start + ends_run[start : start + _PIECE].nonzero()[0]
        if not len(last):
            continue
        cuts, new = rows.take(last), slice(points, points + len(last))
        reached = int(positives.searchsorted(cuts[-1], "right"))
        places = cuts.searchsorted(positives[found:reached])  # Few positives make for few searches.
        tp[new] = found + np.bincount(places, minlength=len(cuts)).cumsum()
        fp[new], rows[new] = last + 1 - tp[new], -cuts
        points, found = new.stop, reached
    return torch.from_numpy(rows[:points]), torch.from_numpy(tp), torch.from_numpy(fp)


def _ordered_pairs(_: Measure, scores: Tensor, labels: Tensor) -> Tensor:
    found = []
    for values, marks in zip(scores.detach().numpy(), labels.numpy()):
        positives, negatives = _sorted_where(marks == 1, values), _sorted_where(marks == 0, values)
        pairs = negatives.searchsorted(positives, "left").sum() + negatives.searchsorted(positives, "right").sum()
        found.append((pairs, len(positives), len(negatives)))
    return torch.from_numpy(np.array(found, np.int64).T)


def plan(measure: Measure, scores: Tensor, labels: Tensor, _weights: Tensor | None = None) -> Callable[..., Any] | None:
    require_plain(scores, labels)
    if measure.weighted or scores.dtype not in (torch.float32, torch.float64):
        return None
    return _ordered_pairs if measure is ORDERED_PAIRS else _curve
