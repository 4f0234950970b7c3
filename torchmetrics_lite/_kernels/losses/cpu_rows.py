"""The loss kernels for multiclass scores.

A class's share is its clamped probability, or for logits the exponential of its gap to the row's top score. A tile of
rows is first boiled down to a `Digest`: row by row, or for few classes and for images class by class. Every loss
follows from that, in float64.
"""

from typing import Any, NamedTuple

import numpy as np

from ..numba_blocks.elementary import exp_of_gap, larger, largest, logarithm, use_widest_vectors
from ..numba_blocks.entry import Share, batch_loop
from ..numba_blocks.evidence import is_above, is_far, is_outside
from ..numba_blocks.memory import convert, inline, inner, kind_of, pointer, summing, tile, tile_starts
from ..numba_blocks.tiles import BAD_LABEL, fetch, load_scores, locate
from ..numba_runtime.records import FLOAT32, TILE
from ..tally import ABOVE, BAD, COUNTED, FAR, NAN, OUTSIDE, UNNORMALISED, sum_tolerance
from .cpu_sums import add_losses, add_support, add_to_bins, clamp, load_targets, loss_plan_at, note_precision
from .records import ROWS

i32 = np.int32
_CHUNK = 512  # scores between two rounds of prefetching
_PADDING = 64  # A row's copy is filled up to a multiple of this, so that no loop over it has a scalar end.
_DOUBT = 1e-6  # how far float32 exponentials can move a confidence


class Digest(NamedTuple):
    """Tiles with an entry for each row. The last three have ROWS entries for probabilities, then ROWS for logits."""

    labels: Any
    weights: Any
    top: Any  # the largest score, or NaN if one is NaN
    own: Any  # the score of the true class
    hits: Any  # whether the first top score is that of the true class
    outside: Any  # how many scores are outside the probability range
    far: Any  # and how many outside the near range
    mass: Any  # the sum of the scores
    rest: Any  # the sum of the other classes' shares
    squares: Any  # the sum of their squares
    rival: Any  # the largest of them


@inline
def _new_digest(like: Any) -> Digest:
    return Digest(
        labels=tile(i32),
        weights=tile(np.float64),
        top=tile(like),
        own=tile(like),
        hits=tile(i32),
        outside=tile(i32),
        far=tile(i32),
        mass=tile(np.float64),
        rest=tile(np.float64),
        squares=tile(np.float64),
        rival=tile(like),
    )


@inner
def _evidence(score: Any) -> tuple[bool, bool]:
    return is_outside(score), is_far(score)


@summing
def _sum_and_squares(values: Any, count: int) -> tuple[float, float]:
    use_widest_vectors()
    total = squares = 0.0
    for i in range(count):
        value = np.float64(values[i])
        total += value
        squares += value * value
    return total, squares


@inner
def _survey_tile(scores: Any, count: int, copy: Any) -> tuple[Any, bool, int, int]:
    """The largest score, whether one is NaN, and how many lie outside each range."""
    use_widest_vectors()
    top, nans, outside, far = convert(-np.inf, scores), i32(0), i32(0), i32(0)
    for i in range(count):
        copy[i] = score = scores[i]
        is_outside, is_far = _evidence(score)
        top, nans = larger(top, score), i32(nans + (score != score))
        outside, far = i32(outside + is_outside), i32(far + is_far)
    return convert(-np.inf, scores) if nans else top, nans > 0, int(outside), int(far)


@inner
def _survey_row(plan: Any, preds: int, start: int, digest: Any, row: int, scores: Any) -> None:
    """Copies the row that begins at `start` into `scores`."""
    label, top, room = digest.labels[row], convert(-np.inf, scores), tile(scores)
    nans = outside = far = ties = 0
    for first in range(0, plan.classes, TILE):
        count = min(TILE, plan.classes - first)
        found = _survey_tile(
            load_scores(preds, plan.preds, start + first, count, room), count, pointer(scores, first, room)
        )
        top, nans, outside, far = max(top, found[0]), nans + found[1], outside + found[2], far + found[3]
    if plan.bins and scores[label] == top:
        for i in range(label):
            ties += scores[i] == top
    digest.top[row], digest.own[row] = np.nan if nans else top, scores[label]
    digest.hits[row], digest.outside[row], digest.far[row] = (scores[label] == top) & (ties == 0), outside, far
    if plan.distributions and not outside:
        digest.mass[row] = _sum_and_squares(scores, plan.classes)[0]


@summing
def _fill_exponentials(scores: Any, top: Any, count: int, shares: Any) -> Any:
    """Returns their sum. They are so few that it may stay in their precision."""
    use_widest_vectors()
    total = convert(0, scores)
    for i in range(count):
        shares[i] = share = exp_of_gap(scores[i] - top)
        total += share
    return total


@inner
def _fill_shares(logits: int, scores: Any, top: Any, length: int, following: Any, shares: Any) -> float:
    """Returns their sum if they are of logits. Fetches the following row meanwhile."""
    total = 0.0
    if logits:
        for first in range(0, length, _CHUNK):
            fetch(following, first, np.int64(_CHUNK), scores)
            count = min(_CHUNK, length - first)
            total += _fill_exponentials(pointer(scores, first, scores), top, count, pointer(shares, first, shares))
    else:
        for i in range(length):
            shares[i] = clamp(scores[i], 0.0)
    return total


@inner
def _add_one_vs_all(plan: Any, shares: Any, scale: float, label: int, sums: Any) -> None:
    squared = plan.squared != 0
    shares[label] = -shares[label]
    sums[0] += 1
    for i in range(plan.classes):
        loss = 1 + shares[i] * scale
        sums[1 + i] += loss * loss if squared else loss


@inner
def _digest_rows(plan: Any, preds: int, start: int, count: int, digest: Any, room: Any, sums: Any) -> None:
    """The hinge loss of one class against all needs each share, so it is added here."""
    classes, length = plan.classes, plan.classes + -plan.classes % _PADDING
    scores, shares = room, pointer(room, length, room)
    for i in range(classes, length):
        scores[i] = -np.inf
    for row in range(count):
        label = digest.labels[row]
        if label < 0:
            continue
        _survey_row(plan, preds, (start + row) * classes, digest, row, scores)
        if not digest.top[row] > -np.inf:
            continue
        if not plan.one_vs_all:
            scores[label] = -np.inf  # That leaves the shares of the other classes.
        following = locate(preds, plan.preds, (start + row + 1) * classes)
        for logits in range(0 if plan.probabilities and not digest.outside[row] else 1, 1 + plan.logits):
            at = logits * ROWS + row
            digest.rest[at] = total = _fill_shares(logits, scores, digest.top[row], length, following, shares)
            if plan.one_vs_all:
                reading = pointer(sums, logits * plan.logit_start, sums)
                _add_one_vs_all(plan, shares, 1 / total if logits else 1.0, label, reading)
            elif plan.brier:
                digest.squares[at] = _sum_and_squares(shares, length)[1]
            elif plan.hinge:
                digest.rival[at] = largest(shares, length)


@inner
def _survey_planes(plan: Any, preds: int, start: int, count: int, digest: Any, room: Any) -> bool:
    """Returns whether any row could be probabilities."""
    use_widest_vectors()
    top, own, outside, far, labels, winners = (
        digest.top,
        digest.own,
        digest.outside,
        digest.far,
        digest.labels,
        tile(i32),
    )
    for i in range(count):
        top[i], own[i], winners[i], outside[i], far[i] = -np.inf, 0, 0, 0, 0
    for index in range(plan.classes):
        copy = pointer(room, plan.keeps * index * plan.tile, room)
        scores = load_scores(preds, plan.planes, index * plan.rows + start, count, copy)
        for i in range(count):
            score, best = scores[i], top[i]
            winners[i] = max(winners[i], i32(index) if score > best else i32(0))
            top[i] = score if (score > best) | (score != score) else best
        for i in range(count):
            score = scores[i]
            own[i] += score if labels[i] == i32(index) else convert(0, room)
        for i in range(count):
            is_outside, is_far = _evidence(scores[i])
            outside[i] += is_outside
            far[i] += is_far
    plausible = i32(0)
    for i in range(count):
        digest.hits[i] = winners[i] == labels[i]
        plausible = i32(plausible + (outside[i] == 0))
    return bool(plausible)


@inner
def _share_planes(plan: Any, logits: int, preds: int, start: int, count: int, digest: Any, room: Any) -> None:
    use_widest_vectors()
    top, labels, mass, shares, zero = digest.top, digest.labels, digest.mass, tile(room), convert(0, room)
    rest, squares = pointer(digest.rest, logits * ROWS, mass), pointer(digest.squares, logits * ROWS, mass)
    rival = pointer(digest.rival, logits * ROWS, room)
    for i in range(count):
        rest[i], squares[i], rival[i] = 0, 0, 0
    for index in range(plan.classes):
        if plan.keeps:
            scores = pointer(room, index * plan.tile, room)
        else:
            scores = load_scores(preds, plan.planes, index * plan.rows + start, count, room)
        if logits:
            for i in range(count):
                share = exp_of_gap(scores[i] - top[i])
                shares[i] = zero if labels[i] == i32(index) else share
        else:
            for i in range(count):
                share = clamp(scores[i], 0.0)
                shares[i] = zero if labels[i] == i32(index) else share
                mass[i] = scores[i] + (mass[i] if index else 0.0)
        for i in range(count):
            rest[i] += shares[i]
        for i in range(count if plan.brier else 0):
            squares[i] += np.float64(shares[i]) * shares[i]
        for i in range(count if plan.hinge else 0):
            rival[i] = max(rival[i], shares[i])


_sum_tolerance = inner(sum_tolerance)


@inner
def _screen(plan: Any, digest: Any, count: int, tally: Any) -> bool:
    """Tallies a tile, and leaves a negative label on each row that is not counted. False if it proves to be logits."""
    labels, strict, distributions = digest.labels, plan.strict != 0, plan.distributions != 0
    counted = bad = nans = outside = far = above = unnormalised = 0
    tolerance = _sum_tolerance(plan.classes)
    for i in range(count):
        label, plausible, mass = labels[i], digest.outside[i] == 0, digest.mass[i]
        nan = (label >= 0) & (not digest.top[i] > -np.inf)
        valid = (label >= 0) & (not nan) & (plausible | (not strict))
        counted += valid
        nans += nan
        bad += (label >= BAD_LABEL) & (not valid) & (not nan)
        outside += digest.outside[i] * valid
        far += digest.far[i] * valid
        above += valid & is_above(digest.top[i])
        unnormalised += distributions & valid & plausible & (abs(mass - 1) > tolerance)
        labels[i] = label if valid else i32(BAD_LABEL)
    tally[COUNTED] += counted
    tally[BAD] += bad
    tally[NAN] += nans
    tally[OUTSIDE] += outside
    tally[FAR] += far
    tally[ABOVE] += above
    tally[UNNORMALISED] += unnormalised
    return outside == 0


@inner
def _own_shares(logits: int, digest: Any, count: int, shares: Any, totals: Any) -> None:
    """The true class's share, and what shares are divided by to give probabilities."""
    use_widest_vectors()
    if logits:
        for i in range(count):
            shares[i] = exp_of_gap(np.float64(digest.own[i]) - digest.top[i])
            totals[i] = shares[i] + digest.rest[ROWS + i]
    else:
        for i in range(count):
            shares[i], totals[i] = clamp(digest.own[i], 0.0), 1


@inner
def _losses(plan: Any, logits: int, digest: Any, shares: Any, totals: Any, count: int, losses: Any) -> None:
    use_widest_vectors()
    at, epsilon, squared, scale = logits * ROWS, plan.epsilon, plan.squared != 0, 0.5 if plan.halved else 1.0
    if plan.brier:
        for i in range(count):
            missing = totals[i] - shares[i]
            losses[i] = scale * (digest.squares[at + i] + missing * missing) / (totals[i] * totals[i])
    elif plan.hinge:
        for i in range(count):
            loss = 1 - (shares[i] - digest.rival[at + i]) / totals[i]
            losses[i] = loss * loss if squared else loss
    elif plan.unclipped and not logits:
        for i in range(count):
            losses[i] = -np.log(shares[i])
    else:
        for i in range(count):
            gap = np.float64(digest.own[i]) - digest.top[i]
            value = totals[i] if logits else clamp(shares[i], epsilon)
            losses[i] = abs(logarithm(value, value - 1)) - (gap if (logits != 0) & (gap < 0) else 0.0)


@inner
def _settle_near_edges(plan: Any, preds: int, start: int, count: int, digest: Any, room: Any, confidences: Any) -> None:
    """Takes a confidence again, in float64, if its bin is in doubt."""
    for row in range(count):
        place = confidences[row] * plan.bins
        if abs(place - np.rint(place)) < _DOUBT * plan.bins and place < plan.bins - 0.5 and digest.labels[row] >= 0:
            scores, total = load_scores(preds, plan.preds, (start + row) * plan.classes, plan.classes, room), 0.0
            for i in range(plan.classes):
                total += exp_of_gap(np.float64(scores[i]) - digest.top[row])
            confidences[row] = 1 / total


@inner
def _add_digest(
    plan: Any, preds: int, weight: int, start: int, count: int, digest: Any, room: Any, tally: Any, sums: Any
) -> None:
    plausible = _screen(plan, digest, count, tally)
    if plan.one_vs_all:
        return
    shares, totals, results = tile(np.float64), tile(np.float64), tile(np.float64)
    for logits in range(0 if plan.probabilities and plausible else 1, 1 + plan.logits):
        reading = pointer(sums, logits * plan.logit_start, sums)
        _own_shares(logits, digest, count, shares, totals)
        if not plan.bins:
            _losses(plan, logits, digest, shares, totals, count, results)
            add_losses(results, digest.labels, weight, digest.weights, count, reading)
            continue
        for i in range(count):
            results[i] = (1.0 if logits else clamp(digest.top[i], 0.0)) / totals[i]
        if logits and kind_of(room) == FLOAT32:
            _settle_near_edges(plan, preds, start, count, digest, room, results)
        add_to_bins(plan.bins, results, digest.hits, digest.labels, weight, digest.weights, count, room, reading)


@batch_loop(room=lambda plan: 2 * (plan.classes + _PADDING), plan_at=loss_plan_at)
def sum_rows(plan: Any, share: Share, room: Any) -> int:
    preds, target, weight, begin, end = share.preds, share.target, share.weight, share.begin, share.end
    tally, sums, digest = share.table, share.sums, _new_digest(room)
    note_precision(plan, share)
    for start in range(begin, end, ROWS):
        count = min(ROWS, end - start)
        load_targets(plan, target, weight, start, count, digest.labels, digest.weights)
        _digest_rows(plan, preds, start, count, digest, room, sums)
        _add_digest(plan, preds, weight, start, count, digest, room, tally, sums)
        if plan.with_support:
            add_support(digest.labels, weight, digest.weights, count, share.amounts)
    return 0


@batch_loop(room=lambda plan: plan.tile * plan.classes if plan.keeps else max(ROWS, plan.classes), plan_at=loss_plan_at)
def sum_planes(plan: Any, share: Share, room: Any) -> int:
    preds, target, weight, begin, end = share.preds, share.target, share.weight, share.begin, share.end
    tally, sums, digest = share.table, share.sums, _new_digest(room)
    note_precision(plan, share)
    for start in tile_starts(begin, end, plan.tile):
        count = min(plan.tile, end - start)
        load_targets(plan, target, weight, start, count, digest.labels, digest.weights)
        plausible = _survey_planes(plan, preds, start, count, digest, room)
        for logits in range(0 if plan.probabilities and plausible else 1, 1 + plan.logits):
            _share_planes(plan, logits, preds, start, count, digest, room)
        _add_digest(plan, preds, weight, start, count, digest, room, tally, sums)
        if plan.with_support:
            add_support(digest.labels, weight, digest.weights, count, share.amounts)
    return 0
