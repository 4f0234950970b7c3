"""The digest in a compiled loop. A token's logits pass once, a tile at a time, into a running softmax.

It writes the three numbers to `share.sums`, in its own precision, and a byte for each token to `share.cells`.
"""

import math
from typing import Any

import numpy as np

from ..numba_blocks.elementary import exp_of_gap, larger, use_widest_vectors
from ..numba_blocks.entry import Share, batch_loop
from ..numba_blocks.memory import convert, inner, pointer, summing, tile
from ..numba_blocks.tiles import IGNORED, load_labels, load_scores
from ..numba_runtime.records import TILE

i32 = np.int32
_WIDEST_GAP = -1000.0  # Its exponential is 0, and unlike minus infinity it may be multiplied by that.


@inner
def _survey(logits: Any, count: int, own: Any, earlier: int) -> tuple[Any, int, int]:
    """A tile's largest logit, its NaNs, and how many come before the target. The first `earlier` win a tie."""
    use_widest_vectors()
    top, nans, better = logits[0], i32(0), i32(0)
    for i in range(count):
        top, nans = larger(top, logits[i]), i32(nans + (logits[i] != logits[i]))
        better = i32(better + (logits[i] > own))
    for i in range(min(earlier, count)):
        better = i32(better + (logits[i] == own))
    return top, int(nans), int(better)


@inner
def _gap(logit: Any, top: Any) -> Any:
    """Equal infinities have none."""
    gap = logit - top if logit < top else convert(0, top)
    return gap if gap > convert(_WIDEST_GAP, top) else convert(_WIDEST_GAP, top)


@summing
def _exponentials(logits: Any, count: int, top: Any) -> tuple[float, float]:
    """The sum of the exponentials of the gaps, and the same weighted by the gaps."""
    use_widest_vectors()
    total = weighted = convert(0, top)
    for i in range(count):
        gap = _gap(logits[i], top)
        share = exp_of_gap(gap)
        total, weighted = total + share, weighted + share * gap
    return np.float64(total), np.float64(weighted)


@inner
def _digest_token(plan: Any, address: int, token: int, label: int, room: Any) -> tuple[float, float, float]:
    vocabulary, start = plan.classes, token * plan.classes
    own = load_scores(address, plan.preds, start + label, np.int64(1), room)[0]
    top, total, weighted, rank = convert(-np.inf, own), 0.0, 0.0, 0
    for first in range(0, vocabulary, TILE):
        count = min(TILE, vocabulary - first)
        logits = load_scores(address, plan.preds, start + first, count, room)
        highest, nans, better = _survey(logits, count, own, label - first)
        if nans:
            return np.nan, np.nan, np.nan
        if plan.with_softmax and highest > top and first:
            shift = _gap(np.float64(top), np.float64(highest))
            total, weighted = total * exp_of_gap(shift), (weighted + shift * total) * exp_of_gap(shift)
        top, rank = max(top, highest), rank + better
        if plan.with_softmax:
            more, more_weighted = _exponentials(logits, count, top)
            total, weighted = total + more, weighted + more_weighted
    if top == -np.inf:
        return np.nan, np.nan, np.nan
    if not plan.with_softmax:
        return 0.0, 0.0, np.float64(rank)
    behind = np.float64(top) - np.float64(own) if own < top else 0.0
    return math.log(total) + behind, math.log(total) - weighted / total, np.float64(rank)


@batch_loop(room=lambda plan: TILE)
def digest_tokens(plan: Any, share: Share, room: Any) -> int:
    labels, numbers, is_kept = tile(i32), pointer(share.sums, 0, room), pointer(share.cells, 0, np.uint8)
    for first in range(share.begin, share.end, TILE):
        count = min(TILE, share.end - first)
        load_labels(share.target, plan.target, first, count, (plan.limit, plan.ignore, plan.has_ignore), labels)
        for token in range(first, first + count):
            label, loss, entropy, rank = np.int64(labels[token - first]), -np.inf, -np.inf, -np.inf
            if label >= 0:
                loss, entropy, rank = _digest_token(plan, share.preds, token, label, room)
            numbers[token], numbers[plan.rows + token], numbers[2 * plan.rows + token] = loss, entropy, rank
            is_kept[token] = label != IGNORED
    return 0
