"""Merges the moments of two sets of rows, as `reference.merged` does."""

from typing import Any

from ..numba_blocks.memory import inner
from .columns import (
    ABSOLUTE_ERROR,
    COUNT,
    JOINT_SPREAD,
    PREDS_MEAN,
    PREDS_SPREAD,
    SQUARED_ERROR,
    TARGET_MEAN,
    TARGET_SPREAD,
    WEIGHT,
)


@inner
def merge_into(ours: Any, theirs: Any) -> None:
    """`theirs` may be a pointer or a tuple."""
    if theirs[WEIGHT] == 0:
        return
    weight = ours[WEIGHT] + theirs[WEIGHT]
    their_share = theirs[WEIGHT] / weight
    if ours[WEIGHT] == 0:
        ours[PREDS_MEAN], ours[TARGET_MEAN] = theirs[PREDS_MEAN], theirs[TARGET_MEAN]
    preds_gap, target_gap = theirs[PREDS_MEAN] - ours[PREDS_MEAN], theirs[TARGET_MEAN] - ours[TARGET_MEAN]
    between = ours[WEIGHT] * their_share
    ours[COUNT], ours[WEIGHT] = ours[COUNT] + theirs[COUNT], weight
    ours[PREDS_MEAN] += their_share * preds_gap
    ours[TARGET_MEAN] += their_share * target_gap
    ours[PREDS_SPREAD] += theirs[PREDS_SPREAD] + between * preds_gap * preds_gap
    ours[TARGET_SPREAD] += theirs[TARGET_SPREAD] + between * target_gap * target_gap
    ours[JOINT_SPREAD] += theirs[JOINT_SPREAD] + between * preds_gap * target_gap
    ours[SQUARED_ERROR] += theirs[SQUARED_ERROR]
    ours[ABSOLUTE_ERROR] += theirs[ABSOLUTE_ERROR]
