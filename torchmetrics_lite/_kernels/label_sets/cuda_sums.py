"""The kernels that sum over whole examples. An example never leaves its program, which ends with a few atomics."""

import triton
import triton.language as tl

from ..triton_runtime.blocks import (
    INF,
    TALLY,
    add_evidence,
    add_tally,
    is_above,
    is_far,
    is_outside,
    load,
    validate_labels,
)
from . import columns

ROWS, EXACT, WEIGHTED = map(tl.constexpr, (columns.ROWS, columns.EXACT, columns.WEIGHTED))
EXAMPLES, LABELS = tl.constexpr(columns.EXAMPLES), tl.constexpr(columns.LABELS)
FIRST_RATIO, FIRST_DEFINED = tl.constexpr(columns.FIRST_RATIO), tl.constexpr(columns.FIRST_DEFINED)
RATIOS = tl.constexpr(len(columns.RATIOS))


@triton.jit
def _byte(packed: tl.tensor, index: tl.tensor) -> tl.tensor:
    return (packed >> (8 * index)) & 255


@triton.jit
def _add_floats(cells: tl.tensor, amounts: tl.tensor) -> None:
    tl.atomic_add(cells, amounts, mask=amounts != 0, sem="relaxed")


@triton.jit
def _add_to_both(sums: tl.tensor, amount: tl.tensor, NAMES: tl.constexpr) -> None:
    """For a sum that is the same in both readings."""
    _add_floats(sums + NAMES * tl.arange(0, 2), tl.zeros([2], tl.float64) + amount)


@triton.jit
def _usable(weights: tl.tensor) -> tl.tensor:
    return (weights >= 0) & (weights < INF)


@triton.jit
def _cells_by_label(cells: tl.tensor, valid: tl.tensor, weights: tl.tensor, WEIGH: tl.constexpr) -> tl.tensor:
    """What a block adds to the eight cells of each of its labels. The block is short enough for a byte to count."""
    cell = tl.arange(0, 8)[None, :]
    if WEIGH:
        amounts = tl.zeros([cells.shape[0], 8], tl.float64)
        for index in tl.static_range(8):
            amount = tl.sum(tl.where(valid & (cells == index), weights[None, :], 0), 1)
            amounts = tl.where(cell == index, amount[:, None], amounts)
    else:
        one = tl.where(valid, 1 << (8 * (cells & 3)), 0)
        negatives, positives = tl.sum(tl.where(cells < 4, one, 0), 1), tl.sum(tl.where(cells < 4, 0, one), 1)
        amounts = _byte(tl.where(cell < 4, negatives[:, None], positives[:, None]), cell & 3).to(tl.int64)
    return amounts


@triton.jit
def _add_by_label(table: tl.tensor, labels: tl.tensor, amounts: tl.tensor) -> None:
    """Beyond the last label all amounts are 0."""
    cells = table + TALLY + 8 * labels[:, None] + tl.arange(0, 8)[None, :]
    tl.atomic_add(cells, amounts, mask=amounts != 0, sem="relaxed")


@triton.jit
def _factors(ratio: tl.tensor, FACTORS: tl.constexpr) -> tl.tensor:
    factors = tl.zeros(ratio.shape, tl.float64)
    for index in tl.static_range(RATIOS):
        factors = tl.where(ratio == index, tl.full([], FACTORS[index], tl.float64), factors)
    return factors


@triton.jit
def sum_label_sets(
    preds: tl.tensor,
    target: tl.tensor,
    weight: tl.tensor,
    table: tl.tensor,
    sums: tl.tensor,
    weighted_table: tl.tensor,
    cuts: tl.tensor,
    classes: tl.tensor,
    length: tl.tensor,
    splits: tl.tensor,
    preds_steps: tl.tuple,
    target_steps: tl.tuple,
    weight_steps: tl.tuple,
    sums_step: tl.tensor,
    IGNORE: tl.constexpr,
    STRICT: tl.constexpr,
    ONE_CUT: tl.constexpr,
    NAMES: tl.constexpr,
    FN_FACTORS: tl.constexpr,
    FP_FACTORS: tl.constexpr,
    BY_LABEL: tl.constexpr,
    ONE_STRIP: tl.constexpr,
    ACROSS: tl.constexpr,
    ALONG: tl.constexpr,
) -> None:
    """Labels lie across and examples along. A program takes one outer index, and every `splits`-th block along.

    With ONE_STRIP a block has all the labels, so their cells can stay in registers until the end.
    """
    program = tl.program_id(0).to(tl.int64)
    outer, start = program // splits, program % splits * ALONG
    preds, target, sums = preds + outer * preds_steps[0], target + outer * target_steps[0], sums + outer * sums_step
    label_table = table if weighted_table is None else weighted_table
    # The sums that depend on the reading are (reading and ratio, example). Exact matches need no ratio.
    KINDS: tl.constexpr = RATIOS if NAMES > EXAMPLES else 1
    reading, ratio = tl.arange(0, 2 * KINDS) // KINDS, tl.arange(0, 2 * KINDS) % KINDS
    exact = tl.zeros([2 * KINDS, ALONG], tl.float64)
    ratios, defined = exact, exact
    rows = tl.zeros([ALONG], tl.float64)
    set_sizes = rows
    counted = tl.zeros([ALONG], tl.int64)
    refusals, nans = counted, counted
    outside = tl.zeros([ACROSS, ALONG], tl.int32)
    far, over = outside, outside
    held = tl.zeros([ACROSS, 8], label_table.dtype.element_ty)
    while start < length:
        along = tl.multiple_of(start, ALONG) + tl.arange(0, ALONG)
        weights = (along < length).to(tl.float64)
        if weight is not None:
            weights = load(weight + outer * weight_steps[0] + along * weight_steps[2], along < length, False)
            weights = weights.to(tl.float64)
        usable = _usable(weights)
        tp = tl.zeros([2 * KINDS, ALONG], tl.int32)
        fp = tp
        positives = tl.zeros([ALONG], tl.int32)
        entries, refused = positives, positives
        first = tl.zeros([], tl.int64)
        while first < classes:
            across = tl.multiple_of(first, ACROSS) + tl.arange(0, ACROSS)
            mask = (across < classes)[:, None] & (along < length)[None, :]
            score_at = preds + across[:, None] * preds_steps[1] + along[None, :] * preds_steps[2]
            label_at = target + across[:, None] * target_steps[1] + along[None, :] * target_steps[2]
            if (first + ACROSS <= classes) & (start + ALONG <= length):
                scores, raw = load(score_at, mask, True), load(label_at, mask, True)
            else:
                scores, raw = load(score_at, mask, False), load(label_at, mask, False)
            labels, valid, live = validate_labels(raw, 2, IGNORE)
            live, valid = live & mask, valid & mask & usable[None, :]
            if scores.dtype.is_floating():
                nan, lies_outside = valid & (scores != scores), is_outside(scores)
                valid = valid & ~nan
                if STRICT:
                    valid = valid & ~lies_outside
                outside += (valid & lies_outside).to(tl.int32)
                far += (valid & is_far(scores)).to(tl.int32)
                over += (valid & is_above(scores)).to(tl.int32)
                if ONE_CUT:
                    cut, logit_cut = tl.load(cuts), tl.load(cuts + 1)
                else:
                    cut = load(cuts + across, across < classes, False)[:, None]
                    logit_cut = load(cuts + classes + across, across < classes, False)[:, None]
                above, logit_above = (scores > cut).to(tl.int32), (scores > logit_cut).to(tl.int32)
            else:
                above, known, _ = validate_labels(scores, 2, None)
                logit_above, valid, nan = above, valid & known, tl.zeros(valid.shape, tl.int1)
            # Four counts share an int32: fp and tp in each reading; then entries, positives, refusals and NaN scores.
            guesses = tl.sum(tl.where(valid, (above + (logit_above << 8)) << (16 * labels), 0), 0)[None, :]
            flaws = tl.where(nan, (1 << 16) + (1 << 24), tl.where(live, 1 << 16, 0))
            kinds = tl.sum(tl.where(valid, 1 + (labels << 8), flaws), 0)
            fp += _byte(guesses, reading[:, None])
            tp += _byte(guesses, 2 + reading[:, None])
            entries += _byte(kinds, 0)
            positives += _byte(kinds, 1)
            refused += _byte(kinds, 2)
            nans += _byte(kinds, 3)
            if BY_LABEL:
                amounts = _cells_by_label(above + 2 * logit_above + 4 * labels, valid, weights, weight is not None)
                if ONE_STRIP:
                    held += amounts
                else:
                    _add_by_label(label_table, across, amounts)
            first += ACROSS
        counted += entries
        refusals += refused
        shares, fn = tl.where(usable & (refused == 0) & (entries > 0), weights, 0), positives[None, :] - tp
        rows += shares
        exact += tl.where((fp | fn) == 0, shares[None, :], 0)
        if NAMES > EXAMPLES:
            set_sizes += shares * positives
            whole = tp + _factors(ratio, FN_FACTORS)[:, None] * fn + _factors(ratio, FP_FACTORS)[:, None] * fp
            ratios += shares[None, :] * (tp / tl.where(tp > 0, whole, 1))
            defined += tl.where(whole > 0, shares[None, :], 0)
        start += splits * ALONG
    if BY_LABEL and ONE_STRIP:
        _add_by_label(label_table, tl.arange(0, ACROSS), held)
    all_nans = tl.sum(nans)
    add_tally(table, tl.sum(counted), tl.sum(refusals) - all_nans, all_nans)
    add_evidence(table, tl.sum(outside.to(tl.int64)), tl.sum(far.to(tl.int64)), tl.sum(over.to(tl.int64)))
    _add_to_both(sums + ROWS, tl.sum(rows), NAMES)
    if weight is not None:
        _add_to_both(sums + WEIGHTED, tl.sum(rows), NAMES)
    _add_floats(sums + reading * NAMES + EXACT, tl.where(ratio == 0, tl.sum(exact, 1), 0))
    if NAMES > EXAMPLES:
        _add_to_both(sums + EXAMPLES, tl.sum(rows), NAMES)
        _add_to_both(sums + LABELS, tl.sum(set_sizes), NAMES)
        _add_floats(sums + reading * NAMES + FIRST_RATIO + ratio, tl.sum(ratios, 1))
        _add_floats(sums + reading * NAMES + FIRST_DEFINED + ratio, tl.sum(defined, 1))


@triton.jit
def _predict(
    rows: tl.tensor, step: tl.tensor, classes: tl.tensor, mask: tl.tensor, STRICT: tl.constexpr, ACROSS: tl.constexpr
) -> tl.tensor:
    """Each row's first largest score, whether the row counts as NaN, and whether a score is out of range."""
    across = tl.arange(0, ACROSS).to(tl.int64)
    best = tl.full(rows.shape, -INF, tl.float64 if rows.dtype.element_ty == tl.float64 else tl.float32)
    winner = tl.zeros(rows.shape, tl.int32)
    flaws = winner
    first = tl.zeros([], tl.int32)
    while first < classes:
        present = (first + across < classes)[:, None] & mask[None, :]
        scores = load(rows[None, :] + (first + across)[:, None] * step, present, False)
        found = tl.where(scores != scores, 2, 0)
        if STRICT:
            found = tl.where(is_outside(scores), 1, found)
        flaws = tl.maximum(flaws, tl.max(found, 0))
        scores = tl.where(present & (scores == scores), scores, -INF)
        top = tl.max(scores, 0)
        place = tl.min(tl.where(scores == top[None, :], tl.arange(0, ACROSS)[:, None], ACROSS), 0)
        winner, best = tl.where(top > best, first + place, winner), tl.where(top > best, top, best)
        first += ACROSS
    return winner, (flaws == 2) | (best == -INF), flaws == 1


@triton.jit
def match_samples(
    preds: tl.tensor,
    target: tl.tensor,
    weight: tl.tensor,
    table: tl.tensor,
    sums: tl.tensor,
    samples: tl.tensor,
    classes: tl.tensor,
    limit: tl.tensor,
    length: tl.tensor,
    preds_steps: tl.tuple,
    target_steps: tl.tuple,
    weight_steps: tl.tuple,
    sums_step: tl.tensor,
    IGNORE: tl.constexpr,
    STRICT: tl.constexpr,
    SCORED: tl.constexpr,
    NAMES: tl.constexpr,
    ACROSS: tl.constexpr,
    ALONG: tl.constexpr,
) -> None:
    """Classes lie across and a sample's rows along. The programs take samples in turn, or one each if `sums_step`."""
    sample = tl.program_id(0).to(tl.int64)
    sums += sample * sums_step
    rows = tl.zeros([], tl.float64)
    exact = rows
    counted = tl.zeros([ALONG], tl.int64)
    refusals, nans = counted, counted
    while sample < samples:
        share = tl.full([], 1, tl.float64)
        if weight is not None:
            share = load(weight + sample * weight_steps[0], None, True).to(tl.float64)
        usable = _usable(tl.zeros([ALONG], tl.float64) + share)
        verdicts = tl.zeros([ALONG], tl.int32)  # 0 for ignored, 1 for right, 2 for wrong, 3 for refused
        start = tl.zeros([], tl.int64)
        while start < length:
            along = start + tl.arange(0, ALONG)
            mask = along < length
            raw = load(target + sample * target_steps[0] + along * target_steps[2], mask, False)
            labels, valid, live = validate_labels(raw, limit, IGNORE)
            valid = valid & mask & usable
            row_at = preds + sample * preds_steps[0] + along * preds_steps[2]
            if SCORED:
                predicted, nan, outside = _predict(row_at, preds_steps[1], classes, mask, STRICT, ACROSS)
                nans += (valid & nan).to(tl.int64)
                valid = valid & ~nan & ~outside
            else:
                predicted, known, _ = validate_labels(load(row_at, mask, False), limit, None)
                valid = valid & known
            refused = live & mask & ~valid
            counted += valid.to(tl.int64)
            refusals += refused.to(tl.int64)
            verdicts = tl.maximum(
                verdicts, tl.where(refused, 3, tl.where(valid, 1 + (predicted != labels).to(tl.int32), 0))
            )
            start += ALONG
        verdict = tl.max(tl.where(usable, verdicts, 3))
        share = tl.where((verdict == 1) | (verdict == 2), share, 0)
        rows += share
        exact += tl.where(verdict == 1, share, 0)
        sample += tl.num_programs(0)
    all_nans = tl.sum(nans)
    add_tally(table, tl.sum(counted), tl.sum(refusals) - all_nans, all_nans)
    _add_to_both(sums + ROWS, rows, NAMES)
    _add_to_both(sums + EXACT, exact, NAMES)
    if weight is not None:
        _add_to_both(sums + WEIGHTED, rows, NAMES)
