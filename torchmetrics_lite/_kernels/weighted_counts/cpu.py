"""Plans the Numba loops for weighted counts."""

from collections.abc import Callable

import numpy as np

from ..batch import Batch, Staged, State
from ..counts.cpu import plan_batch
from ..counts.cpu_rows import LANES
from ..dispatch import on_copies
from ..numba_runtime.launcher import (
    ELEMENTS_PER_THREAD,
    NO_FLOATS,
    NO_INTEGERS,
    Inputs,
    Launcher,
    Loop,
    Scratch,
    precision,
    readable,
)
from ..numba_runtime.memory import TILE
from ..spec import COUNTS, MATRIX, TALLY, KernelSpec
from . import KERNEL
from .cpu_loops import weigh_binned_rows, weigh_entries, weigh_rows


def plan(spec: KernelSpec, batch: Batch, _: State) -> Callable[..., Staged]:
    """The scratch is a list of the cells that the batch adds to, or copies of the table if those are smaller."""
    if (record := plan_batch(spec, batch)) is None:
        return on_copies(KERNEL, readable)
    preds, target = batch.preds, batch.target
    kernel = (
        weigh_entries if not spec.multiclass else weigh_rows if spec.mode in (COUNTS, MATRIX) else weigh_binned_rows
    )
    like = precision(spec, preds, target)
    weigh = kernel.entry_point(0, (0, 0, 0, 0), 0, 0, NO_INTEGERS, NO_INTEGERS, NO_FLOATS, 0, like)
    address, size, additions = record.ctypes.data, spec.size(preds, target), spec.additions(preds, target)
    listed_per_item = additions // target.numel() if spec.adds_to_few_cells(preds, target) else 0
    lanes = LANES if LANES * size <= min(4 * TILE, additions) else 1

    def fill(inputs: Inputs, begin: int, end: int) -> Scratch:
        listed = (end - begin) * listed_per_item
        tally, cells = np.zeros(TALLY, np.int64), np.zeros(listed, np.int64) if listed else NO_INTEGERS
        amounts = np.zeros(listed or lanes * size)
        weigh(address, inputs, begin, end, tally, cells, amounts, size if lanes > 1 else 0, 0.0)
        return tally, NO_FLOATS, cells, amounts

    most_threads = min(target.numel(), preds.numel() // max(ELEMENTS_PER_THREAD, 0 if listed_per_item else 16 * size))
    return Launcher(Loop(target.numel(), most_threads, fill, TALLY, weighted_cells=size), batch, record)
