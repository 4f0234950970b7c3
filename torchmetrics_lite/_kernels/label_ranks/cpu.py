"""The ranks in compiled loops. Nothing is sorted: a true label's rank is a count, and the best labels a short list."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from ..addresses import LeftToTorchError
from ..numba_runtime.cache import Kernel
from ..numba_runtime.memory import convert, inner, peak, pointer, prefetch
from .options import MOST_POSITIVES, HostArrays, Ranks, RankSpec, of_clean_batch, width

_MOST_DEPTH = 100
_AHEAD = 2048  # bytes
_STRETCH = 32  # scores, which are passed over together if none is among the best so far


@inner
def _screen(target: Any, labels: int, ignored: float) -> tuple[int, int]:
    """An example's true labels and its counted ones. The latter is -1 if any is bad."""
    ones = others = np.int32(0)
    zero, one = convert(0, target), convert(1, target)
    for i in range(labels):
        ones, others = np.int32(ones + (target[i] == one)), np.int32(others + (target[i] != zero))
    if ones == others and ignored != 0 and ignored != 1:
        return int(ones), labels
    positives = counted = 0
    for i in range(labels):
        if target[i] != ignored:
            if target[i] != 0 and target[i] != 1:
                return 0, -1
            positives, counted = positives + (target[i] == 1), counted + 1
    return positives, counted


@inner
def _row(array: np.ndarray, index: int) -> Any:
    """As a pointer, which unlike a view needs no count of references."""
    return pointer(array.ctypes.data, index * array.shape[1], array[0, 0])


@inner
def _count_from(scores: Any, length: int, least: Any) -> int:
    count = np.int32(0)
    for i in range(length):
        count = np.int32(count + (scores[i] >= least))
    return int(count)


@Kernel
def _measure(scores: Any, target: Any, ignored: float, rows: np.ndarray, found: np.ndarray) -> bool:
    labels = scores.shape[1]
    dealt = np.zeros((2, labels + 1), scores.dtype)
    for example in range(len(scores)):
        own, marks, true, false = _row(scores, example), _row(target, example), _row(dealt, 0), _row(dealt, 1)
        positives = negatives = flaws = 0
        for i in range(labels):
            true[positives] = false[negatives] = own[i]
            positives += (marks[i] == 1) & (ignored != 1)
            negatives += (marks[i] == 0) & (ignored != 0)
            flaws += (marks[i] != ignored) & ((own[i] != own[i]) | ((marks[i] != 0) & (marks[i] != 1)))
        if flaws or positives > MOST_POSITIVES:
            return False
        coverage, precision, wrong = 0, 0.0, 0
        for i in range(positives):
            hits, misses = _count_from(true, positives, true[i]), _count_from(false, negatives, true[i])
            coverage, precision, wrong = (
                max(coverage, hits + misses),
                precision + hits / (hits + misses),
                wrong + misses,
            )
        rows[example] = positives + negatives
        if positives + negatives:
            found[example, 0], found[example, 1] = 1, coverage
            found[example, 2] = precision / positives if positives else 1
            found[example, 3] = wrong / max(positives * negatives, 1)
    return True


@Kernel
def _find_best(scores: Any, target: Any, ignored: float, rows: np.ndarray, found: np.ndarray) -> bool:
    labels, depth = scores.shape[1], found.shape[1] - 2
    best, first_score = np.empty(depth, scores.dtype), np.int64(scores.ctypes.data)
    for example in range(len(scores)):
        own, marks, hits, kept = _row(scores, example), _row(target, example), found[example, 2:], 0
        positives, counted = _screen(marks, labels, ignored)
        if counted < 0:
            return False
        rows[example], found[example, 0], found[example, 1] = counted, counted > 0, positives
        for start in range(0, labels, _STRETCH):
            prefetch(first_score + (example * labels + start) * scores.itemsize + _AHEAD)
            least = best[-1]
            if kept == depth and start + _STRETCH <= labels:
                highest, has_nan = peak(own, start, _STRETCH)
                if highest <= least and not has_nan:
                    continue
            for i in range(start, min(start + _STRETCH, labels)):
                if (kept == depth and own[i] <= least) or marks[i] == ignored:
                    continue
                if own[i] != own[i]:
                    return False
                kept = min(kept + 1, depth)
                place = kept - 1
                while place and best[place - 1] < own[i]:
                    best[place], hits[place] = best[place - 1], hits[place - 1]
                    place -= 1
                best[place], hits[place] = own[i], marks[i]
                least = best[-1]
    return True


def _launch(kernel: Kernel, spec: RankSpec, scores: Tensor, target: Tensor) -> Ranks:
    arrays, ignored = (
        HostArrays(spec, scores, target),
        math.nan if spec.ignore_index is None else float(spec.ignore_index),
    )
    rows, found = np.zeros(len(scores), np.int64), np.zeros((len(scores), width(spec)))
    if not kernel(arrays.scores, arrays.target, ignored, rows, found):
        raise LeftToTorchError
    return of_clean_batch(rows, found)


def plan(spec: RankSpec, _scores: Tensor, _target: Tensor) -> Callable[..., Ranks] | None:
    if spec.options.depth is None:
        return functools.partial(_launch, _measure)
    return functools.partial(_launch, _find_best) if spec.options.depth <= _MOST_DEPTH else None
