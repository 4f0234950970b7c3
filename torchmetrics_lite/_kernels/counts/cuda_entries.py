"""The kernel for binary and multilabel entries with bins, weights or groups, in which every score stands alone.

The launcher names the batch's axes outer, across and along. A program takes one outer index, a block across, and every
`splits`-th block along. Its cells do not change along, so it adds up in registers and ends with a few atomics.
With a `weight`, `out` gets only the tally, and the table is the one in `sums`.
"""

import triton
import triton.language as tl

from ..triton_runtime.blocks import (
    TALLY,
    THRESHOLD,
    add,
    add_evidence,
    add_floats,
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

# Four flags share each int32, so a program may take no more blocks than a byte can count.
MOST_BLOCKS = 255


@triton.jit
def entries_at(start: tl.tensor, steps: tl.tuple, outer: tl.tensor, across: tl.tensor, along: tl.tensor) -> tl.tensor:
    return start + outer * steps[0] + across[:, None] * steps[1] + along[None, :] * steps[2]


@triton.jit
def _byte(packed: tl.tensor, index: tl.constexpr) -> tl.tensor:
    return (packed >> (8 * index)) & 255


@triton.jit
def _add_to_totals(totals: tl.tuple, cells: tl.tensor, weights: tl.tensor) -> tl.tuple:
    """Adds each weight to the one of the totals that is for its cell."""
    updated: tl.tuple = ()
    for cell in tl.static_range(len(totals)):
        updated += (totals[cell] + tl.where(cells == cell, weights, 0),)
    return updated


@triton.jit
def count_entries(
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
    width: tl.tensor,
    length: tl.tensor,
    splits: tl.tensor,
    preds_steps: tl.tuple,
    target_steps: tl.tuple,
    groups_steps: tl.tuple,
    weight_steps: tl.tuple,
    cut_steps: tl.tuple,
    cell_steps: tl.tuple,
    logit_offset: tl.tensor,
    group_step: tl.tensor,
    busy_cells: tl.tensor,
    MODE: tl.constexpr,
    SEARCH: tl.constexpr,
    IGNORE: tl.constexpr,
    STRICT: tl.constexpr,
    GROUPS: tl.constexpr,
    LOCAL_BINS: tl.constexpr,
    ACROSS: tl.constexpr,
    ALONG: tl.constexpr,
) -> None:
    program = tl.program_id(0).to(tl.int64)
    strips = (width + ACROSS - 1) // ACROSS
    outer = program // strips // splits
    first = program % strips * ACROSS
    across = first + tl.arange(0, ACROSS)
    start = program // strips % splits * ALONG
    cells = (out if weight is None else sums) + TALLY + outer * cell_steps[0]
    # Whether each weight goes to one of eight cells, which are the same all along.
    EIGHT_CELLS: tl.constexpr = MODE == THRESHOLD and not GROUPS
    if EIGHT_CELLS:
        zero = tl.zeros([ACROSS, ALONG], tl.float64)
        totals = (zero, zero, zero, zero, zero, zero, zero, zero)
    flags = tl.zeros([ACROSS, ALONG], tl.int32)
    counted, above = flags, flags
    local = tl.zeros([LOCAL_BINS if LOCAL_BINS else 1], tl.int32)
    # Whole blocks come first, in a loop that is free of masks.
    whole_below = tl.where(first + ACROSS <= width, length - ALONG + 1, 0)
    for masked in tl.static_range(2):
        while start < (length if masked else whole_below):
            along = tl.multiple_of(start, ALONG) + tl.arange(0, ALONG)
            mask = tl.full([ACROSS, ALONG], 1, tl.int1)
            if masked:
                mask = (across < width)[:, None] & (along < length)[None, :]
            score_at = entries_at(preds, preds_steps, outer, across, along)
            label_at = entries_at(target, target_steps, outer, across, along)
            scores, raw = load(score_at, mask, not masked), load(label_at, mask, not masked)
            labels, valid, live = validate_labels(raw, 2, IGNORE)
            live, valid = live & mask, valid & mask
            if GROUPS:
                group, known, _ = validate_labels(
                    load(entries_at(groups, groups_steps, outer, across, along), mask, False), GROUPS, None
                )
                valid = valid & known
            if weight is not None:
                weights, usable = load_weights(entries_at(weight, weight_steps, outer, across, along), mask)
                valid = valid & usable
            if scores.dtype.is_floating():
                nan, outside = valid & (scores != scores), is_outside(scores)
                valid = valid & ~nan
                if STRICT:
                    valid = valid & ~outside
                # A score that is far out is outside too.
                evidence = tl.where(is_far(scores), (1 << 16) + (1 << 24), 1 << 16)
                flags += tl.where(valid & outside, evidence, tl.where(nan, 1 << 8, 0))
                above += (valid & is_above(scores)).to(tl.int32)
                if MODE != THRESHOLD:
                    found = find_bins(scores, cuts, guide, origin, scale, bins, MODE, SEARCH)
                elif cut_steps is None:
                    found = (scores > tl.load(cuts)).to(tl.int32) + 2 * (scores > tl.load(cuts + 1)).to(tl.int32)
                else:
                    cut_at = entries_at(cuts, cut_steps, outer, across, along)
                    found = (scores > load(cut_at, mask, False)).to(tl.int32)
                    found += 2 * (scores > load(cut_at + logit_offset, mask, False)).to(tl.int32)
            else:
                found, known, _ = validate_labels(scores, 2, None)
                found, valid = 3 * found, valid & known
            flags += (live & ~valid).to(tl.int32)
            counted += valid.to(tl.int32)
            found += labels * bins
            if GROUPS:
                found += group * group_step
            if EIGHT_CELLS:
                totals = _add_to_totals(totals, tl.where(valid, found, -1), weights)
            elif weight is not None:
                add_weights(cells, across[:, None] * cell_steps[1] + found, valid, weights, busy_cells)
            elif LOCAL_BINS:
                local += histogram(found, valid, LOCAL_BINS)
            else:
                add_ones(cells, across[:, None] * cell_steps[1] + found, valid, 1 if ACROSS == 1 else 0)
            start += splits * ALONG
    if EIGHT_CELLS:
        for cell in tl.static_range(8):
            add_floats(cells + across * cell_steps[1] + cell, tl.sum(totals[cell], 1))
    if LOCAL_BINS:
        add(cells + first * cell_steps[1] + tl.arange(0, LOCAL_BINS), local)
    nans = tl.sum(_byte(flags, 1))
    add_tally(out, tl.sum(counted), tl.sum(_byte(flags, 0)) - nans, nans)
    add_evidence(out, tl.sum(_byte(flags, 2)), tl.sum(_byte(flags, 3)), tl.sum(above))
