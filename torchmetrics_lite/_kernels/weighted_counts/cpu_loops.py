"""The loops that turn a share of a weighted batch into cells and amounts. They judge rows as the count kernels do.

Each writes only to scratch memory: a tally, and either a list of cells with their amounts or
one or LANES copies of the table. A row that is left out adds 0 to cell 0.
"""

from typing import Any

import numpy as np

from ..counts.cpu_entries import load_entries, screen_tile, threshold_bin
from ..counts.cpu_rows import (
    argmax_rows,
    following_scores,
    inspect_row,
    is_left_out,
    log_odds,
    predict_rows,
    room_for_odds,
    room_for_rows,
    split_room,
)
from ..modes import ANY_CLASS, MATRIX, THRESHOLD
from ..numba_blocks.entry import Share, batch_loop
from ..numba_blocks.memory import inner, pointer, tile, tile_starts
from ..numba_blocks.tiles import (
    BAD_LABEL,
    find_bins,
    load_groups,
    load_labels,
    load_offsets,
    load_scores,
    load_weights,
    spoil,
)
from ..numba_runtime.records import LANES, TILE
from ..tally import COUNTED, TALLY

i32 = np.int32


@inner
def _load_rows(plan: Any, share: Share, start: int, count: int, fresh: bool, rows: Any) -> None:
    """Fills in each row's label, which is negative if its weight or group is bad too, its first cell and its weight.

    Without `fresh`, the first cells are those of the tile before.
    """
    target, groups, weight = share.target, share.groups, share.weight
    labels, slots, weights = rows
    load_labels(target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), labels)
    load_weights(plan, weight, start, count, weights)
    for i in range(count):
        usable = (weights[i] >= 0) & (weights[i] < np.inf)
        labels[i] = min(labels[i], i32(ANY_CLASS) if usable else i32(BAD_LABEL))
    if fresh or plan.groups:
        load_offsets(plan.slot, start, count, slots)
    if plan.groups:
        members = tile(i32)
        load_groups(plan, groups, start, count, members)
        spoil(labels, members, count)
        for i in range(count):
            slots[i] += members[i] * plan.group_step


@inner
def _deposit(plan: Any, share: Share, listed: int, cells: Any, amounts: Any, count: int) -> int:
    """Adds amounts to cells, or lists them after the `listed` earlier ones. Returns how many there are now."""
    all_cells, sums, lane_step = share.cells, share.amounts, plan.lane_step
    if plan.lists:
        for i in range(count):
            all_cells[listed + i], sums[listed + i] = cells[i], amounts[i]
        return listed + count
    whole = count - count % LANES
    for first in range(0, whole, LANES):
        for lane in range(LANES):
            sums[lane * lane_step + cells[first + lane]] += amounts[first + lane]
    for i in range(whole, count):
        sums[cells[i]] += amounts[i]
    return listed + count


@batch_loop(room=lambda _: 0)
def weigh_entries(plan: Any, share: Share, like: Any) -> int:
    begin, end, out, listed = share.begin, share.end, share.table, np.int64(0)
    labels, slots, weights = rows = tile(i32), tile(np.int64), tile(np.float64)
    room, bins, cells = tile(like), tile(i32), tile(np.int64)
    cuts, logit_cuts = cut_room, logit_room = tile(like), tile(like)
    for start in tile_starts(begin, end, plan.tile):
        count, fresh = min(plan.tile, end - start), start == begin or not plan.periodic
        _load_rows(plan, share, start, count, fresh, rows)
        scores = load_entries(plan, share.preds, start, count, labels, bins, room)
        screen_tile(plan, scores, labels, count, out)
        if plan.mode == THRESHOLD:
            if start == begin or (fresh and not plan.one_cut):
                cuts = load_scores(plan.cuts, plan.cut, start, count, cut_room)
                logit_cuts = load_scores(plan.logit_cuts, plan.cut, start, count, logit_room)
            for i in range(count):
                bins[i] = threshold_bin(scores[i], cuts[i], logit_cuts[i])
        else:
            find_bins(plan, scores, count, bins)
        width, counted = i32(plan.bins), i32(0)
        for i in range(count):
            counts = labels[i] >= 0
            cell = slots[i] + i32(TALLY + bins[i] + (width if labels[i] == 1 else i32(0)))
            cells[i], weights[i] = cell if counts else 0, weights[i] if counts else 0.0
            counted = i32(counted + counts)
        out[COUNTED] += counted
        listed = _deposit(plan, share, listed, cells, weights, count)
    return 0


@batch_loop(room=room_for_rows)
def weigh_rows(plan: Any, share: Share, room: Any) -> int:
    begin, end, out, listed = share.begin, share.end, share.table, np.int64(0)
    labels, slots, weights = rows = tile(i32), tile(np.int64), tile(np.float64)
    predicted, cells, others = tile(i32), tile(np.int64), tile(np.int64)
    step, is_matrix = plan.class_step, plan.mode == MATRIX
    for start in tile_starts(begin, end, plan.tile):
        count = min(plan.tile, end - start)
        _load_rows(plan, share, start, count, start == begin or not plan.periodic, rows)
        predict_rows(plan, share.preds, start, count, room, labels, predicted, out)
        counted = i32(0)
        for i in range(count):
            label, guess, first = labels[i], predicted[i], TALLY + slots[i]
            counts = (label | guess) >= 0
            cells[i] = first + label * step + (guess if is_matrix else 2 * (guess != label)) if counts else 0
            others[i] = first + guess * step + 1 if counts else 0
            weights[i] = weights[i] if counts else 0.0
            counted = i32(counted + counts)
        out[COUNTED] += counted
        for i in range(count if counted < count else 0):
            is_left_out(labels[i], predicted[i], out)
        listed = _deposit(plan, share, listed, cells, weights, count)
        if not is_matrix:  # A miss is also a false positive of the predicted class.
            for i in range(count):
                weights[i] = weights[i] if labels[i] != predicted[i] else 0.0
            listed = _deposit(plan, share, listed, others, weights, count)
    return 0


@inner
def _bin_row(plan: Any, scores: Any, label: int, weight: float, first: int, share: Share, listed: int) -> int:
    bins, cells, amounts, width = tile(i32), tile(np.int64), tile(np.float64), plan.bins
    for start in range(0, plan.classes, TILE):
        count = min(TILE, plan.classes - start)
        find_bins(plan, pointer(scores, start, scores), count, bins)
        for i in range(count):
            cells[i], amounts[i] = first + (2 * (start + i) + (start + i == label)) * width + bins[i], weight
        listed = _deposit(plan, share, listed, cells, amounts, count)
    return listed


@batch_loop(room=room_for_odds)
def weigh_binned_rows(plan: Any, share: Share, given_room: Any) -> int:
    begin, end, out, listed = share.begin, share.end, share.table, np.int64(0)
    shares, odds, room = split_room(plan, given_room)
    labels, slots, weights = rows = tile(i32), tile(np.int64), tile(np.float64)
    preds, classes, predicted = share.preds, plan.classes, tile(i32)
    for start in tile_starts(begin, end, plan.tile):
        count = min(plan.tile, end - start)
        _load_rows(plan, share, start, count, start == begin or not plan.periodic, rows)
        scores = load_scores(preds, plan.preds, start * classes, count * classes, room)
        argmax_rows(scores, following_scores(plan, preds, start, count, room), classes, labels, count, predicted)
        for i in range(count):
            row, winner, plausible = pointer(scores, i * classes, room), np.int64(predicted[i]), False
            if (labels[i] | winner) >= 0:
                winner, plausible = inspect_row(plan, row, labels[i], predicted[i], out)
            if is_left_out(labels[i], winner, out):
                continue
            out[COUNTED] += 1
            if plan.raw_table and plausible:
                listed = _bin_row(plan, row, labels[i], weights[i], slots[i] + plan.raw_table, share, listed)
            if plan.odds_table:
                log_odds(row, classes, winner, shares, odds)
                listed = _bin_row(plan, odds, labels[i], weights[i], slots[i] + plan.odds_table, share, listed)
    return 0
