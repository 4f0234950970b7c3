"""Exact curves by a radix sort. NumPy's sort is as fast with AVX2, but takes six times as long on AMD's Zen 4.

A score's bits become a key that rises as the score falls. The leading bits choose a bucket that fits the cache, and the
rest are stored with the label behind them, so that nothing else has to move with a score but its weight.
"""

from typing import Any

import numpy as np

from ..numba_blocks.entry import Kernel
from ..numba_blocks.memory import bit_width, bits_like, inner, pointer, record_reader, tile
from ..numba_runtime.records import TILE
from .records import SORT

f64 = np.float64
sort_at = record_reader(SORT)


@inner
def _parts_of(sort: Any, like: float) -> tuple[Any, Any, Any]:
    """The entries, their weights and the buckets' starts."""
    return pointer(sort.entries, 0, bits_like(like)), pointer(sort.weights, 0, f64), pointer(sort.starts, 0, np.int64)


@inner
def _flip(bits: int, negative: bool, width: int) -> int:
    """From a float's bits to its key, and back."""
    return bits if negative else bits ^ ~(-1 << (width - 1))


@inner
def _load_keys(sort: Any, inputs: Any, start: int, buckets: Any, entries: Any) -> int:
    """The bucket and the entry of each row of a tile."""
    bits, labels = pointer(inputs[0], start, entries), pointer(inputs[1], start, np.int8)
    weights, width, count = pointer(inputs[2], start, f64), bit_width(entries), min(TILE, sort.rows - start)
    low, last, negative_zero = sort.low, sort.buckets, -1 << (width - 1)
    for i in range(count):
        key = _flip(0, False, width) if bits[i] == negative_zero else _flip(bits[i], bits[i] < 0, width)
        buckets[i] = (key >> low) & (last - 1) if labels[i] >> 1 == 0 else last
        entries[i] = (key & ~(-1 << low)) << 1 | (labels[i] & 1)
    for i in range(count if sort.weights else 0):
        buckets[i] = buckets[i] if weights[i] > 0 else last
    return int(count)


@Kernel
def deal_rows(sort_address: int, scores: int, labels: int, weights: int, like: float) -> int:
    """Puts each row into its bucket, and returns the length of the longest."""
    sort, inputs = sort_at(sort_address), (scores, labels, weights)
    entries, moved, ends = _parts_of(sort, like)
    buckets, loaded, longest = tile(np.uint32), tile(entries), 0
    for bucket in range(sort.buckets + 1):
        ends[bucket] = 0
    for start in range(0, sort.rows, TILE):
        for i in range(_load_keys(sort, inputs, start, buckets, loaded)):
            ends[buckets[i]] += 1
    for bucket in range(sort.buckets):
        longest = max(longest, ends[bucket])
    for bucket in range(sort.buckets):
        ends[bucket + 1] += ends[bucket]
    for start in range(0, sort.rows, TILE):  # Each end moves back to its bucket's start.
        for i in range(_load_keys(sort, inputs, start, buckets, loaded)):
            ends[buckets[i]] = place = ends[buckets[i]] - 1
            entries[place] = loaded[i]
            if weights:
                moved[place] = pointer(weights, start, f64)[i]
    return longest


@inner
def _insertion_sort(entries: Any, weights: Any, weighted: bool, count: int) -> None:
    for i in range(1, count):
        entry, place = entries[i], i
        while place and entries[place - 1] > entry:
            entries[place] = entries[place - 1]
            if weighted:
                weights[place], weights[place - 1] = weights[place - 1], weights[place]
            place -= 1
        entries[place] = entry


@inner
def _radix_sort(
    entries: Any, weights: Any, weighted: bool, count: int, spare: Any, spare_weights: Any, low: int
) -> None:
    source, source_weights, places, varying, passes = entries, weights, tile(np.int64), 0, 0
    for i in range(count):
        varying |= entries[i] ^ entries[0]
    for shift in range(1, low + 1, 8):
        if not (varying >> shift) & 255:  # as in scores that were 16-bit floats
            continue
        for digit in range(256):
            places[digit] = 0
        for i in range(count):
            places[(source[i] >> shift) & 255] += 1
        total = 0
        for digit in range(256):
            places[digit], total = total, total + places[digit]
        for i in range(count):
            entry = source[i]
            place = places[(entry >> shift) & 255]
            places[(entry >> shift) & 255], spare[place] = place + 1, entry
            if weighted:
                spare_weights[place] = source_weights[i]
        source, spare, passes = spare, source, passes + 1
        source_weights, spare_weights = spare_weights, source_weights
    if passes % 2:
        for i in range(count):
            entries[i] = source[i]
        for i in range(count if weighted else 0):
            weights[i] = source_weights[i]


@Kernel
def sort_buckets(sort_address: int, first: int, last: int, spare_at: int, spare_weights_at: int, like: float) -> int:
    """The spares have room for the longest bucket."""
    sort = sort_at(sort_address)
    entries, weights, starts = _parts_of(sort, like)
    spare, spare_weights = pointer(spare_at, 0, entries), pointer(spare_weights_at, 0, f64)
    for bucket in range(first, last):
        start, count = starts[bucket], starts[bucket + 1] - starts[bucket]
        rows = pointer(entries, start, entries), pointer(weights, start, f64), sort.weights != 0, count
        if count > 32:
            _radix_sort(*rows, spare, spare_weights, sort.low)
        elif count > 1:
            _insertion_sort(*rows)
    return 0


@Kernel
def count_pairs(sort_address: int, out_at: int, like: float) -> int:
    sort, out = sort_at(sort_address), pointer(out_at, 0, np.int64)
    entries, _, starts = _parts_of(sort, like)
    pairs = positives = 0
    for bucket in range(sort.buckets):
        previous = first = positives_above = -1
        for i in range(starts[bucket], starts[bucket + 1]):
            entry = entries[i]
            tied = entry >> 1 == previous
            previous, first, positives_above = entry >> 1, first if tied else i, positives_above if tied else positives
            # A tie is counted by whichever of its two rows comes later.
            pairs += positives_above + positives + (entry & 1) * (i - first - 2 * positives)
            positives += entry & 1
    out[0], out[1], out[2] = pairs, positives, starts[sort.buckets] - positives
    return 0


@Kernel
def count_pairs_of_short_rows(scores_at: int, labels_at: int, rows: int, length: int, out_at: int, like: float) -> int:
    """What `count_pairs` gives, for each of many rows of at most a tile. Trying every pair is quicker than a sort."""
    positive, negative = tile(like), tile(like)
    for row in range(rows):
        scores, labels = pointer(scores_at, row * length, like), pointer(labels_at, row * length, np.int8)
        positives = negatives = pairs = 0
        for i in range(length):
            positive[positives] = negative[negatives] = scores[i]
            positives, negatives = positives + (labels[i] == 1), negatives + (labels[i] == 0)
        for i in range(positives):
            wins, own = np.int32(0), positive[i]
            for j in range(negatives):
                wins = np.int32(wins + (own > negative[j]) + (own >= negative[j]))
            pairs += wins
        out = pointer(out_at, 3 * row, np.int64)
        out[0], out[1], out[2] = pairs, positives, negatives
    return 0


@Kernel
def weigh_pairs(sort_address: int, out_at: int, like: float) -> int:
    sort, out = sort_at(sort_address), pointer(out_at, 0, f64)
    entries, weights, starts = _parts_of(sort, like)
    positives = negatives = 0.0
    for i in range(starts[sort.buckets]):
        positive = weights[i] * (entries[i] & 1)
        positives, negatives = positives + positive, negatives + (weights[i] - positive)
    out[1], out[2] = positives, negatives
    # From here on weights are shares of their class, so that their products neither overflow nor vanish.
    right = wrong = tied = positives_so_far = negatives_so_far = 0.0
    for bucket in range(sort.buckets):
        previous, positives_above, negatives_above = -1, 0.0, 0.0
        for i in range(starts[bucket], starts[bucket + 1]):
            entry = entries[i]
            if entry >> 1 != previous:
                previous, positives_above, negatives_above = entry >> 1, positives_so_far, negatives_so_far
            share = weights[i] / out[2 - (entry & 1)]
            positive = share * (entry & 1)
            negative = share - positive
            right += negative * positives_above
            wrong += positive * negatives_above
            tied += negative * (positives_so_far - positives_above) + positive * (negatives_so_far - negatives_above)
            positives_so_far, negatives_so_far = positives_so_far + positive, negatives_so_far + negative
    out[0] = (right + tied / 2) / (right + wrong + tied)
    return 0


@Kernel
def trace_curve(sort_address: int, cuts_at: int, tp_at: int, fp_at: int, like: float) -> int:
    """Returns the number of points."""
    sort = sort_at(sort_address)
    entries, weights, starts = _parts_of(sort, like)
    cuts, tp, fp = pointer(cuts_at, 0, entries), pointer(tp_at, 0, f64), pointer(fp_at, 0, f64)
    point, positives, negatives, weighted, low = -1, 0.0, 0.0, sort.weights != 0, sort.low
    for bucket in range(sort.buckets):
        previous, below_zero = -1, 2 * bucket >= sort.buckets
        for i in range(starts[bucket], starts[bucket + 1]):
            entry, weight = entries[i], weights[i] if weighted else 1.0
            point += entry >> 1 != previous
            previous, positive = entry >> 1, weight * (entry & 1)
            positives, negatives = positives + positive, negatives + (weight - positive)
            cuts[point] = _flip(bucket << low | previous, below_zero, bit_width(cuts))
            tp[point], fp[point] = positives, negatives
    return point + 1
