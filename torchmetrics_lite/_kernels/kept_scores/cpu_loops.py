"""Checks and copies a batch for an exact curve."""

from typing import Any

import numpy as np

from ..numba_blocks.entry import Kernel
from ..numba_blocks.evidence import is_above, is_far, is_outside
from ..numba_blocks.memory import convert, inner, plan_at, pointer, tile
from ..numba_blocks.tiles import BAD_LABEL, load_groups, load_labels, spoil
from ..numba_runtime.records import TILE
from ..tally import ABOVE, COUNTED, FAR, OUTSIDE, TALLY

i32 = np.int32


@inner
def _survey(scores: Any, count: int) -> tuple[int, int, int, int]:
    """How many scores are not finite, are outside each range, and are above that of probabilities."""
    unusual = outside = far = above = i32(0)
    for i in range(count):
        score = scores[i]
        unusual, above = i32(unusual + (not abs(score) < convert(np.inf, score))), i32(above + is_above(score))
        outside, far = i32(outside + is_outside(score)), i32(far + is_far(score))
    return int(unusual), int(outside), int(far), int(above)


@inner
def _survey_tile(scores: Any, labels: Any, count: int, width: int, room: Any) -> tuple[int, int, int, int]:
    """As `_survey`, for the rows that count. The last number is of rows."""
    if width == 1:
        for i in range(count):
            room[i] = scores[i] if labels[i] >= 0 else convert(0, room)
        return _survey(room, count)  # type: ignore[no-any-return]
    unusual = outside = far = above = 0
    for row in range(count):
        if labels[row] >= 0:
            found = _survey(pointer(scores, row * width, scores), width)
            unusual, outside, far, above = (
                unusual + found[0],
                outside + found[1],
                far + found[2],
                above + (found[3] > 0),
            )
    return unusual, outside, far, above


@inner
def _keep_parts(plan: Any, members: Any, labels: Any, start: int, count: int, parts: int, rows: Any) -> None:
    """One for each example of `plan.run` rows, and 0 where it is not known."""
    for i in range(count):
        rows[max(members[i], i32(0))] += labels[i] >= 0
    for example in range(-(-start // plan.run), -(-(start + count) // plan.run)):
        part = max(members[example * plan.run - start], i32(0))
        if plan.part_bytes == 1:
            pointer(parts, 0, np.uint8)[example] = part
        else:
            pointer(parts, 0, i32)[example] = part


@Kernel
def keep_scores(
    plan_address: int,
    preds: int,
    target: int,
    groups: int,
    scratch: int,
    scores: int,
    labels: int,
    parts: int,
    like: float,
) -> int:
    """Fills the copies, and in the scratch the tally and each part's rows. At a bad or unusual row it returns 0."""
    plan, tally, kept_labels = plan_at(plan_address), pointer(scratch, 0, np.int64), pointer(labels, 0, np.int8)
    width, marks, members, room = plan.classes, tile(i32), tile(i32), tile(like)
    for start in range(0, plan.rows, TILE):
        count = min(TILE, plan.rows - start)
        given, kept = pointer(preds, start * width, like), pointer(scores, start * width, like)
        load_labels(target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), marks)
        if groups:
            load_groups(plan, groups, start, count, members)
            spoil(marks, members, count)
            _keep_parts(plan, members, marks, start, count, parts, pointer(tally, TALLY, tally))
        counted = bad = i32(0)
        for i in range(count):
            kept_labels[start + i] = max(marks[i], i32(-1))
            counted, bad = i32(counted + (marks[i] >= 0)), i32(bad + (marks[i] == BAD_LABEL))
        for i in range(count * width):
            kept[i] = given[i]
        unusual, outside, far, above = _survey_tile(given, marks, count, width, room)
        if bad or unusual or (plan.strict and outside):
            return 0
        tally[COUNTED] += counted
        tally[OUTSIDE] += outside
        tally[FAR] += far
        tally[ABOVE] += above
    return 1
