"""The kernel for TP, FP, TN and FN of binary and multilabel entries without weights or groups.

It walks a batch as `cuda_entries` does. Narrow inputs are bound by the integer unit, so this one counts in floats, on
another unit: a comparison gives 0 or 1, and one multiply-add takes that into a counter.
"""

import triton
import triton.language as tl

from ..triton_runtime.blocks import (
    HIGH,
    LOW,
    NEAR_HIGH,
    NEAR_LOW,
    TALLY,
    add,
    add_evidence,
    add_tally,
    is_outside,
    load,
    validate_labels,
)
from .cuda_entries import entries_at

# A counter holds its entries plus POSITIVE times its positive ones. A float32 does so exactly for this many blocks.
MOST_BLOCKS = 4095
POSITIVE = tl.constexpr(MOST_BLOCKS + 1)


@triton.jit
def _count(accumulator: tl.tensor, holds: tl.tensor, amounts: tl.tensor) -> tl.tensor:
    return tl.fma(holds.to(tl.float32), amounts, accumulator)


@triton.jit
def _entries(accumulator: tl.tensor) -> tl.tensor:
    """For each line across."""
    return tl.sum(accumulator.to(tl.int32) % POSITIVE, 1)


@triton.jit
def _positives(accumulator: tl.tensor) -> tl.tensor:
    return tl.sum(accumulator.to(tl.int32) // POSITIVE, 1)


@triton.jit
def _add_bins(cells: tl.tensor, entries: tl.tensor, above: tl.tensor, logit_above: tl.tensor) -> None:
    """One target's four cells. What is above the higher cut is above the lower one too."""
    both = tl.minimum(above, logit_above)
    add(cells, entries - tl.maximum(above, logit_above))
    add(cells + 1, above - both)
    add(cells + 2, logit_above - both)
    add(cells + 3, both)


@triton.jit
def count_by_threshold(
    preds: tl.tensor,
    target: tl.tensor,
    out: tl.tensor,
    cuts: tl.tensor,
    width: tl.tensor,
    length: tl.tensor,
    splits: tl.tensor,
    preds_steps: tl.tuple,
    target_steps: tl.tuple,
    cut_steps: tl.tuple,
    cell_steps: tl.tuple,
    logit_offset: tl.tensor,
    IGNORE: tl.constexpr,
    STRICT: tl.constexpr,
    ACROSS: tl.constexpr,
    ALONG: tl.constexpr,
    TOGETHER: tl.constexpr,
) -> None:
    """The loads of TOGETHER whole blocks are in flight at once."""
    program = tl.program_id(0).to(tl.int64)
    strips = (width + ACROSS - 1) // ACROSS
    outer, first = program // strips // splits, program % strips * ACROSS
    across = first + tl.arange(0, ACROSS)
    start = program // strips % splits * (TOGETHER * ALONG)
    if cut_steps is None:
        cut, logit_cut = tl.load(cuts), tl.load(cuts + 1)
    else:
        cut_at = cuts + outer * cut_steps[0] + tl.minimum(across, width - 1)[:, None] * cut_steps[1]
        cut, logit_cut = tl.load(cut_at), tl.load(cut_at + logit_offset)
    counted = tl.zeros([ACROSS, ALONG], tl.float32)
    above, logit_above, low, high, far, unusable = counted, counted, counted, counted, counted, counted
    whole_below = tl.where(first + ACROSS <= width, length - TOGETHER * ALONG + 1, 0)
    for masked in tl.static_range(2):
        while start < (length if masked else whole_below):
            for block in tl.static_range(1 if masked else TOGETHER):
                along = tl.multiple_of(start, ALONG) + block * ALONG + tl.arange(0, ALONG)
                mask = tl.full([ACROSS, ALONG], 1, tl.int1)
                if masked:
                    mask = (across < width)[:, None] & (along < length)[None, :]
                scores = load(entries_at(preds, preds_steps, outer, across, along), mask, not masked)
                raw = load(entries_at(target, target_steps, outer, across, along), mask, not masked)
                _, valid, live = validate_labels(raw, 2, IGNORE)
                live, valid = live & mask, valid & mask
                if scores.dtype.is_floating():
                    # Here the positives stand for the NaN scores.
                    flaw = tl.where(valid, POSITIVE + 1.0, live.to(tl.float32))
                    valid = valid & (scores == scores)
                    if STRICT:
                        flaw = tl.where(is_outside(scores), live.to(tl.float32), flaw)
                        valid = valid & ~is_outside(scores)
                    is_above, is_logit_above = scores > cut, scores > logit_cut
                else:
                    predicted, known, _ = validate_labels(scores, 2, None)
                    flaw, valid = live.to(tl.float32), valid & known
                    is_above, is_logit_above = predicted == 1, predicted == 1
                amounts = tl.where(valid, tl.where(raw == 0, 1.0, POSITIVE + 1.0), 0.0)
                counted += amounts
                unusable += tl.where(valid, 0.0, flaw)
                above, logit_above = _count(above, is_above, amounts), _count(logit_above, is_logit_above, amounts)
                if scores.dtype.is_floating() and not STRICT:
                    low = _count(low, scores < tl.full([], LOW, scores.dtype), amounts)
                    high = _count(high, scores > tl.full([], HIGH, scores.dtype), amounts)
                    far = _count(_count(far, scores < NEAR_LOW, amounts), scores > NEAR_HIGH, amounts)
            start += ALONG if masked else splits * TOGETHER * ALONG
            if masked and start % (TOGETHER * ALONG) == 0:
                start += (splits - 1) * TOGETHER * ALONG
    cells = out + TALLY + outer * cell_steps[0] + across * cell_steps[1]
    entries, positives = _entries(counted), _positives(counted)
    hits, logit_hits = _positives(above), _positives(logit_above)
    _add_bins(cells, entries - positives, _entries(above) - hits, _entries(logit_above) - logit_hits)
    _add_bins(cells + 4, positives, hits, logit_hits)
    nans, over = tl.sum(_positives(unusable)), tl.sum(_entries(high))
    add_tally(out, tl.sum(entries), tl.sum(_entries(unusable)) - nans, nans)
    add_evidence(out, tl.sum(_entries(low)) + over, tl.sum(_entries(far)), over)
