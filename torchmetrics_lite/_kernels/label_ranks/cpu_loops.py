"""The ranks in compiled loops. Nothing is sorted: a true label's rank is a count, and the best labels a short list.

Each loop writes every example's counted entries to `share.cells`, and `Ranks.found` to `share.sums`. It returns 1, or
gives up and returns 0, as it does at any bad or NaN entry.
"""

from typing import Any

import numpy as np

from ..numba_blocks.entry import Share, batch_loop
from ..numba_blocks.memory import inner, peak, pointer, tile
from ..numba_blocks.tiles import BAD_LABEL, fetch, load_labels, load_scores, locate
from ..numba_runtime.records import TILE

i32 = np.int32
_MOST_POSITIVES = 400  # of an example, beyond which a sort is quicker than a count for each
_AHEAD = 512  # scores
_STRETCH = 32  # scores, which are passed over together if none is among the best so far


@inner
def _load_tile(plan: Any, share: Share, start: int, count: int, marks: Any, room: Any) -> Any:
    load_labels(share.target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), marks)
    return load_scores(share.preds, plan.preds, start, count, room)


@inner
def _count_from(scores: Any, length: int, least: Any) -> int:
    count = i32(0)
    for i in range(length):
        count = i32(count + (scores[i] >= least))
    return int(count)


@batch_loop(room=lambda plan: 2 * plan.classes + 2)
def measure_ranks(plan: Any, share: Share, true: Any) -> int:
    labels, marks, room = plan.classes, tile(i32), tile(true)
    false = pointer(true, labels + 1, true)
    for example in range(share.begin, share.end):
        positives = negatives = flaws = 0
        for first in range(0, labels, TILE):
            count = min(TILE, labels - first)
            scores = _load_tile(plan, share, example * labels + first, count, marks, room)
            for i in range(count):
                true[positives] = false[negatives] = scores[i]
                positives, negatives = positives + (marks[i] == 1), negatives + (marks[i] == 0)
            for i in range(count):
                flaws += (marks[i] == BAD_LABEL) | ((marks[i] >= 0) & (scores[i] != scores[i]))
        if flaws or positives > _MOST_POSITIVES:
            return 0
        coverage, precision, wrong = 0, 0.0, 0
        for i in range(positives):
            hits, misses = _count_from(true, positives, true[i]), _count_from(false, negatives, true[i])
            coverage = max(coverage, hits + misses)
            precision += hits / (hits + misses)
            wrong += misses
        share.cells[example] = positives + negatives
        if positives + negatives:
            found = pointer(share.sums, 4 * example, share.sums)
            found[0], found[1] = 1, coverage
            found[2] = precision / positives if positives else 1
            found[3] = wrong / max(positives * negatives, 1)
    return 1


@inner
def _screen(marks: Any, count: int) -> tuple[int, int, int]:
    """A tile's true labels, its counted ones and its bad ones."""
    positives = counted = bad = i32(0)
    for i in range(count):
        positives, counted = i32(positives + (marks[i] == 1)), i32(counted + (marks[i] >= 0))
        bad = i32(bad + (marks[i] == BAD_LABEL))
    return int(positives), int(counted), int(bad)


@inner
def _keep_best(scores: Any, marks: Any, count: int, ahead: Any, depth: int, best: Any, hits: Any, spare: Any) -> bool:
    """Lets a tile compete with the best labels so far. False for a NaN.

    `spare` counts the other labels that tie with the last of the best, the true ones among them, and the places taken.
    """
    for start in range(0, count, _STRETCH):
        fetch(ahead, start + _AHEAD, np.int64(_STRETCH), scores)
        least = best[depth - 1]
        if start + _STRETCH <= count:
            highest, has_nan = peak(scores, start, _STRETCH)
            if (highest < least or highest == -np.inf) and not has_nan:
                continue
        for i in range(start, min(start + _STRETCH, count)):
            if scores[i] < least or marks[i] < 0:
                continue
            if scores[i] != scores[i]:
                return False
            if scores[i] == least:
                spare[0], spare[1] = spare[0] + 1, spare[1] + marks[i]
                continue
            place, pushed_out = min(spare[2], depth - 1), int(hits[depth - 1])
            spare[2] = place + 1
            while place and best[place - 1] < scores[i]:
                best[place], hits[place] = best[place - 1], hits[place - 1]
                place -= 1
            best[place], hits[place] = scores[i], marks[i]
            still_ties, least = (best[depth - 1] == least) & (least > -np.inf), best[depth - 1]
            spare[0], spare[1] = (spare[0] + 1) * still_ties, (spare[1] + pushed_out) * still_ties
    return True


@inner
def _share_places(depth: int, best: Any, hits: Any, spare: Any) -> None:
    ties = spare[0] + (best[depth - 1] == -np.inf)
    for place in range(depth - 1):
        ties += best[place] == best[place + 1]
    start = 0
    while ties and start < depth:
        end, labels, true = start, 0.0, 0.0
        while end < depth and best[end] == best[start]:
            end, labels, true = end + 1, labels + 1, true + hits[end]
        if end == depth:
            labels, true = labels + spare[0], true + spare[1]
        for place in range(start, end):
            hits[place] = true / labels if best[start] > -np.inf else 0.0
        start = end


@batch_loop(room=lambda plan: plan.top_k)
def find_best_labels(plan: Any, share: Share, best: Any) -> int:
    labels, depth, marks, room, spare = plan.classes, plan.top_k, tile(i32), tile(best), tile(np.int64)
    for example in range(share.begin, share.end):
        found = pointer(share.sums, (2 + depth) * example, share.sums)
        hits, spare[0], spare[1], spare[2] = pointer(found, 2, found), 0, 0, 0
        for place in range(depth):
            best[place] = -np.inf
        for start in range(example * labels, (example + 1) * labels, TILE):
            count = min(TILE, (example + 1) * labels - start)
            scores = _load_tile(plan, share, start, count, marks, room)
            positives, counted, bad = _screen(marks, count)
            ahead = locate(share.preds, plan.preds, start)
            if bad or not _keep_best(scores, marks, count, ahead, depth, best, hits, spare):
                return 0
            share.cells[example] += counted
            found[1] += positives
        _share_places(depth, best, hits, spare)
        found[0] = share.cells[example] > 0
    return 1
