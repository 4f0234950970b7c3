"""The kernel for log loss, Brier score, hinge loss and calibration, binary and multiclass.

The launcher names the rows' two axes outer and along. A tile is ALONG rows, and a program takes every `num_programs`-th
tile. It keeps a tally and sums of its own, and adds them to the outs when it ends. READINGS says for each row of the
sums whether it reads logits, and UNROLLED is the number of classes where their loop is unrolled, and otherwise 0.
"""

import triton
import triton.language as tl

from .. import tally as tallies
from ..triton_runtime.blocks import (
    ABOVE,
    BAD,
    COUNTED,
    FAR,
    INF,
    NAN,
    OUTSIDE,
    TALLY,
    add,
    is_above,
    is_far,
    is_outside,
    load,
    validate_labels,
)
from ..triton_runtime.few_classes import load_columns, load_packed_columns, packed_shape, reshape_each
from .cuda_formulas import (
    CALIBRATION,
    binary_confidence,
    binary_loss,
    confidence_bin,
    multiclass_confidence,
    multiclass_loss,
    one_vs_all_losses,
)
from .cuda_softmax import Scan, load_classes, scan_columns, scan_rows, settle_infinities

DOUBLE, UNNORMALISED = tl.constexpr(tallies.DOUBLE), tl.constexpr(tallies.UNNORMALISED)
ROUNDING_OF_EACH = tl.constexpr(tallies.ROUNDING_OF_EACH)
LEAST_SUM_TOLERANCE, MOST_SUM_TOLERANCE = map(tl.constexpr, (tallies.LEAST_SUM_TOLERANCE, tallies.MOST_SUM_TOLERANCE))


@triton.jit
def _plus(cells: tl.tensor, index: tl.tensor, amount: tl.tensor) -> tl.tensor:
    return tl.where(tl.arange(0, cells.shape[0]) == index, cells + amount, cells)


@triton.jit
def _count(mask: tl.tensor) -> tl.tensor:
    return tl.sum(mask.to(tl.int32))


@triton.jit
def _mass(mask: tl.tensor, weights: tl.tensor) -> tl.tensor:
    return _count(mask) if weights is None else tl.sum(tl.where(mask, weights, 0))


@triton.jit
def _plus_support(
    support: tl.tensor,
    out: tl.tensor,
    labels: tl.tensor,
    valid: tl.tensor,
    weights: tl.tensor,
    MULTICLASS: tl.constexpr,
) -> tl.tensor:
    """A program keeps the support of a few classes. That of many, which seldom meet, goes to `out` at once."""
    KEPT: tl.constexpr = support.shape[0]
    if not MULTICLASS:
        support = _plus(
            _plus(support, 0, _mass(valid & (labels == 0), weights)), 1, _mass(valid & (labels == 1), weights)
        )
    elif KEPT == 1:
        tl.atomic_add(out + labels, 1.0 if weights is None else weights, mask=valid, sem="relaxed")
    elif weights is None:
        support += tl.histogram(labels, KEPT, mask=valid)
    else:
        left = tl.where(valid, labels, KEPT)
        lowest = tl.min(left)
        while lowest < KEPT:
            support = _plus(support, lowest, _mass(left == lowest, weights))
            left = tl.where(left == lowest, KEPT, left)
            lowest = tl.min(left)
    return support


@triton.jit
def _load_tile(pointers: tl.tensor, mask: tl.tensor, full: tl.tensor) -> tl.tensor:
    if full:  # noqa: SIM108
        values = load(pointers, mask, True)
    else:
        values = load(pointers, mask, False)
    return values


@triton.jit
def _load_columns(
    start: tl.tensor, steps: tl.tuple, mask: tl.tensor, full: tl.tensor, CLASSES: tl.constexpr, PACKED: tl.constexpr
) -> tl.tuple:
    """A tile of few classes. With nothing but loads in each branch, ptxas cannot put work between them."""
    ALONG: tl.constexpr = mask.shape[0]
    rows = start + tl.arange(0, ALONG) * steps[2]
    if full:
        if PACKED:
            columns = load_packed_columns(start, CLASSES, ALONG)
        else:
            columns = load_columns(rows, tl.full([ALONG], 1, tl.int1), steps[1], CLASSES)
    else:
        columns = load_columns(rows, mask, steps[1], CLASSES)
        if PACKED:
            SHAPE: tl.constexpr = packed_shape(CLASSES, start.dtype.element_ty.primitive_bitwidth, ALONG)
            columns = reshape_each(columns, SHAPE)
    return columns


@triton.jit
def _plus_bins(
    sums: tl.tensor,
    first: tl.constexpr,
    confidence: tl.tensor,
    hit: tl.tensor,
    valid: tl.tensor,
    weights: tl.tensor,
    BINS: tl.constexpr,
    SCORE: tl.constexpr,
) -> tl.tensor:
    """Adds a tile to the calibration sums that start at cell `first`, with a turn for each bin that it has rows in."""
    found = tl.where(valid, confidence_bin(tl.where(valid, confidence, 0), BINS, SCORE), BINS)
    lowest = tl.min(found)
    while lowest < BINS:
        inside = found == lowest
        sums = _plus(sums, first + lowest, _mass(inside, weights))
        sums = _plus(sums, first + BINS + lowest, _mass(inside & hit, weights))
        sums = _plus(
            sums, first + 2 * BINS + lowest, _mass(inside, confidence if weights is None else confidence * weights)
        )
        found = tl.where(inside, BINS, found)
        lowest = tl.min(found)
    return sums


@triton.jit
def _add_one_vs_all(
    out: tl.tensor,
    scan: Scan,
    rows: tl.tensor,
    labels: tl.tensor,
    weights: tl.tensor,
    classes: tl.tensor,
    step: tl.tensor,
    READINGS: tl.constexpr,
    SQUARED: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    """A sum for each class is more than a program can keep. So each tile is read again, and added to `out` at once."""
    start = 0
    while start < classes:
        scores, _ = load_classes(rows, start, classes, step, LANES, False)
        index = start + tl.arange(0, LANES)
        for reading in tl.static_range(len(READINGS)):
            losses = one_vs_all_losses(scan, scores, labels[:, None] == index[None, :], READINGS[reading])
            if SQUARED:
                losses *= losses
            amounts = tl.sum(tl.where(weights[:, None] > 0, losses * weights[:, None], 0), 0)
            tl.atomic_add(out + reading * (1 + classes) + 1 + index, amounts, mask=index < classes, sem="relaxed")
        start += LANES


@triton.jit
def sum_losses(
    preds: tl.tensor,
    target: tl.tensor,
    weight: tl.tensor,
    tally_out: tl.tensor,
    sums_out: tl.tensor,
    support_out: tl.tensor,
    class_units: tl.tensor,
    length: tl.tensor,
    tiles: tl.tensor,
    preds_steps: tl.tuple,
    target_steps: tl.tuple,
    weight_steps: tl.tuple,
    MEASURE: tl.constexpr,
    READINGS: tl.constexpr,
    SQUARED: tl.constexpr,
    HALVED: tl.constexpr,
    ONE_VS_ALL: tl.constexpr,
    BINS: tl.constexpr,
    CELLS: tl.constexpr,
    KEPT_CLASSES: tl.constexpr,
    MULTICLASS: tl.constexpr,
    IGNORE: tl.constexpr,
    STRICT: tl.constexpr,
    EVIDENCE: tl.constexpr,
    DISTRIBUTIONS: tl.constexpr,
    ALONG: tl.constexpr,
    LANES: tl.constexpr,
    DEPTH: tl.constexpr,
    UNIT: tl.constexpr,
    UNROLLED: tl.constexpr,
    PACKED: tl.constexpr,
) -> None:
    SCORE: tl.constexpr = tl.float64 if preds.dtype.element_ty == tl.float64 else tl.float32
    # A confidence that was off in its last digit could land in another bin.
    REAL: tl.constexpr = tl.float64 if MEASURE == CALIBRATION else SCORE
    classes, step = class_units * UNIT, preds_steps[1]
    tally, sums = tl.zeros([TALLY], tl.int64), tl.zeros([CELLS], tl.float64)
    support = tl.zeros([KEPT_CLASSES], tl.float64)
    blocks = (length + ALONG - 1) // ALONG
    tile = tl.program_id(0).to(tl.int64)
    while tile < tiles:
        outer, first = tile // blocks, tile % blocks * ALONG
        along = first + tl.arange(0, ALONG)
        present = tl.minimum(length - first, ALONG).to(tl.int32)
        mask, full = tl.arange(0, ALONG) < present, present == ALONG
        start = preds + outer * preds_steps[0] * UNIT
        raw = _load_tile(target + outer * target_steps[0] + along * target_steps[2], mask, full)
        if weight is not None:
            weights = _load_tile(weight + outer * weight_steps[0] + along * weight_steps[2], mask, full)
        if MULTICLASS:
            # Beyond the batch, the last row is read again. That spares the loads a mask.
            rows = start + tl.minimum(along, length - 1) * preds_steps[2] * UNIT
            if UNROLLED:
                columns = _load_columns(start + first * preds_steps[2], preds_steps, mask, full, UNROLLED, PACKED)
                scan, own = scan_columns(columns, raw.to(tl.int32), REAL)
            else:
                scan = scan_rows(rows, classes, step, LANES, DEPTH, REAL)
                own = load(rows + validate_labels(raw, classes, None)[0].to(tl.int64) * step, None, True)
            if READINGS[len(READINGS) - 1]:
                scan = settle_infinities(scan, rows, classes, step, LANES)
            nan, outside, far = ~(scan.top > -INF), scan.outside.to(tl.int32), scan.far.to(tl.int32)
        else:
            scores = _load_tile(start + along * preds_steps[2], mask, full)
            nan = scores != scores
            outside, far = is_outside(scores).to(tl.int32), is_far(scores).to(tl.int32)

        labels, valid, live = validate_labels(raw, classes if MULTICLASS else 2, IGNORE)
        live, valid = live & mask, valid & mask
        if weight is not None:
            weights = weights.to(tl.float64)
            valid = valid & (weights >= 0) & (weights < INF)
        nans = _count(valid & nan)
        valid = valid & ~nan
        if STRICT:
            valid = valid & (outside == 0)
        elif EVIDENCE:
            tally = _plus(tally, OUTSIDE, tl.sum(tl.where(valid, outside, 0)))
            tally = _plus(tally, FAR, tl.sum(tl.where(valid, far, 0)))
            tally = _plus(tally, ABOVE, _count(valid & is_above(scan.top if MULTICLASS else scores)))
        if DISTRIBUTIONS:
            rounding = ROUNDING_OF_EACH * classes + ROUNDING_OF_EACH / 2
            off = tl.abs(scan.total - 1) > tl.minimum(tl.maximum(rounding, LEAST_SUM_TOLERANCE), MOST_SUM_TOLERANCE)
            tally = _plus(tally, UNNORMALISED, _count(valid & off & (outside == 0)))
        counted = _count(valid)
        tally = _plus(_plus(_plus(tally, COUNTED, counted), NAN, nans), BAD, _count(live) - counted - nans)

        if support_out is not None:
            support = _plus_support(
                support, support_out, labels, valid, None if weight is None else weights, MULTICLASS
            )
        if MEASURE == CALIBRATION:
            for reading in tl.static_range(len(READINGS)):
                if MULTICLASS:
                    confidence, hit = multiclass_confidence(scan, READINGS[reading]), scan.winner == labels
                else:
                    confidence, hit = binary_confidence(scores, READINGS[reading]), labels == 1
                sums = _plus_bins(
                    sums, reading * 3 * BINS, confidence, hit, valid, None if weight is None else weights, BINS, SCORE
                )
        else:
            if weight is None:
                weights, mass = valid.to(tl.float64), counted
            else:
                weights = tl.where(valid, weights, 0)
                mass = tl.sum(weights)
                valid = weights > 0  # A row of weight 0 adds nothing, even if its loss is infinite.
            for reading in tl.static_range(len(READINGS)):
                sums = _plus(sums, 2 * reading, mass)
                if not ONE_VS_ALL:
                    if MULTICLASS:
                        losses = multiclass_loss(scan, own, MEASURE, READINGS[reading])
                    else:
                        losses = binary_loss(scores, labels == 1, MEASURE, READINGS[reading])
                    if SQUARED:
                        losses *= losses
                    if weight is not None:
                        losses *= weights
                    sums = _plus(sums, 2 * reading + 1, tl.sum(tl.where(valid, losses, 0)) * (0.5 if HALVED else 1.0))
            if ONE_VS_ALL:
                _add_one_vs_all(sums_out, scan, rows, labels, weights, classes, step, READINGS, SQUARED, LANES)
        tile += tl.num_programs(0)

    if preds.dtype.element_ty == tl.float64:
        tally = _plus(tally, DOUBLE, (tl.program_id(0) == 0).to(tl.int64))
    add(tally_out + tl.arange(0, TALLY), tally)
    if support_out is not None:
        tl.atomic_add(support_out + tl.arange(0, KEPT_CLASSES), support, mask=support != 0, sem="relaxed")
    cell = tl.arange(0, CELLS)
    if ONE_VS_ALL:  # Only the rows' weights are left to add, each ahead of its reading's classes.
        cell = cell // 2 * (1 + classes)
    tl.atomic_add(sums_out + cell, sums, mask=sums != 0, sem="relaxed")
