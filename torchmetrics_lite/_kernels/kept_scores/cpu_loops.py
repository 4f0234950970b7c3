"""Checks and copies a batch for an exact curve."""

from typing import Any

import numpy as np

from ..numba_blocks.entry import Kernel
from ..numba_blocks.memory import convert, inner, plan_at, pointer, tile
from ..numba_blocks.tiles import load_labels
from ..numba_runtime.records import TILE
from ..tally import ABOVE, COUNTED, FAR, HIGH, LOW, NEAR_HIGH, NEAR_LOW, OUTSIDE

i32 = np.int32


@inner
def _keep_labels(plan: Any, target: int, kept: Any) -> bool:
    """Returns whether all are counted."""
    labels, flaws = tile(i32), i32(0)
    for start in range(0, plan.rows, TILE):
        count = min(TILE, plan.rows - start)
        load_labels(target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), labels)
        for i in range(count):
            kept[start + i], flaws = labels[i], i32(flaws | labels[i])
    return bool(flaws >= 0)


@Kernel
def keep_scores(
    plan_address: int, preds_at: int, target: int, tally_at: int, scores_at: int, labels: int, like: float
) -> int:
    """Fills the copies, adds to the tally, and returns 1. At any unusual row it returns 0, with the tally as it was."""
    plan, preds, scores = plan_at(plan_address), pointer(preds_at, 0, like), pointer(scores_at, 0, like)
    rows, width = plan.rows, plan.classes
    low, high = convert(LOW, like), convert(HIGH, like)
    near_low, near_high = convert(NEAR_LOW, like), convert(NEAR_HIGH, like)
    unusual = outside = far = above = i32(0)
    for i in range(rows * width):
        scores[i] = score = preds[i]
        unusual = i32(unusual + (not abs(score) < convert(np.inf, like)))
        outside = i32(outside + ((score < low) | (score > high)))
        far = i32(far + ((score < near_low) | (score > near_high)))
    for row in range(rows if outside else 0):
        is_above = False
        for i in range(row * width, (row + 1) * width):
            is_above |= preds[i] > high
        above = i32(above + is_above)
    if unusual or (plan.strict and outside) or not _keep_labels(plan, target, pointer(labels, 0, np.int8)):
        return 0
    tally = pointer(tally_at, 0, np.int64)
    tally[COUNTED] += rows
    tally[OUTSIDE] += outside
    tally[FAR] += far
    tally[ABOVE] += above
    return 1
