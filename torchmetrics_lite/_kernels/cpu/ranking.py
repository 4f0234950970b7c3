"""Exact curves by a radix sort. NumPy's sort is as fast with AVX2, but takes six times as long on AMD's Zen 4.

A score's bits become a key that rises as the score falls. The leading bits choose a bucket that fits the cache, and the
rest are stored with the label behind them, so that nothing else has to move with a score.
"""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..addresses import NotPlainError, require_plain
from .cache import Kernel
from .memory import TILE, inner, tile
from .threads import side_by_side

_ROWS_PER_THREAD = 1 << 16


class _Sorted(NamedTuple):
    entries: np.ndarray  # the last `low` bits of each key, then its label
    starts: np.ndarray  # of each bucket, and then of the rows that are left out
    low: int


@inner
def _flip(bits: int, negative: bool, width: int) -> int:
    """From a float's bits to its key, and back."""
    return bits if negative else bits ^ ~(-1 << (width - 1))


@inner
def _load_keys(bits: Any, labels: Any, low: int, buckets: Any, entries: Any) -> int:
    """The bucket and the entry of each row of a tile."""
    width, count = 8 * bits.itemsize, min(TILE, len(bits))
    last, negative_zero = 1 << (width - low), -1 << (width - 1)
    for i in range(count):
        key = _flip(0, False, width) if bits[i] == negative_zero else _flip(bits[i], bits[i] < 0, width)
        buckets[i] = (key >> low) & (last - 1) if labels[i] >> 1 == 0 else last
        entries[i] = (key & ~(-1 << low)) << 1 | (labels[i] & 1)
    return count


@Kernel
def _deal(bits: np.ndarray, labels: np.ndarray, low: int, entries: np.ndarray) -> np.ndarray:
    ends = np.zeros((1 << (8 * bits.itemsize - low)) + 1, np.uint64)
    buckets, loaded, one = tile(np.uint32), tile(bits[0]), np.uint64(1)
    for start in range(0, len(bits), TILE):
        for i in range(_load_keys(bits[start:], labels[start:], low, buckets, loaded)):
            ends[buckets[i]] += one
    for bucket in range(1, len(ends)):
        ends[bucket] += ends[bucket - 1]
    for start in range(0, len(bits), TILE):
        for i in range(_load_keys(bits[start:], labels[start:], low, buckets, loaded)):
            ends[buckets[i]] = place = ends[buckets[i]] - one
            entries[place] = loaded[i]
    return ends.view(np.int64)  # Each has moved back to its bucket's start.


@inner
def _insertion_sort(entries: Any) -> None:
    for i in range(1, len(entries)):
        entry, place = entries[i], i
        while place and entries[place - 1] > entry:
            entries[place] = entries[place - 1]
            place -= 1
        entries[place] = entry


@inner
def _radix_sort(entries: Any, spare: Any, places: Any, low: int) -> None:
    source, varying = entries, 0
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
        source, spare = spare, source
    if source.ctypes.data != entries.ctypes.data:
        for i in range(len(entries)):
            entries[i] = source[i]


@Kernel
def _sort_buckets(entries: np.ndarray, starts: np.ndarray, low: int) -> None:
    largest = 0
    for bucket in range(len(starts) - 1):
        largest = max(largest, starts[bucket + 1] - starts[bucket])
    spare, places = np.empty(largest, entries.dtype), np.empty(256, np.int64)
    for bucket in range(len(starts) - 1):
        start, end = starts[bucket], starts[bucket + 1]
        if end - start > 32:
            _radix_sort(entries[start:end], spare[: end - start], places, low)
        elif end - start > 1:
            _insertion_sort(entries[start:end])


def _sort(scores: np.ndarray, labels: np.ndarray) -> _Sorted:
    bits = scores.view(np.int32 if scores.itemsize == 4 else np.int64)
    rows, entries = len(bits), np.empty_like(bits)
    low = 8 * bits.itemsize - (16 if rows >= 1 << 16 else 8)
    starts = _deal(bits, labels, low, entries)
    if rows < 2 * _ROWS_PER_THREAD or (threads := min(rows // _ROWS_PER_THREAD, torch.get_num_threads())) < 2:
        _sort_buckets(entries, starts, low)
    else:
        ends = np.searchsorted(starts, np.arange(threads + 1) * starts[-1] // threads)
        shares = [starts[first : last + 1] for first, last in itertools.pairwise(ends)]
        side_by_side([functools.partial(_sort_buckets, entries, share, low) for share in shares])
    return _Sorted(entries, starts, low)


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
def _trace(entries: np.ndarray, starts: np.ndarray, low: int, cuts: np.ndarray, tp: np.ndarray, fp: np.ndarray) -> int:
    point, positives = -1, 0
    for bucket in range(len(starts) - 1):
        previous, negative = -1, 2 * bucket >= len(starts) - 1
        for i in range(starts[bucket], starts[bucket + 1]):
            entry = entries[np.uint64(i)]
            point += entry >> 1 != previous
            previous, positives = entry >> 1, positives + (entry & 1)
            cuts[point] = _flip(bucket << low | previous, negative, 8 * cuts.itemsize)
            tp[point], fp[point] = positives, i + 1 - positives
    return point + 1


def _arrays(scores: Tensor, labels: Tensor) -> tuple[np.ndarray, np.ndarray]:
    scores, labels = scores.detach().contiguous(), labels.detach().contiguous()
    require_plain(scores, labels)
    # The kernels walk both by the length of the scores, and take their bits for those of a float.
    if scores.shape != labels.shape or scores.dtype not in (torch.float32, torch.float64) or labels.is_floating_point():
        raise NotPlainError
    return scores.numpy(), labels.numpy()


def rank(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    entries, starts, low = _sort(*_arrays(scores, labels))
    columns = np.empty(starts[-1], entries.dtype), np.empty(starts[-1]), np.empty(starts[-1])
    points = _trace(entries, starts, low, *columns)
    cuts, tp, fp = (torch.from_numpy(column[:points]) for column in columns)
    return cuts.view(scores.dtype), tp, fp


def ordered_pairs(scores: Tensor, labels: Tensor) -> Tensor:
    rows = zip(*_arrays(scores, labels))
    return torch.from_numpy(np.array([_count_pairs(*_sort(*row)[:2]) for row in rows]).T)
