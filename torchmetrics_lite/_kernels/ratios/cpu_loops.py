"""An averaged ratio of a table of counts, in Numba."""

from typing import Any

import numpy as np

from ..numba_blocks.entry import Kernel
from ..numba_blocks.memory import inner, pointer
from ..tally import COUNTED, NAN, OUTSIDE, TALLY, too_many_nans
from .codes import EVERY_CLASS, MICRO, PART, PER_CLASS, SIZE, WEIGHTED, WEIGHTED_OR_ALIKE, WHOLE, ZERO_DIVISION

_too_many_nans = inner(too_many_nans)


@inner
def _outcomes(table: Any, index: int, multiclass: int, logits: int) -> tuple[int, int, int, int]:
    """One class's TP, FP, TN and FN."""
    if multiclass:
        cells = pointer(table, TALLY + 3 * index, table)
        return cells[0], cells[1], table[COUNTED] - cells[0] - cells[1] - cells[2], cells[2]
    # The cells go by target, then above the logit cut, then above the probability cut.
    cells = pointer(table, TALLY + 8 * index, table)
    above, below = (2, 1) if logits else (1, 2)
    return cells[4 + above] + cells[7], cells[above] + cells[3], cells[0] + cells[below], cells[4] + cells[4 + below]


@inner
def _combined(numbers: Any, first: int, counts: tuple[int, int, int, int]) -> float:
    tp, fp, tn, fn = counts
    total: float = numbers[first] * tp + numbers[first + 3] * fn + numbers[first + 1] * fp + numbers[first + 2] * tn
    return total


@Kernel
def average_ratio(
    table_at: int,
    stream_at: int,
    logits: int,
    out_at: int,
    numbers_at: int,
    classes: int,
    multiclass: int,
    average: int,
    ignored: int,
    checks_nans: int,
) -> int:
    """Writes the average, or each class's value, in float64."""
    out = pointer(out_at, 0, np.float64)
    if stream_at:
        logits = pointer(stream_at, 0, np.int64)[OUTSIDE] > 0
    table, numbers = pointer(table_at, 0, np.int64), pointer(numbers_at, 0, np.float64)
    lacks_rows = table[COUNTED] == 0 or (checks_nans != 0 and _too_many_nans(table[NAN], table[COUNTED]))
    total = weights = plain_total = known = 0.0
    for index in range(classes):
        counts = _outcomes(table, index, multiclass, logits)
        part, whole = _combined(numbers, PART, counts), _combined(numbers, WHOLE, counts)
        value = part / whole if whole else numbers[ZERO_DIVISION]
        if lacks_rows or counts == (0, 0, 0, 0):
            value = np.nan
        if average == PER_CLASS:
            out[index] = value
        elif average == MICRO:
            total, weights = total + part, weights + whole
        elif value == value and index != ignored:
            size = _combined(numbers, SIZE, counts)
            by_size = (average == WEIGHTED) | (average == WEIGHTED_OR_ALIKE)
            weight = size if by_size else 1.0 if size > 0 or average == EVERY_CLASS else 0.0
            total, weights = total + weight * value, weights + weight
            plain_total, known = plain_total + value, known + 1
    if average == WEIGHTED_OR_ALIKE and not weights:
        total, weights = plain_total, known
    if average != PER_CLASS:
        out[0] = np.nan if lacks_rows else total / weights if weights else numbers[ZERO_DIVISION]
    return 0
