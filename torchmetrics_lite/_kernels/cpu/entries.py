"""Binary and multilabel kernels, in which every score stands alone."""

from typing import Any

import numpy as np

from ..spec import ANY_CLASS, BAD, COUNTED, FAR, HIGH, LOW, NAN, NEAR_HIGH, NEAR_LOW, OUTSIDE, REFUSED, TALLY, THRESHOLD
from .cache import Kernel
from .memory import TILE, convert, inner, plan_at, pointer, tile
from .tiles import BAD_LABEL, IGNORED, find_bins, load_labels, load_offsets, load_scores, segment

# Sums are narrowed to int32 at every step: Numba would widen them, and halve the width of each vector.
i32 = np.int32
SHORTEST_RUN = 48  # entries that are worth a call of `_count_run`


@inner
def screen_tile(plan: Any, scores: Any, labels: Any, count: int, out: Any) -> bool:
    """Tallies a tile, and leaves a negative label on each entry that must not be counted. False if none is refused."""
    low, high = convert(LOW, scores), convert(HIGH, scores)
    near_low, near_high = convert(NEAR_LOW, scores), convert(NEAR_HIGH, scores)
    flaws = outside = far = i32(0)
    for i in range(count):
        score, live = scores[i], labels[i] >= 0
        flaws = i32(flaws + ((labels[i] == BAD_LABEL) | (score != score)))
        outside = i32(outside + (live & ((score < low) | (score > high))))
        far = i32(far + (live & ((score < near_low) | (score > near_high))))
    if not plan.strict:
        out[OUTSIDE] += outside
        out[FAR] += far
    if flaws or (plan.strict and outside):
        strict, bad, nan = plan.strict != 0, i32(0), i32(0)
        for i in range(count):
            score, label = scores[i], labels[i]
            is_nan = (label >= 0) & (score != score)
            is_bad = (label == BAD_LABEL) | (strict & (label >= 0) & ((score < low) | (score > high)))
            bad, nan = i32(bad + is_bad), i32(nan + is_nan)
            labels[i] = i32(BAD_LABEL) if is_nan | is_bad else label
        out[BAD] += bad
        out[NAN] += nan
        return True
    return False


@inner
def _count_run(scores: Any, labels: Any, count: int, cut: float, logit_cut: float, cells: Any, step: int) -> int:
    """Counts entries that share their cuts and their cells, which lie `step` apart, without a scattered add."""
    rows = above = logit_above = i32(0)
    for i in range(count):
        one = i32(i32(labels[i] == 0) + (i32(labels[i] == 1) << 16))  # Negatives and positives share each sum.
        rows = i32(rows + one)
        above = i32(above + (one if scores[i] > cut else i32(0)))
        logit_above = i32(logit_above + (one if scores[i] > logit_cut else i32(0)))
    _add_nested(cells, step, rows & 0xFFFF, above & 0xFFFF, logit_above & 0xFFFF)
    _add_nested(pointer(cells, 4 * step, cells), step, rows >> 16, above >> 16, logit_above >> 16)
    return int((rows & 0xFFFF) + (rows >> 16))


@inner
def _add_nested(cells: Any, step: int, rows: int, above: int, logit_above: int) -> None:
    both = min(above, logit_above)  # The scores above the higher cut are among those above the lower.
    cells[0] += rows - above - logit_above + both
    cells[step] += above - both
    cells[2 * step] += logit_above - both
    cells[3 * step] += both


@inner
def threshold_bin(score: float, cut: float, logit_cut: float) -> Any:
    return i32(i32(score > cut) + 2 * i32(score > logit_cut))


@inner
def _cell(score: float, label: int, cut: float, logit_cut: float) -> Any:
    return i32(threshold_bin(score, cut, logit_cut) + 4 * i32(label == 1))


@inner
def _one_in_byte(cell: int, label: int) -> Any:
    """A word whose bytes are the eight cells, with this entry counted."""
    return np.uint64(label >= 0) << np.uint64(8 * cell)


@inner
def _pack(scores: Any, labels: Any, count: int, cuts: Any, logit_cuts: Any, packed: Any) -> None:
    """Where every lap has the same labels in the same places: counts each place's eight cells in a word's bytes."""
    for i in range(count):
        packed[i] += _one_in_byte(_cell(scores[i], labels[i], cuts[i], logit_cuts[i]), labels[i])


@inner
def _unpack(plan: Any, packed: Any, begin: int, cells: Any) -> int:
    counted, slots = np.int64(0), tile(np.int64)
    for first in range(0, len(packed), TILE):
        count = min(TILE, len(packed) - first)
        load_offsets(plan.slot, begin + first, count, slots)
        for i in range(count):
            for cell in range(8):
                rows = (np.int64(packed[first + i]) >> 8 * cell) & 255
                cells[slots[i] + cell] += rows
                counted += rows
            packed[first + i] = 0
    return int(counted)


@inner
def _count_examples(plan: Any, entries: Any, start: int, count: int, refusals: bool, planes: Any) -> None:
    scores, labels, cuts, logit_cuts = entries
    done, step = 0, plan.example.inner_step
    while done < count:
        example, length = segment(plan.example, start + done, count - done)
        if step or refusals:
            for i in range(done, done + length):
                cell = REFUSED if labels[i] == BAD_LABEL else _cell(scores[i], labels[i], cuts[i], logit_cuts[i])
                planes[cell * plan.examples + example + (i - done) * step] += labels[i] != IGNORED
        elif plan.one_cut and length >= SHORTEST_RUN:  # Here and below, the entries are of one example.
            run, marks = pointer(scores, done, scores), pointer(labels, done, labels)
            _count_run(run, marks, length, cuts[0], logit_cuts[0], pointer(planes, example, planes), plan.examples)
        else:  # They add up in a word, as far as a byte can count.
            length, word = length if length < 256 else 128, np.uint64(0)
            for i in range(done, done + length):
                word += _one_in_byte(_cell(scores[i], labels[i], cuts[i], logit_cuts[i]), labels[i])
            for cell in range(8):
                planes[cell * plan.examples + example] += (np.int64(word) >> 8 * cell) & 255
        done += length


@inner
def spoil(labels: Any, others: Any, count: int) -> None:
    """Marks a row as bad if its predicted label or its group is."""
    for i in range(count):
        labels[i] = min(labels[i], i32(BAD_LABEL) if others[i] < 0 else i32(ANY_CLASS))


@inner
def load_entries(plan: Any, preds: int, start: int, count: int, labels: Any, spare: Any, room: Any) -> Any:
    """As `load_scores`, but predicted labels become scores of 0 and 1."""
    if plan.scored:
        return load_scores(preds, plan.preds, start, count, room)
    load_labels(preds, plan.preds, start, count, (plan.limit, plan.ignore, np.int64(0)), spare)
    spoil(labels, spare, count)
    for i in range(count):
        room[i] = spare[i] > 0
    return room


@Kernel
def count_entries(
    plan_address: int, preds: int, target: int, groups: int, table: int, begin: int, end: int, like: float
) -> tuple[int, int]:
    plan, out = plan_at(plan_address), pointer(table, 0, np.int64)
    room, labels, bins, slots = tile(like), tile(i32), tile(i32), tile(np.int64)
    cuts, logit_cuts = cut_room, logit_room = tile(like), tile(like)
    packed, place, laps = np.zeros(plan.lap, np.uint64), 0, 0
    bad, nan, counted, start = out[BAD], out[NAN], 0, begin
    while start < end:
        count = min(plan.tile, end - start)
        if plan.run:
            count = min(count, plan.run - start % plan.run)
        elif plan.lap:
            count = min(count, plan.lap - place)
        load_labels(target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), labels)
        scores = load_entries(plan, preds, start, count, labels, bins, room)
        fresh = start == begin or not plan.periodic
        if fresh and not (plan.run or plan.lap):
            load_offsets(plan.slot, start, count, slots)
        if plan.groups:
            load_labels(groups, plan.group, start, count, (plan.groups, plan.ignore, np.int64(0)), bins)
            spoil(labels, bins, count)
            for i in range(count):
                slots[i] = bins[i] * plan.table_size
        refusals = screen_tile(plan, scores, labels, count, out)
        if plan.mode == THRESHOLD and (start == begin if plan.one_cut else fresh):
            needed = 1 if plan.run and not plan.examples else plan.tile if plan.one_cut else count
            cuts = load_scores(plan.cuts, plan.cut, start, needed, cut_room)
            logit_cuts = load_scores(plan.logit_cuts, plan.cut, start, needed, logit_room)
        if plan.examples:
            planes = pointer(out, TALLY + plan.table_size, out)
            _count_examples(plan, (scores, labels, cuts, logit_cuts), start, count, refusals, planes)
        if plan.run:
            cells = pointer(out, TALLY + segment(plan.slot, start, count)[0], out)
            counted += _count_run(scores, labels, count, cuts[0], logit_cuts[0], cells, np.int64(1))
        elif plan.lap:
            _pack(scores, labels, count, cuts, logit_cuts, packed[place:])
            place, laps = (place + count) % plan.lap, laps + (place + count == plan.lap)
            if laps == 255 or start + count == end:
                counted, laps = counted + _unpack(plan, packed, begin, pointer(out, TALLY, out)), 0
        else:
            if plan.mode == THRESHOLD:
                for i in range(count):
                    bins[i] = threshold_bin(scores[i], cuts[i], logit_cuts[i])
            else:
                find_bins(plan, scores, count, bins)
            counted += _scatter(slots, labels, bins, plan.bins, count, pointer(out, TALLY, out))
        start += count
    out[COUNTED] += counted
    return out[BAD] - bad, out[NAN] - nan


@inner
def _scatter(slots: Any, labels: Any, bins: Any, width: int, count: int, cells: Any) -> int:
    counted = 0
    for i in range(count):
        live = labels[i] >= 0
        # No branch: ignored entries come in no order that a processor could predict.
        cells[(slots[i] + labels[i] * width + bins[i]) * live] += live
        counted += live
    return counted
