"""Moments in one pass: each tile is summed about one of its own rows, and then merged."""

from typing import Any

import numpy as np

from ..numba_blocks.elementary import use_widest_vectors
from ..numba_blocks.entry import Share, batch_loop
from ..numba_blocks.memory import inner, pointer, summing, tile
from ..numba_blocks.rows import load_rows
from ..numba_blocks.tiles import BAD_LABEL, fetch, load_numbers, locate
from ..numba_runtime.records import FLOAT64
from ..tally import BAD, COUNTED, DOUBLE, NAN
from .columns import COLUMNS
from .cpu_merging import merge_into

i32, f64 = np.int32, np.float64
_ROWS = 512  # in a tile, so that all that is kept about them stays in the nearest cache


@inner
def _judge(preds: Any, target: Any, statuses: Any, count: int, weights: Any, tally: Any) -> None:
    """Tallies a tile. A row that does not count gets a bad status, and the weight 0."""
    use_widest_vectors()
    counted = bad = nans = 0
    for i in range(count):
        is_bad = (statuses[i] == BAD_LABEL) | ((statuses[i] == 0) & (not abs(target[i]) < np.inf))
        is_nan = (statuses[i] == 0) & (not is_bad) & (preds[i] != preds[i])
        counts = (statuses[i] == 0) & (not is_bad) & (not is_nan)
        counted, bad, nans = counted + counts, bad + is_bad, nans + is_nan
        statuses[i], weights[i] = i32(0) if counts else i32(BAD_LABEL), weights[i] if counts else 0.0
    tally[COUNTED] += counted
    tally[BAD] += bad
    tally[NAN] += nans


@inner
def _less(value: float, origin: float) -> float:
    """Apart from the sums, whose additions may be reordered."""
    return value - origin


@summing
def _sums_about(origin: Any, preds: Any, target: Any, weights: Any, count: int) -> Any:
    use_widest_vectors()
    rows = weight = preds_sum = target_sum = preds_squares = target_squares = products = squared = absolute = 0.0
    for i in range(count):
        counts, factor = weights[i] > 0, weights[i]
        x, y = _less(preds[i], origin[0]) if counts else 0.0, _less(target[i], origin[1]) if counts else 0.0
        error = _less(preds[i], target[i]) if counts else 0.0
        rows, weight = rows + (1.0 if counts else 0.0), weight + factor
        preds_sum, target_sum, products = preds_sum + factor * x, target_sum + factor * y, products + factor * x * y
        preds_squares, target_squares = preds_squares + factor * x * x, target_squares + factor * y * y
        squared, absolute = squared + factor * error * error, absolute + factor * abs(error)
    return rows, weight, preds_sum, target_sum, preds_squares, target_squares, products, squared, absolute


@inner
def _merge_tile(moments: Any, preds: Any, target: Any, weights: Any, count: int) -> None:
    first = 0
    while first < count and weights[first] == 0:
        first += 1
    if first == count:
        return
    origin = preds[first], target[first]
    rows, weight, x, y, xx, yy, xy, squared, absolute = _sums_about(origin, preds, target, weights, count)
    means = origin[0] + x / weight, origin[1] + y / weight
    spreads = xx - x * x / weight, yy - y * y / weight, xy - x * y / weight
    merge_into(moments, (rows, weight, means[0], means[1], spreads[0], spreads[1], spreads[2], squared, absolute))


@inner
def _merge_into_parts(plan: Any, share: Share, output: int, rows: Any, count: int) -> None:
    preds, target, weights, statuses, parts = rows
    for i in range(count):
        if statuses[i] == 0:
            share.cells[parts[i]] += 1
            weight, error = weights[i], preds[i] - target[i]
            row = 1.0, weight, preds[i], target[i], 0.0, 0.0, 0.0, weight * error * error, weight * abs(error)
            merge_into(pointer(share.sums, (parts[i] * plan.classes + output) * COLUMNS, f64), row)


@batch_loop(room=lambda _: 0, precisions=("float64",))
def add_moments(plan: Any, share: Share, _: Any) -> int:
    """It takes the same rows of each output in turn."""
    preds, target, weights, statuses, parts = rows = tile(f64), tile(f64), tile(f64), tile(i32), tile(i32)
    share.table[DOUBLE] = (share.begin == 0) & (plan.preds.kind == FLOAT64)
    for first in range(share.begin, share.end, _ROWS):
        count = min(_ROWS, share.end - first)
        for output in range(plan.classes):
            start = output * plan.rows + first
            load_numbers(share.preds, plan.preds, start, count, preds)
            load_numbers(share.target, plan.target, start, count, target)
            fetch(locate(share.preds, plan.preds, start + count), 0, np.int64(_ROWS), np.float32(0))
            load_rows(plan, share, start, count, statuses, weights, parts)
            _judge(preds, target, statuses, count, weights, share.table)
            fetch(locate(share.target, plan.target, start + count), 0, np.int64(_ROWS), np.float32(0))
            if plan.groups:
                _merge_into_parts(plan, share, output, rows, count)
            else:
                _merge_tile(pointer(share.sums, output * COLUMNS, f64), preds, target, weights, count)
    return 0
