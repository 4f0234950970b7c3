"""An averaged ratio of a table of counts, in Numba."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..addresses import table_address
from ..ratios import EVERY_CLASS, MICRO, PART, PER_CLASS, SIZE, WEIGHTED, WHOLE, ZERO_DIVISION, RatioPlan
from ..spec import COUNTED, TALLY
from .cache import Kernel
from .memory import inner, pointer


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
def _average(
    table_at: int, numbers_at: int, out_at: int, classes: int, multiclass: int, logits: int, average: int, ignored: int
) -> float:
    table, numbers = pointer(table_at, 0, np.int64), pointer(numbers_at, 0, np.float64)
    total = weights = 0.0
    for index in range(classes):
        counts = _outcomes(table, index, multiclass, logits)
        part, whole = _combined(numbers, PART, counts), _combined(numbers, WHOLE, counts)
        value = part / whole if whole else numbers[ZERO_DIVISION]
        if average == PER_CLASS:
            pointer(out_at, 0, np.float64)[index] = value
        elif average == MICRO:
            total, weights = total + part, weights + whole
        elif value == value and index != ignored:
            size = _combined(numbers, SIZE, counts)
            weight = size if average == WEIGHTED else 1.0 if size > 0 or average == EVERY_CLASS else 0.0
            total, weights = total + weight * value, weights + weight
    return total / weights if weights else numbers[ZERO_DIVISION]


def score(plan: RatioPlan, table: Tensor, logits: bool | Tensor) -> Tensor:
    if (known := plan.launches.get("numba")) is None:
        known = _average.entry_point(*[0] * 8), plan.numbers.ctypes.data, TALLY + plan.cells
        plan.launches["numba"] = known
    kernel, numbers, cells = known
    address, reading = table_address(table, cells), int(logits if isinstance(logits, bool) else logits.item() > 0)
    if plan.average != PER_CLASS:
        value = kernel(address, numbers, 0, plan.classes, plan.multiclass, reading, plan.average, plan.ignored_class)
        return torch.scalar_tensor(value, dtype=plan.dtype, device=table.device)
    values = np.empty(plan.shape)
    kernel(address, numbers, values.ctypes.data, plan.classes, plan.multiclass, reading, PER_CLASS, -1)
    return torch.from_numpy(values).to(plan.dtype)
