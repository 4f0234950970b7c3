"""The multiclass kernel, in which a row of scores yields one prediction or one entry per class.

The launcher names the rows' two axes outer and along. A tile is a block of rows along, and a program takes every
`num_programs`-th tile. UNROLLED is the number of classes where their loop is unrolled, and otherwise 0.
With a `weight`, `out` gets only the tally, and the table is the one in `sums`.
"""

import triton
import triton.language as tl

from ..triton_runtime.blocks import (
    HISTOGRAM,
    INF,
    MATRIX,
    OCTAVES,
    TALLY,
    add,
    add_evidence,
    add_ones,
    add_tally,
    add_weights,
    find_bins,
    histogram,
    is_above,
    is_far,
    is_outside,
    load,
    load_weights,
    validate_labels,
)
from ..triton_runtime.few_classes import load_columns, load_packed_columns, pick_winner


@triton.jit
def _load_classes(
    rows: tl.tensor,
    mask: tl.tensor,
    full: tl.tensor,
    start: tl.tensor,
    classes: tl.tensor,
    step: tl.tensor,
    WIDE: tl.constexpr,
) -> tl.tensor:
    """A block of classes for each row, with -inf beyond the last; their indices; and which are there."""
    index = tl.multiple_of(start, WIDE) + tl.arange(0, WIDE)
    pointers = rows[:, None] + index.to(tl.int64)[None, :] * step
    there = mask[:, None] & (index < classes)[None, :]
    if full & (start + WIDE <= classes):
        scores = load(pointers, there, True)
    else:
        scores = tl.where(there, load(pointers, there, False), -INF)
    return scores, index[None, :], there


@triton.jit
def _scan(
    rows: tl.tensor,
    mask: tl.tensor,
    full: tl.tensor,
    labels: tl.tensor,
    classes: tl.tensor,
    step: tl.tensor,
    TOP_K: tl.constexpr,
    EVIDENCE: tl.constexpr,
    WIDE: tl.constexpr,
) -> tl.tensor:
    """One pass over each row: its prediction, its top score, whether it is NaN, and its scores outside and far out."""
    place = tl.zeros([rows.shape[0], WIDE], tl.int32)
    ahead, outside, far = place, place, place
    best = tl.full(place.shape, -INF, tl.float64 if rows.dtype.element_ty == tl.float64 else tl.float32)
    if TOP_K > 1:
        own = load(rows + labels.to(tl.int64) * step, mask, False)[:, None]
    start = 0
    while start < classes:
        scores, index, there = _load_classes(rows, mask, full, start, classes, step, WIDE)
        place = tl.where(scores > best, start, place)
        best = tl.maximum(best, scores, propagate_nan=tl.PropagateNan.ALL)
        if TOP_K > 1:
            ahead += ((scores > own) | ((scores == own) & (index < labels[:, None]))).to(tl.int32)
        if EVIDENCE:
            outside += (there & is_outside(scores)).to(tl.int32)
            far += (there & is_far(scores)).to(tl.int32)
        start += WIDE
    nan = best != best
    top = tl.max(tl.where(nan, -INF, best), 1)
    # A NaN counts as a winner at index -1, so that one reduction finds both.
    winner = tl.min(tl.where(nan, -1, tl.where(best == top[:, None], place + tl.arange(0, WIDE)[None, :], classes)), 1)
    is_nan = (winner < 0) | (top == -INF)
    if TOP_K > 1:
        winner = tl.where(tl.sum(ahead, 1) < TOP_K, labels, winner)
    outside_row, far_row = tl.zeros_like(winner), tl.zeros_like(winner)
    if EVIDENCE:
        outside_row, far_row = tl.sum(outside, 1), tl.sum(far, 1)
    return winner, top, is_nan, outside_row, far_row


@triton.jit
def _settle(scores: tl.tensor, top: tl.tensor) -> tl.tensor:
    """As `reference.settle_infinities`."""
    return tl.where(top[:, None] == INF, tl.where(scores == INF, 0.0, -INF), scores).to(tl.float64)


@triton.jit
def _normaliser(
    rows: tl.tensor,
    valid: tl.tensor,
    top: tl.tensor,
    winner: tl.tensor,
    classes: tl.tensor,
    step: tl.tensor,
    WIDE: tl.constexpr,
) -> tl.tensor:
    """Each row's second score, and the sum of exp(score - second) over all classes but the winner."""
    second = tl.full(top.shape, -1e300, tl.float64)
    rest = tl.zeros_like(second)
    start = 0
    while start < classes:
        scores, index, _ = _load_classes(rows, valid, start < 0, start, classes, step, WIDE)
        others = tl.where(index == winner[:, None], -INF, _settle(scores, top))
        higher = tl.maximum(second, tl.max(others, 1))
        rest = rest * tl.exp(second - higher) + tl.sum(tl.exp(others - higher[:, None]), 1)
        second = higher
        start += WIDE
    return second[:, None], rest[:, None]


@triton.jit
def count_rows(
    preds: tl.tensor,
    target: tl.tensor,
    groups: tl.tensor,
    weight: tl.tensor,
    out: tl.tensor,
    sums: tl.tensor,
    cuts: tl.tensor,
    guide: tl.tensor,
    origin: tl.tensor,
    scale: tl.tensor,
    bins: tl.tensor,
    classes: tl.tensor,
    limit: tl.tensor,
    length: tl.tensor,
    tiles: tl.tensor,
    preds_steps: tl.tuple,
    target_steps: tl.tuple,
    groups_steps: tl.tuple,
    weight_steps: tl.tuple,
    cell_steps: tl.tuple,
    raw_table: tl.tensor,
    odds_table: tl.tensor,
    group_step: tl.tensor,
    busy_cells: tl.tensor,
    MODE: tl.constexpr,
    SEARCH: tl.constexpr,
    IGNORE: tl.constexpr,
    STRICT: tl.constexpr,
    GROUPS: tl.constexpr,
    SCORED: tl.constexpr,
    EVIDENCE: tl.constexpr,
    TOP_K: tl.constexpr,
    LOCAL_BINS: tl.constexpr,
    SHARED_CELLS: tl.constexpr,
    ALONG: tl.constexpr,
    WIDE: tl.constexpr,
    UNIT: tl.constexpr,
    UNROLLED: tl.constexpr,
    PACKED: tl.constexpr,
) -> None:
    blocks = (length + ALONG - 1) // ALONG
    counted = tl.zeros([ALONG], tl.int32)
    refused, nans, above = counted, counted, counted
    outside, far = tl.zeros([], tl.int64), tl.zeros([], tl.int64)
    local = tl.zeros([LOCAL_BINS if LOCAL_BINS else 1], tl.int32)
    # A histogram has a fixed cost that grows with its bins. Where they are many, two tiles share one.
    PAIRED: tl.constexpr = MODE == MATRIX and LOCAL_BINS >= 512
    held, holding = tl.full([ALONG], -1, tl.int32), False
    tile = tl.program_id(0).to(tl.int64)
    while tile < tiles:
        outer, first = tile // blocks, tile % blocks * ALONG
        along = first + tl.arange(0, ALONG)
        mask, full = along < length, first + ALONG <= length
        label_at = target + outer * target_steps[0] + along * target_steps[2]
        if full:  # noqa: SIM108
            raw = load(label_at, mask, True)
        else:
            raw = load(label_at, mask, False)
        labels, valid, live = validate_labels(raw, limit, IGNORE)
        live, valid = live & mask, valid & mask
        if GROUPS:
            group_at = groups + outer * groups_steps[0] + along * groups_steps[2]
            group, known, _ = validate_labels(load(group_at, mask, False), GROUPS, None)
            valid = valid & known
        if weight is not None:
            weights, usable = load_weights(weight + outer * weight_steps[0] + along * weight_steps[2], mask)
            valid = valid & usable
        rows = preds + (outer * preds_steps[0] + along * preds_steps[2]) * UNIT
        if UNROLLED:
            if not PACKED:
                winner, nan = pick_winner(load_columns(rows, mask, preds_steps[1], UNROLLED), ALONG)
            elif full:
                tile_start = preds + outer * preds_steps[0] + first * UNROLLED
                winner, nan = pick_winner(load_packed_columns(tile_start, UNROLLED, ALONG), ALONG)
            else:
                scanned = _scan(rows, mask, full, labels, classes, preds_steps[1], TOP_K, EVIDENCE, WIDE)
                winner, nan = scanned[0], scanned[2]
            nans += (valid & nan).to(tl.int32)
            valid = valid & ~nan
        elif SCORED:
            winner, top, nan, row_outside, row_far = _scan(
                rows, mask, full, labels, classes, preds_steps[1], TOP_K, EVIDENCE, WIDE
            )
            nans += (valid & nan).to(tl.int32)
            valid = valid & ~nan
            if STRICT:
                valid = valid & (row_outside == 0)
            elif EVIDENCE:
                outside += tl.sum(tl.where(valid, row_outside, 0).to(tl.int64))
                far += tl.sum(tl.where(valid, row_far, 0).to(tl.int64))
                above += (valid & is_above(top)).to(tl.int32)
        else:
            winner, known, _ = validate_labels(load(rows, mask, False), limit, None)
            valid = valid & known
        counted += valid.to(tl.int32)
        refused += (live & ~valid).to(tl.int32)
        if MODE == HISTOGRAM or MODE == OCTAVES:  # noqa: SIM109
            if odds_table is not None:
                second, rest = _normaliser(rows, valid, top, winner, classes, preds_steps[1], WIDE)
                peak = tl.where(valid & (top != INF), top, 0).to(tl.float64)[:, None]
                ratio = tl.exp(second - peak)
            start = 0
            while start < classes:
                scores, index, there = _load_classes(rows, valid, start < 0, start, classes, preds_steps[1], WIDE)
                cells = (2 * index + (index == labels[:, None]).to(tl.int32)) * bins
                if GROUPS:
                    cells += group[:, None] * group_step
                if raw_table is not None:
                    found = find_bins(scores, cuts, guide, origin, scale, bins, MODE, SEARCH)
                    plausible = there & (row_outside == 0)[:, None]
                    if weight is None:
                        add_ones(out + raw_table, cells + found, plausible, SHARED_CELLS)
                    else:
                        add_weights(sums + raw_table, cells + found, plausible, weights[:, None], busy_cells)
                if odds_table is not None:
                    wins, wide = index == winner[:, None], _settle(scores, top)
                    others = tl.where(wins, rest, 1 + rest * ratio - tl.exp(wide - peak))
                    odds = (tl.where(wins, peak - second, wide - peak) - tl.log(others)).to(scores.dtype)
                    found = find_bins(odds, cuts, guide, origin, scale, bins, MODE, SEARCH)
                    if weight is None:
                        add_ones(out + odds_table, cells + found, there, SHARED_CELLS)
                    else:
                        add_weights(sums + odds_table, cells + found, there, weights[:, None], busy_cells)
                start += WIDE
        else:
            miss = valid & (winner != labels)
            own = labels * cell_steps[1] + (winner if MODE == MATRIX else tl.where(miss, 2, 0))
            other = winner * cell_steps[1] + 1
            if PAIRED:
                own = tl.where(valid, own, -1)
                if holding or tile + tl.num_programs(0) >= tiles:
                    pair = tl.join(held, own)
                    local += histogram(pair, pair >= 0, LOCAL_BINS)
                held, holding = tl.where(holding, -1, own), not holding
            elif LOCAL_BINS:
                local += tl.histogram(own, LOCAL_BINS, mask=valid)
                if MODE != MATRIX:
                    local += tl.histogram(other, LOCAL_BINS, mask=miss)
            else:
                table = (out if weight is None else sums) + TALLY + outer * cell_steps[0]
                slots = along * cell_steps[2]
                if GROUPS:
                    slots += group * group_step
                if weight is None:
                    add_ones(table, slots + own, valid, SHARED_CELLS)
                    if MODE != MATRIX:
                        add_ones(table, slots + other, miss, SHARED_CELLS)
                else:
                    add_weights(table, slots + own, valid, weights, busy_cells)
                    if MODE != MATRIX:
                        add_weights(table, slots + other, miss, weights, busy_cells)
        tile += tl.num_programs(0)
    if LOCAL_BINS:
        add(out + TALLY + tl.arange(0, LOCAL_BINS), local)
    nan_total = tl.sum(nans.to(tl.int64))
    add_tally(out, tl.sum(counted.to(tl.int64)), tl.sum(refused.to(tl.int64)) - nan_total, nan_total)
    if EVIDENCE:
        add_evidence(out, outside, far, tl.sum(above.to(tl.int64)))
