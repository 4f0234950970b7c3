"""Binary and multilabel kernels, in which every score stands alone."""

from typing import Any

import numpy as np

from ..modes import THRESHOLD
from ..numba_blocks.entry import Share, batch_loop
from ..numba_blocks.evidence import is_above, is_below, is_far, is_outside
from ..numba_blocks.memory import convert, inner, kind_of, pointer, tile
from ..numba_blocks.tiles import (
    BAD_LABEL,
    IGNORED,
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
from ..numba_runtime.records import INT64, NAN_BITS, SHORTEST_RUN, TILE
from ..tally import ABOVE, BAD, COUNTED, FAR, NAN, OUTSIDE, TALLY

# Sums are narrowed to int32 at every step: Numba would widen them, and halve the width of each vector.
i32 = np.int32
_CHUNK, _AHEAD = 128, 512  # entries between two rounds of prefetching, and how far on those look
_SCATTERED_CHUNK = 32  # the same while adding to cells, which takes longer


@inner
def left_out_since(bad: int, nan: int, out: Any) -> int:
    """What a loop that counts in place returns, from the bad and NaN rows that the tally had before."""
    return int((out[BAD] - bad) << NAN_BITS | (out[NAN] - nan))


@inner
def screen_tile(plan: Any, scores: Any, labels: Any, count: int, out: Any) -> bool:
    """Tallies a tile, and leaves a negative label on each entry that must not be counted. False if none is refused."""
    flaws = outside = far = over = i32(0)
    for i in range(count):
        score, live = scores[i], labels[i] >= 0
        flaws = i32(flaws + ((labels[i] == BAD_LABEL) | (score != score)))
        outside = i32(outside + (live & is_outside(score)))
        far = i32(far + (live & is_far(score)))
        over = i32(over + (live & is_above(score)))
    if not plan.strict:
        out[OUTSIDE] += outside
        out[FAR] += far
        out[ABOVE] += over
    if flaws or (plan.strict and outside):
        strict, bad, nan = plan.strict != 0, i32(0), i32(0)
        for i in range(count):
            score, label = scores[i], labels[i]
            is_nan = (label >= 0) & (score != score)
            is_bad = (label == BAD_LABEL) | (strict & (label >= 0) & is_outside(score))
            bad, nan = i32(bad + is_bad), i32(nan + is_nan)
            labels[i] = i32(BAD_LABEL) if is_nan | is_bad else label
        out[BAD] += bad
        out[NAN] += nan
        return True
    return False


@inner
def _sum_run(scores: Any, labels: Any, count: int, cut: float, logit_cut: float) -> tuple[bool, Any]:
    """Whether entries that share their cuts are free of NaN and of bad labels, and their sums if they are.

    The labels are a tile of them, or an int64 target as it is. The first three sums have all entries in their low half
    and the positive ones in their high half. The fourth has OUTSIDE and ABOVE there.
    """
    rows = above = logit_above = outside = far = flaws = i32(0)
    unchecked, label_bits = kind_of(labels) == INT64, convert(0, labels)
    for i in range(count):
        score, label = scores[i], i32(labels[i])
        one = i32(1 + (label << 16)) if unchecked | (label >= 0) else i32(0)
        if unchecked:
            label_bits = convert(label_bits | labels[i], labels)
        flaws = i32(flaws + ((score != score) | ((not unchecked) & (label == BAD_LABEL))))
        rows = i32(rows + one)
        above = i32(above + (one if score > cut else i32(0)))
        logit_above = i32(logit_above + (one if score > logit_cut else i32(0)))
        evidence = i32(0x10001) if is_above(score) else i32(is_below(score))
        outside = i32(outside + (evidence if unchecked | (label >= 0) else i32(0)))
        far = i32(far + ((unchecked | (label >= 0)) & is_far(score)))
    return (flaws == 0) & (label_bits >> 1 == 0), (rows, above, logit_above, outside, far)


@inner
def _sum_as_it_is(scores: Any, target: Any, count: int, cuts: Any, places: Any) -> tuple[bool, Any]:
    """As `_sum_run` for an int64 target. Memory is the limit, so both inputs are fetched ahead, a little at a time."""
    clean = True
    rows = above = logit_above = outside = far = i32(0)
    for first in range(0, count, _CHUNK):
        fetch(places[0], first + _AHEAD, np.int64(_CHUNK), scores)
        fetch(places[1], first + _AHEAD, np.int64(_CHUNK), np.float64(0))
        chunk = pointer(scores, first, scores), pointer(target, first, target), min(_CHUNK, count - first)
        fine, sums = _sum_run(*chunk, cuts[0], cuts[1])
        clean, rows, above = clean & fine, i32(rows + sums[0]), i32(above + sums[1])
        logit_above, outside, far = i32(logit_above + sums[2]), i32(outside + sums[3]), i32(far + sums[4])
    return clean, (rows, above, logit_above, outside, far)


@inner
def _add_nested(cells: Any, rows: int, above: int, logit_above: int) -> None:
    both = min(above, logit_above)  # The scores above the higher cut are among those above the lower.
    cells[0] += rows - above - logit_above + both
    cells[1] += above - both
    cells[2] += logit_above - both
    cells[3] += both


@inner
def _refuse_run(plan: Any, target: int, begin: int, end: int, labels: Any, out: Any) -> None:
    """For entries of an unknown group."""
    for start in range(begin, end, TILE):
        count = min(TILE, end - start)
        load_labels(target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), labels)
        for i in range(count):
            out[BAD] += labels[i] != IGNORED


@inner
def _count_runs(plan: Any, preds: int, target: int, groups: int, out: Any, begin: int, end: int, like: float) -> None:
    """For entries that share their cuts and their cells in long runs, and so need no scattered add."""
    room, labels, spare = tile(like), tile(i32), tile(i32)
    cuts, logit_cuts = pointer(plan.cuts, 0, like), pointer(plan.logit_cuts, 0, like)
    as_it_is = plan.scored != 0 and plan.target.kind == INT64 and plan.target.inner_step == 1
    start, run_end = begin, begin
    while start < end:
        if start == run_end:
            run_end = min(end, start + plan.run - start % plan.run)
            label, slot = segment(plan.cut, start, 1)[0], segment(plan.slot, start, 1)[0]
            if plan.groups:
                load_groups(plan, groups, start, np.int64(1), spare)
                slot += spare[0] * plan.group_step
                if spare[0] < 0:
                    _refuse_run(plan, target, start, run_end, labels, out)
                    start = run_end
                    continue
        count = min(TILE if as_it_is else plan.tile, run_end - start)
        if as_it_is:
            offset, length = segment(plan.target, start, count)
            as_it_is = length >= min(count, SHORTEST_RUN) and not (plan.has_ignore and 0 <= plan.ignore <= 1)
        if as_it_is:
            count, scores = length, load_scores(preds, plan.preds, start, length, room)
            places = locate(preds, plan.preds, start), locate(target, plan.target, start)
            given = pointer(target, offset, np.int64)
            clean, sums = _sum_as_it_is(scores, given, count, (cuts[label], logit_cuts[label]), places)
            as_it_is = clean  # Where one entry is ignored or refused, more will follow.
        if not as_it_is:
            load_labels(target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), labels)
            scores = load_entries(plan, preds, start, count, labels, spare, room)
            clean, sums = _sum_run(scores, labels, count, cuts[label], logit_cuts[label])
        if clean and not (plan.strict and sums[3]):
            out[OUTSIDE] += sums[3] & 0xFFFF
            out[ABOVE] += sums[3] >> 16
            out[FAR] += sums[4]
        else:
            load_labels(target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), labels)
            scores = load_entries(plan, preds, start, count, labels, spare, room)
            screen_tile(plan, scores, labels, count, out)
            sums = _sum_run(scores, labels, count, cuts[label], logit_cuts[label])[1]
        _add_run(sums[0], sums[1], sums[2], pointer(out, TALLY + slot, out))
        out[COUNTED] += sums[0] & 0xFFFF
        start += count


@inner
def _add_run(rows: int, above: int, logit_above: int, cells: Any) -> None:
    positives = rows >> 16, above >> 16, logit_above >> 16
    entries = rows & 0xFFFF, above & 0xFFFF, logit_above & 0xFFFF
    _add_nested(cells, entries[0] - positives[0], entries[1] - positives[1], entries[2] - positives[2])
    _add_nested(pointer(cells, 4, cells), *positives)


@inner
def threshold_bin(score: float, cut: float, logit_cut: float) -> Any:
    return i32(i32(score > cut) + 2 * i32(score > logit_cut))


@inner
def cell_of(score: float, label: int, cut: float, logit_cut: float) -> Any:
    return i32(threshold_bin(score, cut, logit_cut) + 4 * i32(label == 1))


@inner
def one_in_byte(cell: int, label: int) -> Any:
    """A word whose bytes are the eight cells, with this entry counted."""
    return np.uint64(label >= 0) << np.uint64(8 * cell)


@inner
def _pack(scores: Any, labels: Any, count: int, cuts: Any, logit_cuts: Any, packed: Any) -> None:
    """Periodic multilabel layout: packs each position's eight counters into one uint64."""
    for i in range(count):
        packed[i] += one_in_byte(cell_of(scores[i], labels[i], cuts[i], logit_cuts[i]), labels[i])


@inner
def _unpack(plan: Any, packed: Any, begin: int, cells: Any) -> int:
    counted, slots = np.int64(0), tile(np.int64)
    for first in range(0, plan.packed_entries, TILE):
        count = min(TILE, plan.packed_entries - first)
        load_offsets(plan.slot, begin + first, count, slots)
        for i in range(count):
            for cell in range(8):
                rows = (np.int64(packed[first + i]) >> 8 * cell) & 255
                cells[slots[i] + cell] += rows
                counted += rows
            packed[first + i] = 0
    return int(counted)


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


@batch_loop(room=lambda plan: plan.packed_entries)
def count_entries(plan: Any, share: Share, given_room: Any) -> int:
    preds, target, groups, begin, end = share.preds, share.target, share.groups, share.begin, share.end
    out, like = share.table, convert(0, given_room)
    bad, nan = out[BAD], out[NAN]
    if plan.run:
        _count_runs(plan, preds, target, groups, out, begin, end, like)
        return int(left_out_since(bad, nan, out))
    room, labels, bins, members, slots = tile(like), tile(i32), tile(i32), tile(i32), tile(np.int64)
    cuts, logit_cuts = cut_room, logit_room = tile(like), tile(like)
    packed, place, packed_rounds = pointer(given_room, 0, np.uint64), 0, 0
    for i in range(plan.packed_entries):
        packed[i] = 0
    counted, start, first_screened = out[COUNTED], begin, begin
    clean_binary = plan.mode == THRESHOLD and plan.classes == 1
    while start < end:
        count = min(plan.tile, end - start)
        if plan.packed_entries:
            count = min(count, plan.packed_entries - place)
        load_labels(target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), labels)
        scores = load_entries(plan, preds, start, count, labels, bins, room)
        fresh = start == begin or not plan.periodic
        if fresh and not plan.packed_entries:
            load_offsets(plan.slot, start, count, slots)
        if plan.groups:
            load_groups(plan, groups, start, count, members)
            # Where one entry is ignored or refused, more will follow.
            if clean_binary := clean_binary and _find_clean_cells(plan, scores, labels, members, count, bins, out):
                _add_ones(plan, (preds, target, groups), start + count, bins, count, out, like)
                counted, start = counted + count, start + count
                first_screened = start
                continue
            spoil(labels, members, count)
        screen_tile(plan, scores, labels, count, out)
        if plan.mode == THRESHOLD and (start == first_screened if plan.one_cut else fresh):
            needed = plan.tile if plan.one_cut else count
            cuts = load_scores(plan.cuts, plan.cut, start, needed, cut_room)
            logit_cuts = load_scores(plan.logit_cuts, plan.cut, start, needed, logit_room)
        if plan.packed_entries:
            _pack(scores, labels, count, cuts, logit_cuts, pointer(packed, place, packed))
            place, packed_rounds = (
                (place + count) % plan.packed_entries,
                packed_rounds + (place + count == plan.packed_entries),
            )
            if packed_rounds == 255 or start + count == end:
                counted, packed_rounds = counted + _unpack(plan, packed, begin, pointer(out, TALLY, out)), 0
        else:
            if plan.mode == THRESHOLD:
                for i in range(count):
                    bins[i] = threshold_bin(scores[i], cuts[i], logit_cuts[i])
            else:
                find_bins(plan, scores, count, bins)
            if plan.groups:
                counted += _find_group_cells(plan, slots, labels, members, count, bins)
                _add_ones(plan, (preds, target, groups), start + count, bins, count, out, like)
            else:
                counted += _scatter(slots, labels, bins, plan.bins, count, pointer(out, TALLY, out))
        start += count
    out[COUNTED] = counted
    return int(left_out_since(bad, nan, out))


@inner
def _find_clean_cells(plan: Any, scores: Any, labels: Any, members: Any, count: int, cells: Any, out: Any) -> bool:
    """Screens binary entries and finds their cells, in one pass. Unless all count, it tallies nothing and says so."""
    cut, logit_cut = pointer(plan.cuts, 0, scores)[0], pointer(plan.logit_cuts, 0, scores)[0]
    flaws = outside = far = over = i32(0)
    for i in range(count):
        score, label, member = scores[i], labels[i], members[i]
        flaws = i32(flaws + (((label | member) < 0) | (score != score)))
        outside = i32(outside + is_outside(score))
        far = i32(far + is_far(score))
        over = i32(over + is_above(score))
        cells[i] = i32(TALLY + 8 * member + 4 * label + threshold_bin(score, cut, logit_cut))
    if flaws or (plan.strict and outside):
        return False
    out[OUTSIDE] += outside
    out[FAR] += far
    out[ABOVE] += over
    return True


@inner
def _find_group_cells(plan: Any, slots: Any, labels: Any, members: Any, count: int, bins: Any) -> int:
    """Turns each bin into its cell, and returns how many entries count.

    The others get the cell COUNTED, so the caller must set that afterwards.
    """
    width, step, counted = i32(plan.bins), i32(plan.group_step), i32(0)
    for i in range(count):
        live, cell = labels[i] >= 0, i32(TALLY + slots[i] + members[i] * step + bins[i])
        bins[i] = i32(cell + (width if labels[i] == 1 else i32(0))) if live else i32(COUNTED)
        counted = i32(counted + live)
    return int(counted)


@inner
def _add_ones(plan: Any, inputs: Any, following: int, cells: Any, count: int, out: Any, like: float) -> None:
    """Adds 1 to each cell. That leaves the memory idle, so it fetches the entries from `following` on."""
    scores, labels = locate(inputs[0], plan.preds, following), locate(inputs[1], plan.target, following)
    members = locate(inputs[2], plan.group, following // plan.group_repeat)
    whole = count - count % _SCATTERED_CHUNK
    for first in range(0, whole, _SCATTERED_CHUNK):
        fetch(scores, first, np.int64(_SCATTERED_CHUNK), like)
        fetch(labels, first, np.int64(_SCATTERED_CHUNK), np.float64(0))
        if plan.group_repeat == 1:
            fetch(members, first, np.int64(_SCATTERED_CHUNK), np.float64(0))
        for i in range(_SCATTERED_CHUNK):
            out[cells[first + i]] += 1
    for i in range(whole, count):
        out[cells[i]] += 1


@inner
def _scatter(slots: Any, labels: Any, bins: Any, width: int, count: int, cells: Any) -> int:
    counted = 0
    for i in range(count):
        live = labels[i] >= 0
        # No branch: ignored entries come in no order that a processor could predict.
        cells[(slots[i] + labels[i] * width + bins[i]) * live] += live
        counted += live
    return counted
