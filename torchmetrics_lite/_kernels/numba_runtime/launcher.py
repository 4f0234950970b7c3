"""Runs a family's loop over a batch: by address, in threads if it is large, and without touching the state until then.

A loop fills a `Scratch`, and one more compiled call, which Ctrl-C cannot divide, adds that to the state. Integer counts
on one thread skip this: they go straight to the table, and can be taken back.
"""

import functools
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ..addresses import address_of, span, table_address
from ..batch import SUMS, TABLE, WEIGHTED, Batch, Staged, State
from ..dispatch import AddressLaunch
from ..spec import BAD, NAN, KernelSpec
from .cache import Kernel
from .memory import KINDS, pointer
from .threads import side_by_side

ELEMENTS_PER_THREAD = 1 << 18
NO_INTEGERS, NO_FLOATS = np.zeros(0, np.int64), np.zeros(0)

Inputs: TypeAlias = tuple[int, int, int, int]  # where preds, target, groups and weight start, or 0 for what is absent
# What a share of a batch adds to TABLE and to SUMS. Then cells of WEIGHTED with their amounts, or no cells and one or
# more copies of that table. All are flat.
Scratch: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class Loop(NamedTuple):
    """A family's plan for one layout. Its functions take the inputs and a range of the `length` items."""

    length: int
    most_threads: int
    fill: Callable[[Inputs, int, int], Scratch]
    table_cells: int  # what it adds to of each state
    sums_cells: int = 0
    weighted_cells: int = 0
    # For integer counts: the compiled loop of (plan, preds, target, groups, table, begin, end, like), which returns the
    # bad and the NaN rows.
    count_in_place: Callable[..., tuple[int, int]] | None = None


def accepts(tensor: Tensor) -> bool:
    return tensor.is_cpu


def readable(tensor: Tensor) -> Tensor:
    """A copy in a dtype and with strides that every loop can read."""
    if tensor.dtype not in KINDS:
        tensor = tensor.float() if tensor.is_floating_point() else tensor.long()
    return tensor.contiguous()


def precision(spec: KernelSpec, preds: Tensor, target: Tensor) -> np.floating:
    """A number of the type that a kernel holds the scores in."""
    double = spec.has_scores(preds, target) and preds.dtype == torch.float64
    like: np.floating = np.float64(0) if double else np.float32(0)
    return like


def view_record(kind: int, sizes: Sequence[int], steps: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    """A VIEW record that walks the axes in `order`, with neighbours joined where their strides allow."""
    axes: list[tuple[int, int]] = []
    for size, step in ((sizes[axis], steps[axis]) for axis in order if sizes[axis] > 1):
        if axes and axes[-1][1] == size * step:
            size *= axes.pop()[0]
        axes.append((size, step))
    (_, outer_step), (middle, middle_step), (inner, inner_step) = [(1, 0)] * (3 - len(axes)) + axes
    return kind, middle, inner, outer_step, middle_step, inner_step


@Kernel
def _add_scratch(
    counts: np.ndarray,
    sums: np.ndarray,
    cells: np.ndarray,
    amounts: np.ndarray,
    table_at: int,
    sums_at: int,
    weighted_at: int,
    weighted_cells: int,
) -> None:
    table, totals = pointer(table_at, 0, np.int64), pointer(sums_at, 0, np.float64)
    weighted = pointer(weighted_at, 0, np.float64)
    for i in range(len(counts)):
        table[i] += counts[i]
    for i in range(len(sums)):
        totals[i] += sums[i]
    for i in range(len(cells)):
        weighted[cells[i]] += amounts[i]
    for first in range(0, 0 if len(cells) else len(amounts), max(weighted_cells, 1)):
        for cell in range(weighted_cells):
            weighted[cell] += amounts[first + cell]


def take_back(count: Callable[..., object], arguments: tuple[Any, ...], table: Tensor, batch: Batch) -> None:
    """Undoes `count(*arguments)` without a second table, which might not fit: it counts into the negated one.

    `batch` keeps the memory that `count` reads alive.
    """
    table.neg_()
    try:
        count(*arguments)
    finally:
        table.neg_()


class Launcher(AddressLaunch):
    def __init__(self, loop: Loop, batch: Batch, record: np.ndarray) -> None:
        """`record` is the plan that the loop reads by its address."""
        self._loop, self._record, self._address = loop, record, record.ctypes.data
        self._spans = [0 if x is None else span(x) for x in (batch.preds, batch.target, batch.groups, batch.weight)]
        if loop.count_in_place is None or loop.most_threads > 1:
            self._add = _add_scratch.entry_point(NO_INTEGERS, NO_FLOATS, NO_INTEGERS, NO_FLOATS, 0, 0, 0, 0)

    def __call__(self, spec: KernelSpec, batch: Batch, state: State) -> Staged:
        loop, (preds_span, target_span, groups_span, weight_span) = self._loop, self._spans
        preds, target = address_of(batch.preds, preds_span), address_of(batch.target, target_span)
        groups = 0 if batch.groups is None else address_of(batch.groups, groups_span)
        table = table_address(state[TABLE], loop.table_cells)
        threads = 1 if loop.most_threads < 2 else min(loop.most_threads, torch.get_num_threads())
        if threads == 1 and loop.count_in_place is not None:
            # The last argument is there for its type, the precision to count in, which the compiled loop has fixed.
            arguments = self._address, preds, target, groups, table, 0, loop.length, 0.0
            bad, nan = loop.count_in_place(*arguments)
            return bad, nan, None, (take_back, loop.count_in_place, arguments, state[TABLE], batch)
        inputs = preds, target, groups, 0 if batch.weight is None else address_of(batch.weight, weight_span)
        sums = loop.sums_cells and table_address(state[SUMS], loop.sums_cells, torch.float64)
        weighted = loop.weighted_cells and table_address(state[WEIGHTED], loop.weighted_cells, torch.float64)
        scratch = loop.fill(inputs, 0, loop.length) if threads == 1 else self._fill_in_threads(inputs, threads)
        commit = self._add, *scratch, table, sums, weighted, loop.weighted_cells
        return scratch[0].item(BAD), scratch[0].item(NAN), commit, None

    def _fill_in_threads(self, inputs: Inputs, threads: int) -> Scratch:
        """The shares, and the order in which they are added, do not depend on timing."""
        ends = [self._loop.length * share // threads for share in range(threads + 1)]
        shares = side_by_side([functools.partial(self._loop.fill, inputs, *share) for share in pairwise(ends)])
        counts, sums, cells, amounts = zip(*shares)
        return np.sum(counts, 0), np.sum(sums, 0), np.concatenate(cells), np.concatenate(amounts)
