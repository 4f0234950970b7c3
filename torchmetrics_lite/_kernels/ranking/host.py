"""Exact curves by NumPy's vectorised sort, which needs no indices: positives and negatives are sorted apart."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..addresses import require_plain
from .options import ORDERED_PAIRS, Measure


def _sorted_where(mask: np.ndarray, scores: np.ndarray) -> np.ndarray:
    chosen = scores.compress(mask)
    chosen.sort()
    return chosen


def _curve(_: Measure, scores: Tensor, labels: Tensor, weights: None = None) -> tuple[Tensor, Tensor, Tensor]:
    values, marks = scores.detach().numpy(), labels.numpy()
    positives, rows = _sorted_where(marks == 1, values), _sorted_where((marks == 0) | (marks == 1), values)
    starts_run = np.ones(len(rows), bool)
    np.not_equal(rows[1:], rows[:-1], out=starts_run[1:])
    starts = starts_run.nonzero()[0][::-1]
    cuts = rows.take(starts)
    # Few positives make for few searches.
    places = len(cuts) - 1 - cuts[::-1].searchsorted(positives)
    tp = np.bincount(places, minlength=len(cuts)).cumsum(dtype=np.float64)
    return torch.from_numpy(cuts), torch.from_numpy(tp), torch.from_numpy(len(rows) - starts - tp)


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
