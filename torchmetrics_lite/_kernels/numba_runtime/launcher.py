"""Runs a family's loop over a batch: by address, in threads if it is large, and without touching the state until then.

Each thread fills scratch memory of its own, and one more call adds all of it to the state. On one thread, some loops
skip this: see `Writing`.
"""

import ctypes
import enum
import functools
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..addresses import address_of, span, table_address
from ..batch import ROWS, SUMS, TABLE, WEIGHTED, Batch, Staged, State
from ..dispatch import AddressLaunch
from ..spec import KernelSpec
from ..tally import BAD, NAN
from .library import load, usable_processor
from .records import NAN_BITS, NO_MEMORY, SUM
from .threads import side_by_side
from .views import start_of

ELEMENTS_PER_THREAD = 1 << 18
_GAP = 16  # cells between the scratch of two threads, so that they share no cache line

usable_processor()  # This backend is imported to learn whether it can run.


class Writing(enum.Enum):
    TO_SCRATCH = enum.auto()
    IN_PLACE = enum.auto()  # Integer counts go straight to the table, and can be taken back.
    AT_COMMIT = enum.auto()  # No row can get the batch refused, so the loop itself is the commit.


class Loop(NamedTuple):
    """A family's plan for one layout.

    A thread's scratch has what it adds to TABLE, then to SUMS, and then the amounts for WEIGHTED: either whole copies
    of that table, or a list that is followed by the cell of each amount. What it adds to ROWS comes last.
    """

    kernel: str
    record: np.ndarray  # the plan that the kernel reads
    length: int  # the items that threads divide
    most_threads: int
    table_cells: int
    sums_cells: int = 0
    weighted_cells: int = 0
    copies: int = 1  # of WEIGHTED
    listed_per_item: int = 0  # amounts, if they are a list
    rows_cells: int = 0
    names: tuple[str, ...] = (SUMS, WEIGHTED)  # of the states that take the sums and the amounts
    reduction: int = SUM  # of the sums
    writing: Writing = Writing.TO_SCRATCH


class _Scratch(NamedTuple):
    """Its layout, for some number of threads."""

    zeros: Any  # the ctypes array that holds it all
    shares: list[tuple[int, ...]]  # each thread's first and last item, and the byte offsets of its four parts
    sizes: tuple[int, ...]  # as `add_scratch` takes them


def _scratch_for(loop: Loop, threads: int) -> _Scratch:
    ends = [loop.length * share // threads for share in range(threads + 1)]
    listed = loop.listed_per_item * max(end - begin for begin, end in pairwise(ends))
    amounts = listed or loop.copies * loop.weighted_cells
    starts = 0, loop.table_cells, loop.table_cells + loop.sums_cells, loop.table_cells + loop.sums_cells + amounts
    cells = starts[-1] + listed + loop.rows_cells + _GAP
    shares = [(*items, *(8 * (i * cells + start) for start in starts)) for i, items in enumerate(pairwise(ends))]
    lengths = loop.table_cells, loop.sums_cells, amounts, loop.weighted_cells, loop.rows_cells
    sizes = threads, cells, *lengths, listed > 0, loop.reduction
    return _Scratch(ctypes.c_int64 * (threads * cells), shares, sizes)


def accepts(tensor: Tensor) -> bool:
    return tensor.is_cpu


def _unless_out_of_memory(result: int) -> int:
    if result == NO_MEMORY:
        raise MemoryError("There is no room for a row of scores.")
    return result


def _take_back(count: Callable[..., int], arguments: tuple[int, ...], table: Tensor, memory: object) -> None:
    """Undoes `count(*arguments)` without a second table, which might not fit: it counts into the negated one.

    `memory` keeps alive what `count` reads and writes.
    """
    table.neg_()
    try:
        _unless_out_of_memory(count(*arguments))
    finally:
        table.neg_()


def _commit(add: Callable[..., int], scratch: Any, *arguments: int) -> None:
    add(ctypes.addressof(scratch), *arguments)


def _run_late(run: Callable[..., int], arguments: tuple[int, ...], _kept_alive: Batch) -> None:
    _unless_out_of_memory(run(*arguments))


class Launcher(AddressLaunch):
    def __init__(self, loop: Loop, batch: Batch, precision: str) -> None:
        self._loop, self._plan = loop, start_of(loop.record)
        self._run, self._add = load(loop.kernel, precision), load("add_scratch")
        inputs = batch.preds, batch.target, batch.groups, batch.weight, batch.mask
        self._spans = [0 if x is None else span(x) for x in inputs]
        self._in_place = loop.writing is Writing.IN_PLACE and loop.length < 1 << (NAN_BITS - 1)
        self._scratch_for = functools.cache(functools.partial(_scratch_for, loop))

    def __call__(self, spec: KernelSpec, batch: Batch, state: State) -> Staged:
        loop, spans = self._loop, self._spans
        given: Any = batch  # Its spans say which tensors it has.
        inputs = (
            address_of(given.preds, spans[0]),
            spans[1] and address_of(given.target, spans[1]),
            spans[2] and address_of(given.groups, spans[2]),
            spans[3] and address_of(given.weight, spans[3]),
            spans[4] and address_of(given.mask, spans[4]),
        )
        table = table_address(state[TABLE], loop.table_cells)
        threads = 1 if loop.most_threads < 2 else min(loop.most_threads, torch.get_num_threads())
        if threads == 1 and self._in_place:
            arguments = self._plan, *inputs, 0, loop.length, table, 0, 0, 0
            bad = nan = 0
            if left_out := self._run(*arguments):
                bad, nan = divmod(_unless_out_of_memory(left_out), 1 << NAN_BITS)
            return bad, nan, None, (_take_back, self._run, arguments, state[TABLE], batch)
        sums = loop.sums_cells and table_address(state[loop.names[0]], loop.sums_cells, torch.float64)
        weighted = loop.weighted_cells and table_address(state[loop.names[1]], loop.weighted_cells, torch.float64)
        rows = loop.rows_cells and table_address(state[ROWS], loop.rows_cells)
        if loop.writing is Writing.AT_COMMIT:
            arguments = self._plan, *inputs, 0, loop.length, table, sums, weighted, rows
            return 0, 0, (_run_late, self._run, arguments, batch), None
        zeros, shares, sizes = self._scratch_for(threads)
        scratch = zeros()
        if threads == 1:
            bad, nan = self._fill(inputs, scratch, shares[0])
        else:  # The shares, and the order in which they are added, do not depend on timing.
            tasks = [functools.partial(self._fill, inputs, scratch, share) for share in shares]
            bad, nan = map(sum, zip(*side_by_side(tasks)))
        return bad, nan, (_commit, self._add, scratch, *sizes, table, sums, weighted, rows), None

    def _fill(self, inputs: tuple[int, ...], scratch: Any, share: tuple[int, ...]) -> tuple[int, int]:
        """Returns the share's bad and NaN rows."""
        (begin, end, table, sums, amounts, cells), start = share, ctypes.addressof(scratch)
        parts = start + table, start + sums, start + amounts, start + cells
        _unless_out_of_memory(self._run(self._plan, *inputs, begin, end, *parts))
        return scratch[table // 8 + BAD], scratch[table // 8 + NAN]
