"""The kernel for binned curves of many classes, whose rows fit into a block whole.

Among many classes nearly all probabilities are small, so atomic additions would crowd into each class's lowest bins. A
program counts those four in the bytes of a register, and adds them once at its end.
"""

import triton
import triton.language as tl

from ..triton_runtime.blocks import (
    HISTOGRAM,
    INF,
    add,
    add_evidence,
    add_ones,
    add_tally,
    find_bins,
    is_above,
    is_far,
    is_outside,
    load,
    validate_labels,
)

MOST_TILES = 255  # for a program, as a byte counts them
MOST_CLASSES = 1024


@triton.jit
def _count(
    table: tl.tensor,
    held: tl.tensor,
    lowest: tl.tensor,
    found: tl.tensor,
    is_own: tl.tensor,
    mask: tl.tensor,
    bins: tl.tensor,
) -> tl.tensor:
    """Adds a tile's bins to the table, or if they are among the four from `lowest` on to `held`."""
    place = found - lowest
    is_held = ~is_own & (place >= 0) & (place < 4)
    add_ones(table, (2 * tl.arange(0, found.shape[1])[None, :] + is_own) * bins + found, mask & ~is_held, 0)
    return held + tl.where(mask & is_held, 1 << (8 * (place & 3)), 0)


@triton.jit
def _add_held(table: tl.tensor, held: tl.tensor, lowest: tl.tensor, bins: tl.tensor) -> None:
    place = tl.arange(0, 4)
    amounts = tl.sum((held[:, :, None] >> (8 * place[None, None, :])) & 255, 0)
    add(table + 2 * bins * tl.arange(0, held.shape[1])[:, None] + lowest + place[None, :], amounts)


@triton.jit
def bin_classes(
    preds: tl.tensor,
    target: tl.tensor,
    out: tl.tensor,
    cuts: tl.tensor,
    guide: tl.tensor,
    origin: tl.tensor,
    scale: tl.tensor,
    bins: tl.tensor,
    classes: tl.tensor,
    length: tl.tensor,
    tiles: tl.tensor,
    preds_steps: tl.tuple,
    target_steps: tl.tuple,
    raw_table: tl.tensor,
    odds_table: tl.tensor,
    SEARCH: tl.constexpr,
    IGNORE: tl.constexpr,
    STRICT: tl.constexpr,
    ALONG: tl.constexpr,
    WIDE: tl.constexpr,
    UNIT: tl.constexpr,
) -> None:
    blocks, index = (length + ALONG - 1) // ALONG, tl.arange(0, WIDE)[None, :]
    zero = tl.zeros([1], tl.float64 if preds.dtype.element_ty == tl.float64 else tl.float32)
    # The bins of a probability of 0, as it is and as log-odds.
    lowest_raw = tl.sum(find_bins(zero, cuts, guide, origin, scale, bins, HISTOGRAM, SEARCH))
    lowest_odds = tl.sum(find_bins(zero - INF, cuts, guide, origin, scale, bins, HISTOGRAM, SEARCH))
    counted = tl.zeros([ALONG], tl.int32)
    refused, nans, above, outside, far = counted, counted, counted, counted, counted
    held_raw = tl.zeros([ALONG, WIDE], tl.int32)
    held_odds = held_raw
    tile = tl.program_id(0).to(tl.int64)
    while tile < tiles:
        outer = tile // blocks if tiles > blocks else 0 * tile
        along = (tile - outer * blocks) * ALONG + tl.arange(0, ALONG)
        mask = along < length
        raw = load(target + outer * target_steps[0] + along * target_steps[2], mask, False)
        labels, valid, live = validate_labels(raw, classes, IGNORE)
        live, valid = live & mask, valid & mask
        there = mask[:, None] & (index < classes)
        rows = preds + (outer * preds_steps[0] + along * preds_steps[2]) * UNIT
        scores = tl.where(there, load(rows[:, None] + index, there, False), -INF)
        top = tl.max(tl.where(scores == scores, scores, -INF), 1)
        is_top = scores == top[:, None]
        # Two sums of two counts each.
        lies_outside, lies_far = there & is_outside(scores), there & is_far(scores)
        evidence = tl.sum(lies_outside + (lies_far.to(tl.int32) << 16), 1)
        tops = tl.sum(is_top + ((scores != scores).to(tl.int32) << 16), 1)
        nan = valid & ((tops >> 16 > 0) | (top == -INF))
        valid = valid & ~nan
        if STRICT:
            valid = valid & (evidence == 0)
        else:
            outside += tl.where(valid, evidence & 0xFFFF, 0)
            far += tl.where(valid, evidence >> 16, 0)
            above += (valid & is_above(top)).to(tl.int32)
        counted += valid.to(tl.int32)
        nans += nan.to(tl.int32)
        refused += (live & ~valid).to(tl.int32)
        is_own = index == labels[:, None]
        if raw_table is not None:  # noqa: SIM102
            # A row that proves the stream to be logits is of no use to the probability table.
            if tl.max((valid & (evidence == 0)).to(tl.int32)) > 0:
                found = find_bins(scores, cuts, guide, origin, scale, bins, HISTOGRAM, SEARCH)
                plausible = there & (valid & (evidence == 0))[:, None]
                held_raw = _count(out + raw_table, held_raw, lowest_raw, found, is_own, plausible, bins)
        if odds_table is not None:
            gaps = tl.where(is_top, 0.0, scores.to(tl.float64) - top[:, None].to(tl.float64))
            # A share must not vanish, or the winner's odds would be infinite.
            shares = tl.where(gaps == -INF, 0.0, tl.exp(tl.maximum(gaps, -700.0)))
            rest = (tl.sum(tl.where(is_top, 0.0, shares), 1) + (tops - 1))[:, None]
            odds = (gaps - tl.log(rest + (1 - shares))).to(scores.dtype)
            found = find_bins(odds, cuts, guide, origin, scale, bins, HISTOGRAM, SEARCH)
            held_odds = _count(out + odds_table, held_odds, lowest_odds, found, is_own, there & valid[:, None], bins)
        tile += tl.num_programs(0)
    if raw_table is not None:
        _add_held(out + raw_table, held_raw, lowest_raw, bins)
    if odds_table is not None:
        _add_held(out + odds_table, held_odds, lowest_odds, bins)
    add_tally(out, tl.sum(counted), tl.sum(refused) - tl.sum(nans), tl.sum(nans))
    add_evidence(out, tl.sum(outside), tl.sum(far), tl.sum(above))
