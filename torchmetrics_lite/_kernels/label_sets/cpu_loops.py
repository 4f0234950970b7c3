"""The Numba loops that sum over whole examples.

Multilabel examples go in blocks. Each entry becomes a word with a 1 in the byte of its cell. Summed over an example,
the words give its counts; summed over a label, that label's.
"""

from typing import Any

import numpy as np

from ..counts.cpu_entries import cell_of, load_entries, one_in_byte, screen_tile
from ..counts.cpu_rows import is_left_out, predict_rows, room_for_rows
from ..numba_blocks.entry import Share, batch_loop
from ..numba_blocks.memory import inline, inner, pointer, summing, tile, tile_starts
from ..numba_blocks.tiles import BAD_LABEL, IGNORED, load_labels, load_numbers, load_scores
from ..numba_runtime.records import BLOCK, TILE
from ..tally import COUNTED, TALLY
from .columns import EXACT, EXAMPLES, FIRST_DEFINED, FIRST_RATIO, LABELS, ROWS, WEIGHTED

i32, f64 = np.int32, np.float64


@inner
def _load_shares(plan: Any, weight: int, first: int, count: int, shares: Any) -> bool:
    """What examples count for, with -1 for a weight that is unusable. Returns whether there is such a one."""
    if weight:
        load_numbers(weight, plan.weight, first, count, shares)
    unusable = False
    for i in range(count):
        share = shares[i] if weight else 1.0
        shares[i] = share if (share >= 0) & (share < np.inf) else -1.0
        unusable |= shares[i] < 0
    return unusable


@inner
def _refuse(labels: Any, begin: int, end: int) -> None:
    for i in range(begin, end):
        labels[i] = i32(IGNORED) if labels[i] == IGNORED else i32(BAD_LABEL)


@inner
def _add_matches(rows: float, exact: float, weighted: bool, sums: Any) -> None:
    sums[ROWS] += rows
    sums[EXACT] += exact
    sums[WEIGHTED] += rows * weighted


# Multilabel


@inline
def _add_rows_of(width: int, words: Any, examples: int, totals: Any) -> None:
    for example in range(examples):
        total = np.uint64(0)
        for i in range(width):
            total += words[example * width + i]
        totals[example] += total


@inner
def _add_to_examples(words: Any, examples: int, width: int, totals: Any) -> None:
    """`words` is (examples, width), here and below. Rows shorter than a vector are quick only at a constant width."""
    if width == 1:
        _add_rows_of(1, words, examples, totals)
    elif width == 2:
        _add_rows_of(2, words, examples, totals)
    elif width == 3:
        _add_rows_of(3, words, examples, totals)
    elif width == 4:
        _add_rows_of(4, words, examples, totals)
    else:
        _add_rows_of(width, words, examples, totals)


@inner
def _add_to_labels(words: Any, examples: int, width: int, totals: Any) -> None:
    if width == 1:
        _add_to_examples(words, np.int64(1), examples, totals)
        return
    for example in range(examples):
        for i in range(width):
            totals[i] += words[example * width + i]


@inner
def _weigh_labels(entries: Any, examples: int, width: int, shares: Any, cells: Any) -> None:
    scores, labels, cuts, logit_cuts = entries
    for example in range(examples):
        for label in range(width):
            i = example * width + label
            cell = cell_of(scores[i], labels[i], cuts[i], logit_cuts[i])
            cells[8 * label + cell] += shares[example] if labels[i] >= 0 else 0.0


@inner
def _byte(word: Any, cell: int) -> Any:
    return i32((word >> np.uint64(8 * cell)) & np.uint64(255))


@inner
def _unpack_examples(totals: Any, count: int, cells: Any) -> None:
    """`cells` is (8, BLOCK)."""
    for cell in range(8):
        for i in range(count):
            cells[cell * BLOCK + i] += _byte(totals[i], cell)
    for i in range(count):
        totals[i] = 0


@inner
def _unpack_labels(totals: Any, count: int, cells: Any) -> None:
    """`cells` is (count, 8)."""
    for label in range(count):
        for cell in range(8):
            cells[8 * label + cell] += _byte(totals[label], cell)
        totals[label] = 0


@summing
def _ratio_sums(shares: Any, outcomes: Any, count: int, a: float, b: float) -> tuple[float, float]:
    """The weighted sum of tp / (tp + a * fn + b * fp), and the weight of the examples for which that is defined."""
    tp, fp, fn = outcomes
    total = defined = 0.0
    for i in range(count):
        whole = tp[i] + a * fn[i] + b * fp[i]
        total += shares[i] * (tp[i] / whole if tp[i] > 0 else 0.0)
        defined += shares[i] if whole > 0 else 0.0
    return total, defined


@summing
def _add_reading(plan: Any, cells: Any, reading: int, shares: Any, count: int, weighted: bool, sums: Any) -> None:
    """Adds a block of examples, with their scores read as probabilities (0) or as logits (1)."""
    tp, fp, fn = outcomes = tile(i32), tile(i32), tile(i32)
    # Of a target's four cells, the first is below both cuts and the last above both.
    above, below = (1 + reading) * BLOCK, (2 - reading) * BLOCK
    negatives, positives = cells, pointer(cells, 4 * BLOCK, cells)
    rows = exact = labels = 0.0
    for i in range(count):
        tp[i], fn[i] = positives[above + i] + positives[3 * BLOCK + i], positives[i] + positives[below + i]
        fp[i], tn = negatives[above + i] + negatives[3 * BLOCK + i], i32(negatives[i] + negatives[below + i])
        share = shares[i] if (tp[i] | fp[i] | fn[i] | tn) != 0 else 0.0
        rows += share
        exact += share if (fp[i] | fn[i]) == 0 else 0.0
        labels += shares[i] * i32(tp[i] + fn[i])
    _add_matches(rows, exact, weighted, sums)
    if plan.ratios:
        sums[EXAMPLES] += rows
        sums[LABELS] += labels
    for ratio in range(plan.ratios):
        total, defined = _ratio_sums(shares, outcomes, count, plan.factors[ratio, 0], plan.factors[ratio, 1])
        sums[FIRST_RATIO + ratio] += total
        sums[FIRST_DEFINED + ratio] += defined


@inner
def _count_block(plan: Any, share: Share, first: int, count: int, rooms: Any) -> None:
    """Fills `cells` with the counts of each of a block's examples, and `shares` with what each counts for.

    The block is read in pieces of some examples by some labels. `plan.planes` takes one label of all examples at once.
    """
    preds, target, weight, out = share.preds, share.target, share.weight, share.table
    room, cut_rooms, cells, shares, label_totals = rooms
    labels, spare, words, totals, refused = tile(i32), tile(i32), tile(np.uint64), tile(np.uint64), tile(i32)
    classes, (cuts, logit_cuts) = plan.classes, cut_rooms
    any_unusable = _load_shares(plan, weight, first, count, shares)
    for i in range(count):
        totals[i], refused[i] = 0, 0
    for i in range(8 * BLOCK):
        cells[i] = 0
    widest = 1 if plan.planes else min(classes, BLOCK)
    for row in tile_starts(0, count, plan.tile):
        examples = min(plan.tile, count - row)
        for label in tile_starts(0, classes, widest):
            width = min(widest, classes - label)
            start = label * plan.rows + first + row if plan.planes else (first + row) * classes + label
            entries = examples * width
            load_labels(target, plan.target, start, entries, (plan.limit, plan.ignore, plan.has_ignore), labels)
            scores = load_entries(plan, preds, start, entries, labels, spare, room)
            for i in range(examples if any_unusable else 0):
                if shares[row + i] < 0:
                    _refuse(labels, i * width, (i + 1) * width)
            if screen_tile(plan, scores, labels, entries, out):
                for i in range(entries):
                    if labels[i] == BAD_LABEL:
                        refused[row + i // width] = 1
            if not plan.periodic:
                cuts = load_scores(plan.cuts, plan.cut, start, entries, cut_rooms[0])
                logit_cuts = load_scores(plan.logit_cuts, plan.cut, start, entries, cut_rooms[1])
            counted = i32(0)
            for i in range(entries):
                words[i] = one_in_byte(cell_of(scores[i], labels[i], cuts[i], logit_cuts[i]), labels[i])
                counted = i32(counted + (labels[i] >= 0))
            out[COUNTED] += counted
            _add_to_examples(words, examples, width, pointer(totals, row, totals))
            if (label + width) % BLOCK == 0 or label + width == classes:
                _unpack_examples(pointer(totals, row, totals), examples, pointer(cells, row, cells))
            if plan.class_step and weight:
                by_label = pointer(share.amounts, TALLY + 8 * label, f64)
                _weigh_labels((scores, labels, cuts, logit_cuts), examples, width, pointer(shares, row, f64), by_label)
            elif plan.class_step:
                _add_to_labels(words, examples, width, pointer(label_totals, label, label_totals))
    for i in range(count):
        shares[i] = 0.0 if (refused[i] != 0) | (shares[i] < 0) else shares[i]
    if plan.class_step and not weight:
        _unpack_labels(label_totals, classes, pointer(out, TALLY, out))


@batch_loop(room=lambda plan: plan.classes)
def sum_label_sets(plan: Any, share: Share, given_room: Any) -> int:
    """Adds a share of the examples, of which `plan.run` in a row share their sums."""
    begin, end, label_totals = share.begin, share.end, pointer(given_room, 0, np.uint64)
    for i in range(plan.classes if plan.class_step else 0):
        label_totals[i] = 0
    cells, shares, cut_rooms = tile(i32), tile(f64), (tile(given_room), tile(given_room))
    if plan.periodic:  # Every piece has the same cuts in the same places.
        for address, room in ((plan.cuts, cut_rooms[0]), (plan.logit_cuts, cut_rooms[1])):
            entries = min(plan.tile, end - begin) * (1 if plan.planes else min(plan.classes, BLOCK))
            cuts = load_scores(address, plan.cut, np.int64(0), entries, room)
            for i in range(entries):
                room[i] = cuts[i]
    rooms = tile(given_room), cut_rooms, cells, shares, label_totals
    while begin < end:
        sample, position = divmod(begin, plan.run)
        count = min(BLOCK, end - begin, plan.run - position)
        _count_block(plan, share, begin, count, rooms)
        for reading in range(2):
            at = pointer(share.sums, (2 * sample + reading) * plan.sums_width, f64)
            _add_reading(plan, cells, reading, shares, count, share.weight != 0, at)
        begin += count
    return 0


# Multiclass


@inner
def _judge_rows(labels: Any, predicted: Any, begin: int, end: int, out: Any) -> tuple[bool, bool, bool]:
    """Whether any of the rows is counted, whether any is wrong, and whether any is refused."""
    wrong = refused = counted = i32(0)
    for i in range(begin, end):
        counts = (labels[i] | predicted[i]) >= 0
        counted = i32(counted + counts)
        wrong = i32(wrong + (counts & (labels[i] != predicted[i])))
        refused = i32(refused + ((not counts) & (labels[i] != IGNORED)))
    out[COUNTED] += counted
    for i in range(begin, end if refused else begin):
        is_left_out(labels[i], predicted[i], out)
    return counted > 0, wrong > 0, refused > 0


@inner
def _match_block(plan: Any, share: Share, first: int, count: int, room: Any, shares: Any, wrong: Any) -> None:
    """Says of a block of samples which are wrong, and what each counts for."""
    preds, target, weight, out = share.preds, share.target, share.weight, share.table
    labels, predicted, refused, judged = tile(i32), tile(i32), tile(i32), tile(i32)
    length, end = plan.weight_repeat, (first + count) * plan.weight_repeat
    any_unusable = _load_shares(plan, weight, first, count, shares)
    for i in range(count):
        judged[i], wrong[i], refused[i] = 0, 0, 0
    for start in tile_starts(first * length, end, plan.tile):
        rows = min(plan.tile, end - start)
        load_labels(target, plan.target, start, rows, (plan.limit, plan.ignore, plan.has_ignore), labels)
        samples = range(start // length, (start + rows - 1) // length + 1)
        for sample in samples:
            if any_unusable and shares[sample - first] < 0:
                _refuse(labels, max(sample * length - start, 0), min((sample + 1) * length - start, rows))
        predict_rows(plan, preds, start, rows, room, labels, predicted, out)
        for sample in samples:
            own_rows = max(sample * length - start, 0), min((sample + 1) * length - start, rows)
            any_counted, any_wrong, any_refused = _judge_rows(labels, predicted, *own_rows, out)
            judged[sample - first] |= any_counted
            wrong[sample - first] |= any_wrong
            refused[sample - first] |= any_refused
    for i in range(count):
        shares[i] = 0.0 if (judged[i] == 0) | (refused[i] != 0) | (shares[i] < 0) else shares[i]


@batch_loop(room=room_for_rows)
def match_samples(plan: Any, share: Share, room: Any) -> int:
    """Adds a share of the samples, each of `plan.weight_repeat` rows."""
    begin, end = share.begin, share.end
    shares, wrong = tile(f64), tile(i32)
    for first in range(begin, end, TILE):
        count = min(TILE, end - first)
        _match_block(plan, share, first, count, room, shares, wrong)
        for i in range(count):
            sample = first + i if plan.samplewise else 0
            for reading in range(2):
                at = pointer(share.sums, (2 * sample + reading) * plan.sums_width, f64)
                _add_matches(shares[i], 0.0 if wrong[i] else shares[i], share.weight != 0, at)
    return 0
