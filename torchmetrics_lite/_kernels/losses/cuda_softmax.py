"""Device functions that read rows of scores once, and keep all that a loss needs of them: an online softmax.

A row's top score stays out of its sums. Beside the top's exp(0) = 1, float32 would lose the small terms, and they are
the whole loss of a confident row. Every field of a `Scan` is written down, and the compiler drops the unused ones.
"""

import math
from typing import NamedTuple

import triton
import triton.language as tl

from ..triton_runtime.blocks import INF, is_far, is_outside, load
from ..triton_runtime.few_classes import reshape_each

LOG2_E = tl.constexpr(math.log2(math.e))


class Scan(NamedTuple):
    """What is known of the scores so far. The others are all scores but the first that equals `top`."""

    top: tl.tensor  # NaN if any score is
    winner: tl.tensor  # the class of `top`
    second: tl.tensor  # the highest of the others
    rest: tl.tensor  # the sum of exp(score - top) over the others
    rest_squares: tl.tensor  # the sum of those terms' squares
    squares: tl.tensor  # the sum of the others' squares, as probabilities
    total: tl.tensor  # the sum of all scores
    outside: tl.tensor  # Counted in floats, which takes fewer instructions.
    far: tl.tensor


@triton.jit
def exp(x: tl.tensor) -> tl.tensor:
    # For float32, tl.exp spends three more instructions on results below 1e-38.
    return tl.exp(x) if x.dtype == tl.float64 else tl.exp2(x * LOG2_E)


@triton.jit
def gap(scores: tl.tensor, top: tl.tensor, REAL: tl.constexpr) -> tl.tensor:
    """scores - top, with equal infinities at no distance."""
    return tl.where(scores == top, 0, scores.to(REAL) - top.to(REAL))


@triton.jit
def as_probability(scores: tl.tensor) -> tl.tensor:
    return tl.minimum(tl.maximum(scores, 0.0), 1.0)


@triton.jit
def _empty_scan(SHAPE: tl.constexpr, SCORE: tl.constexpr, SUM: tl.constexpr) -> Scan:
    lowest, zero = tl.full(SHAPE, -INF, SCORE), tl.zeros(SHAPE, SUM)
    return Scan(lowest, tl.zeros(SHAPE, tl.int32), lowest, zero, zero, zero, zero, zero, zero)


@triton.jit
def _absorb(
    scan: Scan, blocks: tl.tuple, masks: tl.tuple, first: tl.tensor, STEP: tl.constexpr, REAL: tl.constexpr
) -> Scan:
    """Takes in blocks of the classes `first`, `first + STEP` and so on. The sums are rescaled once for them all.

    `masks` is None if the blocks are whole. Otherwise they hold 0 where their mask is not set.
    """
    top, winner, second, outside, far = scan.top, scan.winner, scan.second, scan.outside, scan.far
    total = tl.zeros(top.shape, top.dtype)
    losers: tl.tuple = ()
    for index in tl.static_range(len(blocks)):
        scores = blocks[index]
        total += scores
        outside += tl.where(is_outside(scores), 1.0, 0.0)
        far += tl.where(is_far(scores), 1.0, 0.0)
        if masks is not None:
            scores = tl.where(masks[index], scores, -INF)
        winner = tl.where(scores > top, first + index * STEP, winner)
        losers += (tl.minimum(top, scores),)
        top = tl.maximum(top, scores, propagate_nan=tl.PropagateNan.ALL)
    shift = tl.where(top == -INF, 0, top).to(REAL)
    rest = tl.zeros(top.shape, REAL)
    rest_squares, squares = rest, rest
    for index in tl.static_range(len(blocks)):
        second = tl.maximum(second, losers[index])
        term, probability = exp(losers[index].to(REAL) - shift), as_probability(losers[index]).to(REAL)
        rest += term
        rest_squares += term * term
        squares += probability * probability
    scale = exp(scan.top.to(REAL) - shift)
    rest, rest_squares = scan.rest * scale + rest, scan.rest_squares * (scale * scale) + rest_squares
    return Scan(top, winner, second, rest, rest_squares, scan.squares + squares, scan.total + total, outside, far)


@triton.jit
def _join_lanes(lanes: Scan, REAL: tl.constexpr) -> Scan:
    """From scans of (rows, lanes), each of a part of its row, to those of whole rows."""
    LANES: tl.constexpr = lanes.top.shape[1]
    lane = tl.arange(0, LANES)[None, :]
    nan = lanes.top != lanes.top
    top = tl.max(tl.where(nan, -INF, lanes.top), 1)
    at_top = lanes.top == top[:, None]
    # A NaN counts as a leader in lane -1, so that one reduction finds both.
    leader = tl.min(tl.where(nan, -1, tl.where(at_top, lane, LANES)), 1)
    winner = tl.min(tl.where(at_top, lanes.winner, 2**31 - 1), 1)
    # The top of every other lane is one of the row's others.
    led = lane != leader[:, None]
    loser = tl.where(led, lanes.top, -INF)
    scale, probability = exp(lanes.top.to(REAL) - top[:, None].to(REAL)), as_probability(loser).to(REAL)
    own_term = tl.where(led, 1.0, 0.0)
    return Scan(
        tl.where(leader < 0, float("nan"), top),
        winner,
        tl.max(tl.maximum(lanes.second, loser), 1),
        tl.sum((lanes.rest + own_term) * scale, 1).to(REAL),
        tl.sum((lanes.rest_squares + own_term) * (scale * scale), 1).to(REAL),
        tl.sum(lanes.squares + probability * probability, 1).to(REAL),
        tl.sum(lanes.total, 1).to(REAL),
        tl.sum(lanes.outside, 1).to(REAL),
        tl.sum(lanes.far, 1).to(REAL),
    )


@triton.jit
def load_classes(
    rows: tl.tensor, start: tl.tensor, classes: tl.tensor, step: tl.tensor, LANES: tl.constexpr, WHOLE: tl.constexpr
) -> tl.tuple:
    """A block of (rows, LANES) scores from the class `start` on, with 0 beyond the last class; and which are there."""
    index = (tl.multiple_of(start, LANES) + tl.arange(0, LANES))[None, :]
    there = index < classes
    return load(rows[:, None] + index.to(tl.int64) * step, there, WHOLE), there


@triton.jit
def scan_rows(
    rows: tl.tensor, classes: tl.tensor, step: tl.tensor, LANES: tl.constexpr, DEPTH: tl.constexpr, REAL: tl.constexpr
) -> Scan:
    """For any number of classes. DEPTH blocks of LANES classes are under way at once."""
    SCORE: tl.constexpr = tl.float64 if rows.dtype.element_ty == tl.float64 else tl.float32
    # A single lane may have to add up very many terms.
    lanes = _empty_scan([rows.shape[0], LANES], SCORE, tl.float64 if LANES == 1 else REAL)
    lane = tl.arange(0, LANES)[None, :]
    start = 0
    while start + DEPTH * LANES <= classes:
        blocks: tl.tuple = ()
        for index in tl.static_range(DEPTH):
            blocks += (load_classes(rows, start + index * LANES, classes, step, LANES, True)[0],)
        lanes = _absorb(lanes, blocks, None, start + lane, LANES, REAL)
        start += DEPTH * LANES
    if start < classes:
        last_blocks: tl.tuple = ()
        masks: tl.tuple = ()
        for index in tl.static_range(DEPTH):
            scores, there = load_classes(rows, start + index * LANES, classes, step, LANES, False)
            last_blocks += (scores,)
            masks += (there,)
        lanes = _absorb(lanes, last_blocks, masks, start + lane, LANES, REAL)
    return _join_lanes(lanes, REAL)  # type: ignore[no-any-return]


@triton.jit
def _pick(columns: tl.tuple, labels: tl.tensor, FIRST: tl.constexpr, STEP: tl.constexpr) -> tl.tensor:
    """Each row's score for its label, among `columns[FIRST::STEP]`. Each bit of the label halves the choice."""
    if len(columns) <= FIRST + STEP:
        own = columns[FIRST]
    else:
        clear, is_set = _pick(columns, labels, FIRST, 2 * STEP), _pick(columns, labels, FIRST + STEP, 2 * STEP)
        own = tl.where((labels & STEP) == 0, clear, is_set)
    return own


@triton.jit
def scan_columns(columns: tl.tuple, labels: tl.tensor, REAL: tl.constexpr) -> tl.tuple:
    """For few classes, with a column of scores for each. Returns the scan, and each row's score for its label."""
    SHAPE: tl.constexpr = columns[0].shape
    scan = _absorb(_empty_scan(SHAPE, columns[0].dtype, REAL), columns, None, 0, 1, REAL)
    own = _pick(columns, tl.reshape(labels, SHAPE), 0, 1)
    return Scan(*reshape_each(scan, labels.shape)), tl.reshape(own, labels.shape)


@triton.jit
def settle_infinities(scan: Scan, rows: tl.tensor, classes: tl.tensor, step: tl.tensor, LANES: tl.constexpr) -> Scan:
    """As in the reference, a row's scores of +inf share all its probability. They are rare, and get a second pass."""
    rest, rest_squares, infinite = scan.rest, scan.rest_squares, scan.top == INF
    if tl.max(infinite.to(tl.int32)) > 0:
        others = tl.full(rest.shape, -1, tl.int32)
        start = 0
        while start < classes:
            scores, _ = load_classes(rows, start, classes, step, LANES, False)
            others += tl.sum((scores == INF).to(tl.int32), 1)
            start += LANES
        rest = tl.where(infinite, others.to(rest.dtype), rest)
        rest_squares = tl.where(infinite, others.to(rest.dtype), rest_squares)
    return Scan(
        scan.top, scan.winner, scan.second, rest, rest_squares, scan.squares, scan.total, scan.outside, scan.far
    )
