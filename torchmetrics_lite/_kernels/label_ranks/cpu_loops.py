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
def _keep_best(scores: Any, marks: Any, count: int, ahead: Any, depth: int, kept: int, best: Any, hits: Any) -> int:
    """Lets a tile compete with the `kept` best labels so far. Returns how many there are now, or -1 for a NaN."""
    for start in range(0, count, _STRETCH):
        fetch(ahead, start + _AHEAD, np.int64(_STRETCH), scores)
        least = best[depth - 1]
        if kept == depth and start + _STRETCH <= count:
            highest, has_nan = peak(scores, start, _STRETCH)
            if highest <= least and not has_nan:
                continue
        for i in range(start, min(start + _STRETCH, count)):
            if (kept == depth and scores[i] <= least) or marks[i] < 0:
                continue
            if scores[i] != scores[i]:
                return -1
            kept = min(kept + 1, depth)
            place = kept - 1
            while place and best[place - 1] < scores[i]:
                best[place], hits[place] = best[place - 1], hits[place - 1]
                place -= 1
            best[place], hits[place] = scores[i], marks[i]
            least = best[depth - 1]
    return kept


@batch_loop(room=lambda plan: plan.top_k)
def find_best_labels(plan: Any, share: Share, best: Any) -> int:
    labels, depth, marks, room = plan.classes, plan.top_k, tile(i32), tile(best)
    best[depth - 1] = 0
    for example in range(share.begin, share.end):
        found, kept = pointer(share.sums, (2 + depth) * example, share.sums), np.int64(0)
        for start in range(example * labels, (example + 1) * labels, TILE):
            count = min(TILE, (example + 1) * labels - start)
            scores = _load_tile(plan, share, start, count, marks, room)
            positives, counted, bad = _screen(marks, count)
            ahead = locate(share.preds, plan.preds, start)
            kept = _keep_best(scores, marks, count, ahead, depth, kept, best, pointer(found, 2, found))
            if bad or kept < 0:
                return 0
            share.cells[example] += counted
            found[1] += positives
        found[0] = share.cells[example] > 0
    return 1
