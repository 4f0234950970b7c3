"""Exact curves by a radix sort. NumPy's sort is as fast with AVX2, but takes six times as long on AMD's Zen 4.

A score's bits become a key that rises as the score falls. The leading bits choose a bucket that fits the cache, and the
rest are stored with the label behind them, so that nothing else has to move with a score but its weight.
Where the rows have no weights, the kernels get an empty array of them.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..addresses import LeftToTorchError, require_plain
from ..numba_runtime.cache import Kernel
from ..numba_runtime.memory import TILE, inner, tile
from ..numba_runtime.threads import side_by_side
from .options import ORDERED_PAIRS, WEIGHTED_SHARE, Measure

_ROWS_PER_THREAD = 1 << 16
_NO_WEIGHTS = np.zeros(0)


class _Sorted(NamedTuple):
    entries: np.ndarray  # the last `low` bits of each key, then its label
    weights: np.ndarray  # of the entries
    starts: np.ndarray  # of each bucket, and then of the rows that are left out
    low: int


@inner
def _flip(bits: int, negative: bool, width: int) -> int:
    """From a float's bits to its key, and back."""
    return bits if negative else bits ^ ~(-1 << (width - 1))


@inner
def _load_keys(bits: Any, labels: Any, weights: Any, low: int, buckets: Any, entries: Any) -> int:
    """The bucket and the entry of each row of a tile."""
    width, count = 8 * bits.itemsize, min(TILE, len(bits))
    last, negative_zero = 1 << (width - low), -1 << (width - 1)
    for i in range(count):
        key = _flip(0, False, width) if bits[i] == negative_zero else _flip(bits[i], bits[i] < 0, width)
        buckets[i] = (key >> low) & (last - 1) if labels[i] >> 1 == 0 else last
        entries[i] = (key & ~(-1 << low)) << 1 | (labels[i] & 1)
    for i in range(min(count, len(weights))):
        buckets[i] = buckets[i] if weights[i] > 0 else last
    return count


@Kernel
def _deal(
    bits: np.ndarray, labels: np.ndarray, weights: np.ndarray, low: int, entries: np.ndarray, moved: np.ndarray
) -> np.ndarray:
    ends = np.zeros((1 << (8 * bits.itemsize - low)) + 1, np.uint64)
    buckets, loaded, one = tile(np.uint32), tile(bits[0]), np.uint64(1)
    for start in range(0, len(bits), TILE):
        for i in range(_load_keys(bits[start:], labels[start:], weights[start:], low, buckets, loaded)):
            ends[buckets[i]] += one
    for bucket in range(1, len(ends)):
        ends[bucket] += ends[bucket - 1]
    for start in range(0, len(bits), TILE):
        for i in range(_load_keys(bits[start:], labels[start:], weights[start:], low, buckets, loaded)):
            ends[buckets[i]] = place = ends[buckets[i]] - one
            entries[place] = loaded[i]
            if len(weights):
                moved[place] = weights[start + i]
    return ends.view(np.int64)  # Each has moved back to its bucket's start.


@inner
def _insertion_sort(entries: Any, weights: Any) -> None:
    for i in range(1, len(entries)):
        entry, place = entries[i], i
        while place and entries[place - 1] > entry:
            entries[place] = entries[place - 1]
            if len(weights):
                weights[place], weights[place - 1] = weights[place - 1], weights[place]
            place -= 1
        entries[place] = entry


@inner
def _radix_sort(entries: Any, spare: Any, weights: Any, spare_weights: Any, places: Any, low: int) -> None:
    source, source_weights, varying = entries, weights, 0
    for i in range(len(entries)):
        varying |= entries[i] ^ entries[0]
    for shift in range(1, low + 1, 8):
        if not (varying >> shift) & 255:  # as in scores that were 16-bit floats
            continue
        places[:] = 0
        for i in range(len(source)):
            places[(source[i] >> shift) & 255] += 1
        total = 0
        for digit in range(256):
            places[digit], total = total, total + places[digit]
        for i in range(len(source)):
            entry = source[i]
            place = places[(entry >> shift) & 255]
            places[(entry >> shift) & 255], spare[np.uint64(place)] = place + 1, entry
            if len(weights):
                spare_weights[np.uint64(place)] = source_weights[i]
        source, spare = spare, source
        source_weights, spare_weights = spare_weights, source_weights
    if source.ctypes.data != entries.ctypes.data:
        for i in range(len(entries)):
            entries[i] = source[i]
        for i in range(len(weights)):
            weights[i] = source_weights[i]


@Kernel
def _sort_buckets(entries: np.ndarray, weights: np.ndarray, starts: np.ndarray, low: int) -> None:
    largest = 0
    for bucket in range(len(starts) - 1):
        largest = max(largest, starts[bucket + 1] - starts[bucket])
    spare, places = np.empty(largest, entries.dtype), np.empty(256, np.int64)
    spare_weights = np.empty(min(largest, len(weights)))
    for bucket in range(len(starts) - 1):
        start, end = starts[bucket], starts[bucket + 1]
        if end - start > 32:
            _radix_sort(entries[start:end], spare[: end - start], weights[start:end], spare_weights, places, low)
        elif end - start > 1:
            _insertion_sort(entries[start:end], weights[start:end])


def _sort(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray = _NO_WEIGHTS) -> _Sorted:
    bits = scores.view(np.int32 if scores.itemsize == 4 else np.int64)
    rows, entries, moved = len(bits), np.empty_like(bits), np.empty_like(weights)
    low = 8 * bits.itemsize - (16 if rows >= 1 << 16 else 8)
    starts = _deal(bits, labels, weights, low, entries, moved)
    if rows < 2 * _ROWS_PER_THREAD or (threads := min(rows // _ROWS_PER_THREAD, torch.get_num_threads())) < 2:
        _sort_buckets(entries, moved, starts, low)
    else:
        ends = np.searchsorted(starts, np.arange(threads + 1) * starts[-1] // threads)
        shares = [starts[first : last + 1] for first, last in itertools.pairwise(ends)]
        side_by_side([functools.partial(_sort_buckets, entries, moved, share, low) for share in shares])
    return _Sorted(entries, moved, starts, low)


@Kernel
def _count_pairs(entries: np.ndarray, starts: np.ndarray) -> tuple[int, int, int]:
    pairs = positives = 0
    for bucket in range(len(starts) - 1):
        previous = first = positives_above = -1
        for i in range(starts[bucket], starts[bucket + 1]):
            entry = entries[np.uint64(i)]
            tied = entry >> 1 == previous
            previous, first, positives_above = entry >> 1, first if tied else i, positives_above if tied else positives
            # A tie is counted by whichever of its two rows comes later.
            pairs += positives_above + positives + (entry & 1) * (i - first - 2 * positives)
            positives += entry & 1
    return pairs, positives, starts[-1] - positives


@Kernel
def _weigh_pairs(entries: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> tuple[float, float, float]:
    positives = negatives = 0.0
    for i in range(starts[-1]):
        positive = weights[i] * (entries[i] & 1)
        positives, negatives = positives + positive, negatives + (weights[i] - positive)
    # From here on weights are shares of their class, so that their products neither overflow nor vanish.
    totals = np.array([negatives, positives])
    right = wrong = tied = positives_so_far = negatives_so_far = 0.0
    for bucket in range(len(starts) - 1):
        previous, positives_above, negatives_above = -1, 0.0, 0.0
        for i in range(starts[bucket], starts[bucket + 1]):
            entry = entries[np.uint64(i)]
            if entry >> 1 != previous:
                previous, positives_above, negatives_above = entry >> 1, positives_so_far, negatives_so_far
            share = weights[np.uint64(i)] / totals[entry & 1]
            positive = share * (entry & 1)
            negative = share - positive
            right += negative * positives_above
            wrong += positive * negatives_above
            tied += negative * (positives_so_far - positives_above) + positive * (negatives_so_far - negatives_above)
            positives_so_far, negatives_so_far = positives_so_far + positive, negatives_so_far + negative
    return (right + tied / 2) / (right + wrong + tied), positives, negatives


@Kernel
def _trace(
    entries: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    low: int,
    cuts: np.ndarray,
    tp: np.ndarray,
    fp: np.ndarray,
) -> int:
    point, positives, negatives = -1, 0.0, 0.0
    for bucket in range(len(starts) - 1):
        previous, below_zero = -1, 2 * bucket >= len(starts) - 1
        for i in range(starts[bucket], starts[bucket + 1]):
            entry, weight = entries[np.uint64(i)], weights[np.uint64(i)] if len(weights) else 1.0
            point += entry >> 1 != previous
            previous, positive, at = entry >> 1, weight * (entry & 1), np.uint64(point)
            positives, negatives = positives + positive, negatives + (weight - positive)
            cuts[at] = _flip(bucket << low | previous, below_zero, 8 * cuts.itemsize)
            tp[at], fp[at] = positives, negatives
    return point + 1


def _arrays(scores: Tensor, labels: Tensor) -> tuple[np.ndarray, np.ndarray]:
    scores, labels = scores.detach().contiguous(), labels.detach().contiguous()
    require_plain(scores, labels)
    # The kernels walk both by the length of the scores, and take their bits for those of a float.
    if scores.shape != labels.shape or scores.dtype not in (torch.float32, torch.float64) or labels.is_floating_point():
        raise LeftToTorchError
    return scores.numpy(), labels.numpy()


def _weights_for(scores: Tensor, weights: Tensor | None) -> np.ndarray:
    if weights is None:
        return _NO_WEIGHTS
    require_plain(weights)
    if weights.shape != scores.shape or weights.dtype != torch.float64 or not weights.is_cpu:
        raise LeftToTorchError
    return weights.detach().contiguous().numpy()


def _curve(_: Measure, scores: Tensor, labels: Tensor, weights: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
    ordered = _sort(*_arrays(scores, labels), _weights_for(scores, weights))
    rows, width = ordered.starts[-1], ordered.entries.itemsize
    # One block: glibc hands three smaller ones back to the system after every call, and each page then faults anew.
    block = np.empty(rows * (16 + width), np.uint8)
    columns = block[16 * rows :].view(ordered.entries.dtype), *block[: 16 * rows].view(np.float64).reshape(2, rows)
    points = _trace(*ordered, *columns)
    cuts, tp, fp = (torch.from_numpy(column[:points]) for column in columns)
    return cuts.view(scores.dtype), tp, fp


def _ordered_pairs(_: Measure, scores: Tensor, labels: Tensor) -> Tensor:
    ordered = itertools.starmap(_sort, zip(*_arrays(scores, labels)))
    return torch.from_numpy(np.array([_count_pairs(row.entries, row.starts) for row in ordered]).T)


def _weighted_share(_: Measure, scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    rows = zip(*_arrays(scores, labels), map(_weights_for, scores, weights))
    ordered = itertools.starmap(_sort, rows)
    return torch.from_numpy(np.array([_weigh_pairs(row.entries, row.weights, row.starts) for row in ordered]).T)


def plan(measure: Measure, *rows: Tensor) -> Callable[..., Any]:
    if measure is ORDERED_PAIRS:
        return _ordered_pairs
    return _weighted_share if measure is WEIGHTED_SHARE else _curve
