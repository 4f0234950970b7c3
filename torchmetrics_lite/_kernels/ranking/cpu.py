"""Launches the CPU's sort, and the kernels that read it."""

import functools
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..addresses import LeftToTorchError, address_of, require_plain
from ..numba_runtime.library import load
from ..numba_runtime.threads import side_by_side
from ..numba_runtime.views import precision_of, start_of
from .options import ORDERED_PAIRS, WEIGHTED_SHARE, Measure
from .records import SORT

_ROWS_PER_THREAD = 1 << 16
_SHORT_ROW = 512


class _Sorter:
    """Sorts one class after another in the same memory."""

    def __init__(self, scores: Tensor, weighted: bool) -> None:
        rows, self._precision, self._weighted = scores.shape[-1], precision_of(scores), weighted
        bucket_bits = 16 if rows >= 1 << 16 else 8
        self._entries, self._weights = np.empty(rows, self._precision), np.empty(rows * weighted)
        self._starts = np.empty((1 << bucket_bits) + 1, np.int64)
        parts = map(start_of, (self._entries, self._weights, self._starts))
        self._record = np.array([(rows, 8 * scores.itemsize - bucket_bits, 1 << bucket_bits, *parts)], SORT)
        self._address = start_of(self._record)

    def run(self, kernel: str, *arguments: int) -> int:
        return load(kernel, self._precision)(self._address, *arguments)

    def sort(self, scores: Tensor, labels: Tensor, weights: Tensor | None = None) -> int:
        """Returns the rows that count."""
        vectors = [None if x is None else x.contiguous() for x in (scores, labels, weights)]
        longest = self.run("deal_rows", *(0 if x is None else address_of(x, x.nbytes) for x in vectors))
        counted = self._starts.item(-1)
        if (threads := min(counted // _ROWS_PER_THREAD, torch.get_num_threads())) < 2:
            self._sort_buckets(0, len(self._starts) - 1, longest)
        else:
            ends = np.searchsorted(self._starts, np.arange(threads + 1) * counted // threads).tolist()
            side_by_side([functools.partial(self._sort_buckets, *share, longest) for share in pairwise(ends)])
        return counted

    def _sort_buckets(self, first: int, last: int, longest: int) -> None:
        longest = min(longest, self._starts.item(last) - self._starts.item(first))
        spare, spare_weights = np.empty(longest, self._precision), np.empty(longest * self._weighted)
        self.run("sort_buckets", first, last, start_of(spare), start_of(spare_weights))


def _readable(scores: Tensor, labels: Tensor, weights: Tensor | None) -> list[Tensor]:
    """The kernels walk all by the length of the scores, and read each in one dtype."""
    rows = [x.detach() for x in (scores, labels, weights) if x is not None]
    require_plain(*rows)
    if scores.dtype not in (torch.float32, torch.float64) or labels.is_floating_point():
        raise LeftToTorchError
    if any(x.shape != scores.shape or not x.is_cpu for x in rows) or any(x.dtype != torch.float64 for x in rows[2:]):
        raise LeftToTorchError
    if labels.dtype != torch.int8:
        rows[1] = labels.long().clamp(-1, 2).to(torch.int8)
    return rows


def _curve(_: Measure, scores: Tensor, labels: Tensor, weights: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
    vectors, sorter = _readable(scores, labels, weights), _Sorter(scores, weights is not None)
    rows = sorter.sort(*vectors)
    # One block: glibc hands three smaller ones back to the system after every call, and each page then faults anew.
    block = np.empty(rows * (16 + scores.itemsize), np.uint8)
    columns = block[16 * rows :].view(precision_of(scores)), *block[: 16 * rows].view(np.float64).reshape(2, rows)
    points = sorter.run("trace_curve", *map(start_of, columns))
    cuts, tp, fp = (torch.from_numpy(column[:points]) for column in columns)
    return cuts, tp, fp


def _pairs_of_short_rows(scores: Tensor, labels: Tensor) -> Tensor:
    rows, found = [x.contiguous() for x in _readable(scores, labels, None)], np.empty((len(scores), 3), np.int64)
    count = load("count_pairs_of_short_rows", precision_of(scores))
    count(*(address_of(x, x.nbytes) for x in rows), *scores.shape, start_of(found))
    return torch.from_numpy(found.T)


def _pairs(_: Measure, scores: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
    if weights is None and scores.shape[1] <= _SHORT_ROW:
        return _pairs_of_short_rows(scores, labels)
    kernel, dtype = ("count_pairs", np.int64) if weights is None else ("weigh_pairs", np.float64)
    by_class, sorter = zip(*_readable(scores, labels, weights)), _Sorter(scores, weights is not None)
    found = np.empty((len(scores), 3), dtype)
    for vectors, out in zip(by_class, found):
        sorter.sort(*vectors)
        sorter.run(kernel, start_of(out))
    return torch.from_numpy(found.T)


def plan(measure: Measure, *rows: Tensor) -> Callable[..., Any]:
    return _pairs if measure in (ORDERED_PAIRS, WEIGHTED_SHARE) else _curve
