"""For the loops over rows of numbers: a tile's masks, weights and groups, and the ways to reduce."""

from typing import Any

import numpy as np

from ..numba_runtime.records import HIGHEST, SUM
from .memory import inner, tile
from .tiles import BAD_LABEL, IGNORED, load_groups, load_mask, load_weights, spoil

i32 = np.int32


@inner
def load_rows(plan: Any, share: Any, start: int, count: int, statuses: Any, weights: Any, parts: Any) -> None:
    """A row's status is 0, IGNORED if it is masked, or else BAD_LABEL if its weight or its group is not usable."""
    if share.weight:
        load_weights(plan, share.weight, start, count, weights)
        for i in range(count):
            statuses[i] = i32(0) if (weights[i] >= 0) & (weights[i] < np.inf) else i32(BAD_LABEL)
    else:
        for i in range(count):
            statuses[i], weights[i] = 0, 1
    if share.groups:
        load_groups(plan, share.groups, start, count, parts)
        spoil(statuses, parts, count)
    if share.mask:
        is_kept = tile(i32)
        load_mask(plan, share.mask, start, count, is_kept)
        for i in range(count):
            statuses[i] = statuses[i] if is_kept[i] else i32(IGNORED)


@inner
def reduced(reduction: int, ours: float, theirs: float) -> float:
    """Their sum or their extreme. NaN wins."""
    if reduction == SUM:
        return ours + theirs
    is_beyond = theirs > ours if reduction == HIGHEST else theirs < ours
    return theirs if is_beyond | (theirs != theirs) else ours
