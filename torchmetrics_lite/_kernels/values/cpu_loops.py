"""The sum, the mean or an extreme of plain values, in one pass."""

from typing import Any

import numpy as np

from ..numba_blocks.elementary import use_widest_vectors
from ..numba_blocks.entry import Share, batch_loop
from ..numba_blocks.memory import inline, inner, summing, tile
from ..numba_blocks.rows import load_rows, reduced
from ..numba_blocks.tiles import BAD_LABEL, load_numbers
from ..numba_runtime.records import HIGHEST, LOWEST, SUM, TILE
from ..tally import BAD, COUNTED, NAN, NOT_BINARY, WEIGHED

i32, i64, f64 = np.int32, np.int64, np.float64
_ALL_BUT_THE_SIGN = 2**63 - 1


@inner
def _load_values(plan: Any, address: int, view: Any, start: int, count: int, values: Any) -> None:
    load_numbers(address, view, start, count, values)
    nan_value = plan.nan_value
    for i in range(count if plan.replaces_nan else 0):
        values[i] = values[i] if values[i] == values[i] else nan_value


@inner
def _apply_factors(plan: Any, factors: Any, count: int, values: Any, weights: Any) -> None:
    """Multiplies the weights by them. A NaN factor makes its value NaN, unless that is bad already."""
    low, high = plan.low, plan.high
    for i in range(count):
        is_nan = (factors[i] != factors[i]) & (values[i] >= low) & (values[i] <= high)
        values[i], weights[i] = np.nan if is_nan else values[i], weights[i] * factors[i] if weights[i] != 0 else 0.0


@inline
def _verdict(value: float, status: int, rules: Any) -> tuple[bool, bool, bool]:
    """Whether a row counts, is bad, or is NaN."""
    low, high, keeps_nan = rules
    is_bad = (status == BAD_LABEL) | ((status == 0) & ((value < low) | (value > high)))
    is_nan = (status == 0) & (value != value) & (not keeps_nan)
    return (status == 0) & (not is_bad) & (not is_nan), is_bad, is_nan


@inline
def _rules(plan: Any) -> tuple[float, float, bool]:
    return plan.low, plan.high, plan.replaces_nan != 0


@inline
def _is_weighted(share: Share) -> bool:
    return (share.target != 0) | (share.weight != 0)


@inline
def _in_order(bits: int) -> int:
    """Turns a float's bits into an integer of the same order, and back."""
    return bits ^ ((bits >> 63) & _ALL_BUT_THE_SIGN)


@inner
def _extreme(plan: Any, values: Any, statuses: Any, count: int, is_plain: bool) -> float:
    """By integers, as LLVM does not vectorise the maximum of floats."""
    use_widest_vectors()
    rules, sign = _rules(plan), -1.0 if plan.reduction == LOWEST else 1.0
    highest, kept_nans = _in_order(f64(-np.inf).view(i64)), 0
    for i in range(count):
        counts = _verdict(values[i], i32(0) if is_plain else statuses[i], rules)[0]
        highest = max(highest, _in_order(f64(sign * values[i] if counts else -np.inf).view(i64)))
        kept_nans += counts & (values[i] != values[i])
    return np.nan if kept_nans else sign * float(i64(_in_order(highest)).view(f64))


@summing
def _add_tile(plan: Any, share: Share, values: Any, weights: Any, statuses: Any, count: int, is_plain: bool) -> None:
    """Tallies a tile, and adds it unless it has groups. With `is_plain`, every row has the weight 1 and is usable."""
    use_widest_vectors()
    rules, total, weight_total = _rules(plan), 0.0, 0.0
    counted = bad = nans = not_binary = weighed = 0
    for i in range(count):
        value, weight = values[i], 1.0 if is_plain else weights[i]
        counts, is_bad, is_nan = _verdict(value, i32(0) if is_plain else statuses[i], rules)
        counted, bad, nans = counted + counts, bad + is_bad, nans + is_nan
        not_binary, weighed = not_binary + (counts & (value != 0) & (value != 1)), weighed + (counts & (weight != 1))
        total += value * weight if counts & (weight != 0) else 0.0
        weight_total += weight if counts else 0.0
    tally = share.table
    tally[COUNTED] += counted
    tally[BAD] += bad
    tally[NAN] += nans
    tally[NOT_BINARY] += not_binary
    tally[WEIGHED] += weighed
    if plan.states and not plan.groups:
        own = total if plan.reduction == SUM else _extreme(plan, values, statuses, count, is_plain)
        share.sums[0] = reduced(plan.reduction, share.sums[0], own)
        if plan.states > 1:
            share.amounts[0] += weight_total


@inner
def _add_to_parts(plan: Any, share: Share, values: Any, weights: Any, statuses: Any, parts: Any, count: int) -> None:
    rules, reduction, adds_weights = _rules(plan), plan.reduction, (plan.states > 1) & _is_weighted(share)
    for i in range(count):
        if _verdict(values[i], statuses[i], rules)[0]:
            part, weight = parts[i], weights[i]
            share.sums[part] = reduced(reduction, share.sums[part], values[i] * weight if weight != 0 else 0.0)
            share.cells[part] += 1
            if adds_weights:
                share.amounts[part] += weight


@inner
def _sum_by_part(sums: Any, rows: Any, values: Any, parts: Any, count: int) -> None:
    """For a tile whose rows all count, with the weight 1."""
    for i in range(count):
        part = np.uint32(parts[i])
        sums[part] += values[i]
        rows[part] += 1


@batch_loop(room=lambda _: 0, precisions=("float64",))
def add_values(plan: Any, share: Share, _: Any) -> int:
    values, factors, weights, statuses, parts = tile(f64), tile(f64), tile(f64), tile(i32), tile(i32)
    is_plain = not (share.target or share.weight or share.mask or share.groups)
    for part in range(max(plan.groups, 1) if plan.reduction != SUM and not plan.writes_state else 0):
        share.sums[part] = -np.inf if plan.reduction == HIGHEST else np.inf
    for start in range(share.begin, share.end, TILE):
        count = min(TILE, share.end - start)
        _load_values(plan, share.preds, plan.preds, start, count, values)
        if is_plain:
            _add_tile(plan, share, values, weights, statuses, count, True)
            continue
        load_rows(plan, share, start, count, statuses, weights, parts)
        if share.target:
            _load_values(plan, share.target, plan.target, start, count, factors)
            _apply_factors(plan, factors, count, values, weights)
        counted_before = share.table[COUNTED]
        _add_tile(plan, share, values, weights, statuses, count, False)
        all_count_alike = share.table[COUNTED] - counted_before == count and not _is_weighted(share)
        if plan.groups and all_count_alike and plan.reduction == SUM:
            _sum_by_part(share.sums, share.cells, values, parts, count)
        elif plan.groups:
            _add_to_parts(plan, share, values, weights, statuses, parts, count)
    for part in range(plan.groups if plan.states > 1 and not _is_weighted(share) else 0):
        share.amounts[part] = share.cells[part]
    return 0
