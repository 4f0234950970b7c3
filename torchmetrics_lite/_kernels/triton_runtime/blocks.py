"""Device functions that the Triton kernels share: loading, judging labels, binning and adding."""

import triton
import triton.language as tl

from .. import modes, tally as tallies

# Triton sees only globals that are wrapped as constants.
COUNTED, BAD, NAN, OUTSIDE, FAR = map(
    tl.constexpr, (tallies.COUNTED, tallies.BAD, tallies.NAN, tallies.OUTSIDE, tallies.FAR)
)
THRESHOLD, HISTOGRAM, OCTAVES, MATRIX = map(
    tl.constexpr, (modes.THRESHOLD, modes.HISTOGRAM, modes.OCTAVES, modes.MATRIX)
)
ABOVE, TALLY = tl.constexpr(tallies.ABOVE), tl.constexpr(tallies.TALLY)
LOW, HIGH, NEAR_LOW, NEAR_HIGH = map(tl.constexpr, (tallies.LOW, tallies.HIGH, tallies.NEAR_LOW, tallies.NEAR_HIGH))
INNER_BASE, OUTER_BASE = tl.constexpr(modes.INNER_BASE), tl.constexpr(modes.OUTER_BASE)
AS_PROBABILITIES, AS_LOGITS = tl.constexpr(1), tl.constexpr(2)
INF = tl.constexpr(float("inf"))


@triton.jit
def load(pointers: tl.tensor, mask: tl.tensor, FULL: tl.constexpr) -> tl.tensor:
    """Loads a block, widening 16-bit floats. A mask keeps loads narrow, so full blocks go without."""
    values = tl.load(pointers) if FULL else tl.load(pointers, mask=mask, other=0)
    if values.dtype == tl.float16 or values.dtype == tl.bfloat16:
        values = values.to(tl.float32)
    return values


@triton.jit
def validate_labels(values: tl.tensor, limit: tl.tensor, IGNORE: tl.constexpr) -> tl.tensor:
    """Labels as int32 with 0 in place of the bad ones, which are good, and which are not ignored."""
    if not values.dtype.is_floating() and values.dtype != tl.int64:
        values = values.to(tl.int64 if values.dtype == tl.uint32 or values.dtype == tl.uint64 else tl.int32)
    good = (values >= 0) & (values < limit)
    labels = tl.where(good, values, 0).to(tl.int32)
    if values.dtype.is_floating():
        good = good & (labels.to(values.dtype) == values)
    live = tl.full(values.shape, 1, tl.int1)
    if IGNORE is not None:
        live = values != IGNORE
    return labels, good & live, live


@triton.jit
def load_weights(pointers: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """Weights as float64, and which are usable."""
    weights = load(pointers, mask, False).to(tl.float64)
    return weights, (weights >= 0) & (weights < INF)


@triton.jit
def beyond(scores: tl.tensor, low: tl.constexpr, high: tl.constexpr) -> tl.tensor:
    # A bare constant would be rounded to float32, whatever the scores are.
    return (scores < tl.full([], low, scores.dtype)) | (scores > tl.full([], high, scores.dtype))


@triton.jit
def is_outside(scores: tl.tensor) -> tl.tensor:
    return beyond(scores, LOW, HIGH)


@triton.jit
def is_far(scores: tl.tensor) -> tl.tensor:
    return beyond(scores, NEAR_LOW, NEAR_HIGH)


@triton.jit
def is_above(scores: tl.tensor) -> tl.tensor:
    return scores > tl.full([], HIGH, scores.dtype)


@triton.jit
def _even_bins(scores: tl.tensor, probabilities: tl.tensor, cuts: tl.tensor, last: tl.tensor) -> tl.tensor:
    """For thresholds that lie evenly from 0 to 1: the nearest one decides, so rough probabilities will do."""
    place = probabilities * last + 0.5
    nearest = tl.minimum(tl.where(place > 0, place, 0), last).to(tl.int32)
    return nearest + (tl.load(cuts + nearest) <= scores)


@triton.jit
def find_bins(
    scores: tl.tensor,
    cuts: tl.tensor,
    guide: tl.tensor,
    origin: tl.tensor,
    scale: tl.tensor,
    bins: tl.tensor,
    MODE: tl.constexpr,
    SEARCH: tl.constexpr,
) -> tl.tensor:
    """Each score's bin; a NaN gets some bin within the table. SEARCH is (guide cells, steps, shift, readings).

    With readings, `cuts` holds the even cuts of each in turn, and `scale` is the last index of one.
    """
    READINGS: tl.constexpr = SEARCH[3]
    if READINGS:
        rough, found = scores.to(tl.float32), tl.zeros(scores.shape, tl.int32)
        if AS_PROBABILITIES & READINGS:
            found += _even_bins(scores, rough, cuts, scale)
            cuts += bins // 2
        if AS_LOGITS & READINGS:
            found += _even_bins(scores, tl.fdiv(1.0, 1 + tl.exp(-rough)), cuts, scale)
    elif MODE == HISTOGRAM:
        place = (scores - origin) * scale
        place = tl.where(place > 0, place, 0)
        found = tl.load(guide + tl.where(place < SEARCH[0] - 1, place, SEARCH[0] - 1).to(tl.int32))
        STEPS: tl.constexpr = SEARCH[1]
        for done in tl.static_range(STEPS):
            step = 1 << (STEPS - 1 - done)
            found += tl.where(tl.load(cuts + found + (step - 1)) <= scores, step, 0)
    else:
        quarter = bins // 4
        part = (scores >= 0).to(tl.int32) + (scores >= 0.5).to(tl.int32) + (scores >= 1).to(tl.int32)
        falling = 1 - (part & 1)
        distance = tl.abs(scores.to(tl.float64) - (part >> 1).to(tl.float64)).to(tl.int64, bitcast=True)
        base = tl.where((part == 1) | (part == 2), INNER_BASE, OUTER_BASE)
        steps = tl.minimum(tl.maximum(distance - falling - base, 0) >> SEARCH[2], quarter - 1).to(tl.int32)
        found = part * quarter + tl.where(falling == 1, quarter - 1 - steps, steps)
    return found


@triton.jit
def histogram(cells: tl.tensor, mask: tl.tensor, BINS: tl.constexpr) -> tl.tensor:
    # The mask travels inside the cells: flattened on its own, it may come out in another order than they do.
    flat = tl.ravel(tl.where(mask, cells, -1))
    return tl.histogram(flat, BINS, mask=flat >= 0)


@triton.jit
def add(cells: tl.tensor, amounts: tl.tensor) -> None:
    tl.atomic_add(cells, amounts.to(tl.int64), mask=amounts != 0, sem="relaxed")


@triton.jit
def add_ones(out: tl.tensor, cells: tl.tensor, mask: tl.tensor, SHARED_CELLS: tl.constexpr) -> None:
    """Adds one to each cell. The block's lowest SHARED_CELLS get one atomic each, as most rows may share a cell."""
    for _ in tl.static_range(SHARED_CELLS):
        lowest = tl.min(tl.where(mask, cells, 2**31 - 1))
        in_lowest = mask & (cells == lowest)
        add(out + lowest, tl.sum(in_lowest.to(tl.int32)))
        mask = mask & ~in_lowest
    tl.atomic_add(out + cells, tl.full(cells.shape, 1, tl.int64), mask=mask, sem="relaxed")


@triton.jit
def add_floats(cells: tl.tensor, amounts: tl.tensor) -> None:
    tl.atomic_add(cells, amounts, mask=amounts != 0, sem="relaxed")


@triton.jit
def add_weights(sums: tl.tensor, cells: tl.tensor, mask: tl.tensor, weights: tl.tensor, busy_cells: tl.tensor) -> None:
    """`tl.histogram` takes no weights: sums the block's lowest `busy_cells` first, and adds the rest atomically."""
    left = busy_cells
    while left > 0:
        lowest = tl.min(tl.where(mask, cells, 2**31 - 1))
        in_lowest = mask & (cells == lowest)
        add_floats(sums + lowest, tl.sum(tl.where(in_lowest, weights, 0)))
        mask = mask & ~in_lowest
        left = tl.where(lowest == 2**31 - 1, 0, left - 1)
    add_floats(sums + cells, tl.where(mask, weights, 0))


@triton.jit
def add_tally(out: tl.tensor, counted: tl.tensor, bad: tl.tensor, nan: tl.tensor) -> None:
    add(out + COUNTED, counted)
    add(out + BAD, bad)
    add(out + NAN, nan)


@triton.jit
def add_evidence(out: tl.tensor, outside: tl.tensor, far: tl.tensor, above: tl.tensor) -> None:
    add(out + OUTSIDE, outside)
    add(out + FAR, far)
    add(out + ABOVE, above)
