"""Multiclass kernels, in which a row of scores yields one prediction or one entry per class."""

from typing import Any

import numpy as np

from ..modes import MATRIX
from ..numba_blocks.elementary import exp_of_gap, largest, logarithm
from ..numba_blocks.entry import Share, batch_loop
from ..numba_blocks.evidence import is_above, is_far, is_outside
from ..numba_blocks.memory import find, in_byte, inline, inner, kind_of, peak, pointer, summing, tile, tile_starts
from ..numba_blocks.tiles import (
    BAD_LABEL,
    IGNORED,
    NAN_SCORE,
    fetch,
    find_bins,
    load_groups,
    load_labels,
    load_offsets,
    load_scores,
    locate,
    segment,
    spoil,
)
from ..numba_runtime.records import TILE
from ..tally import ABOVE, BAD, COUNTED, FAR, NAN, OUTSIDE, TALLY
from .cpu_entries import left_out_since

i32 = np.int32
_AHEAD = 2048  # bytes
_CHUNK = 128  # pixels between two rounds of prefetching
_STRETCH = 128  # rows that are recorded together; a byte can count them
_FEW = 4  # classes that have a byte each in an int32


def room_for_rows(plan: Any) -> int:
    """For the scores of a tile, or of one long row."""
    return int(max(2 * TILE, plan.classes))


def room_for_odds(plan: Any) -> int:
    """For what `split_room` hands out."""
    return int(max(2 * TILE, plan.classes) + 3 * plan.classes)


@inner
def split_room(plan: Any, room: Any) -> tuple[Any, Any, Any]:
    """Room for the two float64 rows that `log_odds` works in, for its result, and for the scores."""
    shares = pointer(room, 0, np.float64)
    odds = pointer(pointer(shares, 2 * plan.classes, shares), 0, room)
    return shares, odds, pointer(odds, plan.classes, room)


@inner
def following_scores(plan: Any, preds: int, start: int, count: int, room: Any) -> tuple[int, int]:
    """What to fetch while working on these rows: a little further on, or the next tile if they are a copy."""
    direct = plan.preds.kind == kind_of(room)
    address, size = locate(preds, plan.preds, (start if direct else start + count) * plan.classes)
    return address + direct * _AHEAD, size


@inline
def _argmax_by(width: int, scores: Any, ahead: Any, classes: int, labels: Any, count: int, predicted: Any) -> None:
    for row in range(count):
        if labels[row] < 0:
            continue
        first = row * classes
        fetch(ahead, first, np.int64(width), scores)
        best, nan = peak(scores, first, width)
        place, last = first, first + classes - width
        for start in range(first + width, first + classes, width):
            at = min(start, last)  # The last chunk overlaps the one before, which changes no maximum.
            fetch(ahead, at, np.int64(width), scores)
            top, has_nan = peak(scores, at, width)
            place = at if top > best else place
            best = top if top > best else best
            nan |= has_nan
        winner = place - first + find(scores, place, best, width)
        predicted[row] = NAN_SCORE if nan | (best == -np.inf) else winner


@inner
def argmax_rows(scores: Any, ahead: Any, classes: int, labels: Any, count: int, predicted: Any) -> None:
    if classes >= 128:
        _argmax_by(64, scores, ahead, classes, labels, count, predicted)
    elif classes >= 32:
        _argmax_by(32, scores, ahead, classes, labels, count, predicted)
    elif classes >= 8:
        _argmax_by(8, scores, ahead, classes, labels, count, predicted)
    elif classes >= 4:
        _argmax_by(4, scores, ahead, classes, labels, count, predicted)
    elif classes > 2:
        _argmax_by(2, scores, ahead, classes, labels, count, predicted)
    elif classes == 1:
        for row in range(count):
            predicted[row] = i32(0) if scores[row] > -np.inf else i32(NAN_SCORE)
    else:
        for row in range(count):
            first, second = scores[2 * row], scores[2 * row + 1]
            nan = (first != first) | (second != second) | (max(first, second) == -np.inf)
            predicted[row] = i32(NAN_SCORE) if nan else i32(second > first)


@inner
def _argmax_planes(plan: Any, preds: int, start: int, count: int, room: Any, predicted: Any) -> None:
    """A running maximum over a tile of pixels, one class at a time."""
    best = tile(room)
    for i in range(count):
        best[i], predicted[i] = -np.inf, NAN_SCORE
    for index in range(plan.classes):
        scores = load_scores(preds, plan.preds, index * plan.rows + start, count, room)
        following = (index + 1) * plan.rows + start if index + 1 < plan.classes else start + count
        ahead = locate(preds, plan.preds, following)
        for first in range(0, count, _CHUNK):
            fetch(ahead, first, np.int64(_CHUNK), room)
            for i in range(first, min(first + _CHUNK, count)):
                score, top = scores[i], best[i]
                # As a maximum, or this becomes a masked store, which is slow on AMD.
                predicted[i] = max(predicted[i], i32(index) if score > top else i32(NAN_SCORE))
                best[i] = score if (score > top) | (score != score) else top
    for i in range(count):
        predicted[i] = i32(NAN_SCORE) if best[i] != best[i] else predicted[i]


@inner
def inspect_row(plan: Any, scores: Any, label: int, predicted: int, out: Any) -> tuple[int, bool]:
    """A row's prediction after the range check and top-k, and whether its scores could be probabilities."""
    outside = far = ahead = i32(0)
    if plan.evidence:
        for i in range(plan.classes):
            outside = i32(outside + is_outside(scores[i]))
            far = i32(far + is_far(scores[i]))
        if plan.strict and outside:
            return BAD_LABEL, False
        out[OUTSIDE] += outside
        out[FAR] += far
        out[ABOVE] += is_above(scores[predicted])
    if plan.top_k > 1 and predicted != label:
        own = scores[label]
        for i in range(plan.classes):
            ahead = i32(ahead + ((scores[i] > own) | ((scores[i] == own) & (i32(i) < i32(label)))))
        predicted = label if ahead < plan.top_k else predicted
    return predicted, outside == 0


@inner
def predict_rows(
    plan: Any, preds: int, start: int, count: int, room: Any, labels: Any, predicted: Any, out: Any
) -> None:
    """Each row's predicted class, or a negative number if its scores are refused. Tallies their evidence in `out`."""
    classes = plan.classes
    if not plan.scored:
        load_labels(preds, plan.preds, start, count, (plan.limit, plan.ignore, np.int64(0)), predicted)
    elif plan.planes:
        _argmax_planes(plan, preds, start, count, room, predicted)
    elif count > 1 or labels[0] >= 0:
        scores = load_scores(preds, plan.preds, start * classes, count * classes, room)
        argmax_rows(scores, following_scores(plan, preds, start, count, room), classes, labels, count, predicted)
        if plan.evidence or plan.top_k > 1:
            for i in range(count):
                if (labels[i] | predicted[i]) >= 0:
                    row = pointer(scores, i * classes, room)
                    predicted[i] = inspect_row(plan, row, labels[i], predicted[i], out)[0]


@inner
def is_left_out(label: int, predicted: int, out: Any) -> bool:
    if (label | predicted) >= 0:
        return False
    if label != IGNORED:
        out[NAN if label >= 0 and predicted == NAN_SCORE else BAD] += 1
    return True


@inner
def _add(cells: Any, step: int, is_matrix: bool, label: int, guess: int, rows: int) -> None:
    if is_matrix:
        cells[label * step + guess] += rows
    else:
        miss = np.int64(guess != label)
        cells[label * step + 2 * miss] += rows
        cells[guess * step + 1] += miss * rows


@inner
def _all_alike(labels: Any, predicted: Any, count: int) -> bool:
    """Whether the rows count, and have one label and one prediction, as most stretches of a segmentation do."""
    label, guess = labels[0], predicted[0]
    if label != labels[count - 1] or guess != predicted[count - 1]:
        return False
    differences = i32(0)
    for i in range(count):
        differences = i32(differences | (labels[i] ^ label) | (predicted[i] ^ guess))
    return bool((differences == 0) & ((label | guess) >= 0))


@inner
def _record_few(plan: Any, labels: Any, predicted: Any, count: int, table: Any, out: Any) -> None:
    """For the counts of a few classes in a stretch of rows, without a scattered add."""
    support = guesses = hits = flaws = i32(0)
    for i in range(count):
        one = i32((labels[i] | predicted[i]) >= 0)
        label, guess = in_byte(one, labels[i]), in_byte(one, predicted[i])
        support, guesses, hits = i32(support + label), i32(guesses + guess), i32(hits + (label & guess))
        flaws = i32(flaws | i32((one == 0) & (labels[i] != IGNORED)))
    for index in range(plan.limit):
        tp, cells = (hits >> 8 * index) & 255, pointer(table, index * plan.class_step, table)
        cells[0] += tp
        cells[1] += ((guesses >> 8 * index) & 255) - tp
        cells[2] += ((support >> 8 * index) & 255) - tp
        out[COUNTED] += (support >> 8 * index) & 255
    for i in range(count if flaws else 0):
        is_left_out(labels[i], predicted[i], out)


@inner
def _record(plan: Any, labels: Any, predicted: Any, count: int, slots: Any, table: Any, out: Any) -> None:
    step, is_matrix, counted = plan.class_step, plan.mode == MATRIX, 0
    for i in range(count):
        if not is_left_out(labels[i], predicted[i], out):
            counted += 1
            _add(pointer(table, slots[i], table), step, is_matrix, labels[i], predicted[i], 1)
    out[COUNTED] += counted


@inner
def _record_pairs(plan: Any, labels: Any, predicted: Any, count: int, pairs: Any, out: Any) -> None:
    """For many rows: one add per row, into a table of (label, guess, lane) that ends in a spare pair."""
    cells, flaws, classes, lanes = tile(np.uint32), i32(0), i32(plan.limit), i32(plan.pair_lanes)
    for i in range(count):
        counts = (labels[i] | predicted[i]) >= 0
        pair = i32(i32(labels[i] * classes) + predicted[i]) if counts else i32(classes * classes)
        cells[i] = i32(i32(pair * lanes) + (i32(i) & i32(lanes - 1)))
        flaws = i32(flaws | i32((not counts) & (labels[i] != IGNORED)))
    for i in range(count):
        pairs[cells[i]] += 1
    for i in range(count if flaws else 0):
        is_left_out(labels[i], predicted[i], out)


@inner
def _record_stretches(
    plan: Any, labels: Any, predicted: Any, count: int, rooms: Any, following: Any, table: Any, out: Any
) -> None:
    """For rows of one table. That leaves the memory idle, so it fetches the following labels of both kinds."""
    (slots, pairs), is_matrix = rooms, plan.mode == MATRIX
    for first in range(0, count, _STRETCH):
        fetch(following[0], first, np.int64(_STRETCH), np.float64(0))
        if not plan.scored:
            fetch(following[1], first, np.int64(_STRETCH), np.float64(0))
        rows = pointer(labels, first, labels), pointer(predicted, first, predicted), min(_STRETCH, count - first)
        if plan.limit <= _FEW and not is_matrix:
            _record_few(plan, *rows, table, out)
        elif _all_alike(*rows):
            _add(table, plan.class_step, is_matrix, labels[first], predicted[first], rows[2])
            out[COUNTED] += rows[2]
        elif plan.pair_lanes:
            _record_pairs(plan, *rows, pairs, out)
        else:
            _record(plan, *rows, slots, table, out)


@inner
def _fold_pairs(plan: Any, pairs: Any, table: Any, out: Any) -> None:
    """Moves the pairs into the table."""
    for label in range(plan.limit):
        for guess in range(plan.limit):
            rows, lanes = 0, pointer(pairs, (label * plan.limit + guess) * plan.pair_lanes, pairs)
            for lane in range(plan.pair_lanes):
                rows, lanes[lane] = rows + lanes[lane], 0
            _add(table, plan.class_step, plan.mode == MATRIX, label, guess, rows)
            out[COUNTED] += rows


@batch_loop(room=lambda plan: plan.pair_cells + max(2 * TILE, plan.classes))
def count_rows(plan: Any, share: Share, given_room: Any) -> int:
    """`plan.run` rows in a row share a table. It is 0 where they are too few for a tile of their own."""
    preds, target, groups, begin, end = share.preds, share.target, share.groups, share.begin, share.end
    out, bad, nan = share.table, share.table[BAD], share.table[NAN]
    labels, predicted, members, slots = tile(i32), tile(i32), tile(i32), tile(np.int64)
    pairs = pointer(given_room, 0, np.int64)
    room = pointer(pointer(pairs, plan.pair_cells, pairs), 0, given_room)
    for i in range(plan.pair_cells):
        pairs[i] = 0
    for i in range(min(_STRETCH, end - begin)):
        slots[i] = 0
    while begin < end:
        run_end = min(end, begin + plan.run - begin % plan.run) if plan.run else end
        table = pointer(out, TALLY + (segment(plan.slot, begin, 1)[0] if plan.run else 0), out)
        for start in tile_starts(begin, run_end, plan.tile):
            count = min(plan.tile, run_end - start)
            load_labels(target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), labels)
            if plan.groups:
                load_groups(plan, groups, start, count, members)
                spoil(labels, members, count)
            predict_rows(plan, preds, start, count, room, labels, predicted, out)
            if plan.run:
                if plan.groups:  # The rows of an unknown group add nothing, so any table serves.
                    table = pointer(out, TALLY + max(members[0], 0) * plan.group_step, out)
                following = locate(target, plan.target, start + count), locate(preds, plan.preds, start + count)
                _record_stretches(plan, labels, predicted, count, (slots, pairs), following, table, out)
                continue
            if plan.groups:
                for i in range(count):
                    slots[i] = members[i] * plan.group_step
            else:
                load_offsets(plan.slot, start, count, slots)
            _record(plan, labels, predicted, count, slots, table, out)
        if plan.pair_lanes:
            _fold_pairs(plan, pairs, table, out)
        begin = run_end
    return int(left_out_since(bad, nan, out))


@summing
def _total(values: Any, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += values[i]
    return total


@inner
def log_odds(scores: Any, classes: int, winner: int, shares: Any, odds: Any) -> None:
    """As `reference.log_odds`."""
    top, powers = np.float64(scores[winner]), pointer(shares, classes, shares)
    for i in range(classes):
        shares[i] = scores[i] if top < np.inf else 0.0 if scores[i] == np.inf else -np.inf
    top, shares[winner] = shares[winner], -np.inf
    second = max(largest(shares, classes), -1e300)
    for i in range(classes):
        powers[i] = exp_of_gap(shares[i] - second)
    rest, ratio = _total(powers, classes), np.exp(second - top)
    for i in range(classes):
        others = (rest - powers[i]) * ratio
        odds[i] = shares[i] - top - logarithm(1 + others, others)
    odds[winner] = top - second - np.log(rest)


@inner
def _bin_row(plan: Any, scores: Any, label: int, bins: Any, cells: Any) -> None:
    width = plan.bins
    for start in range(0, plan.classes, TILE):
        count = min(TILE, plan.classes - start)
        find_bins(plan, pointer(scores, start, scores), count, bins)
        for i in range(count):
            cells[(2 * (start + i) + (start + i == label)) * width + bins[i]] += 1


@batch_loop(room=room_for_odds)
def bin_rows(plan: Any, share: Share, given_room: Any) -> int:
    preds, target, groups, begin, end = share.preds, share.target, share.groups, share.begin, share.end
    out, bad, nan, classes = share.table, share.table[BAD], share.table[NAN], plan.classes
    shares, odds, room = split_room(plan, given_room)
    labels, predicted, members, bins = tile(i32), tile(i32), tile(i32), tile(i32)
    for start in tile_starts(begin, end, plan.tile):
        count = min(plan.tile, end - start)
        load_labels(target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), labels)
        if plan.groups:
            load_groups(plan, groups, start, count, members)
            spoil(labels, members, count)
        scores = load_scores(preds, plan.preds, start * classes, count * classes, room)
        argmax_rows(scores, following_scores(plan, preds, start, count, room), classes, labels, count, predicted)
        for i in range(count):
            row, winner, plausible = pointer(scores, i * classes, room), np.int64(predicted[i]), False
            if (labels[i] | winner) >= 0:
                winner, plausible = inspect_row(plan, row, labels[i], predicted[i], out)
            if is_left_out(labels[i], winner, out):
                continue
            out[COUNTED] += 1
            first = members[i] * plan.group_step if plan.groups else 0
            if plan.raw_table and plausible:
                _bin_row(plan, row, labels[i], bins, pointer(out, first + plan.raw_table, out))
            if plan.odds_table:
                log_odds(row, classes, winner, shares, odds)
                _bin_row(plan, odds, labels[i], bins, pointer(out, first + plan.odds_table, out))
    return int(left_out_since(bad, nan, out))
