"""Tables of weighted batches. See `reference.weighted`.

Floats cannot be taken back, so a batch goes into scratch memory first: a table of its own, or a list of the cells that
it adds to if that is smaller. One more compiled call then adds it all.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..addresses import NotPlainError, address_of, span
from ..layout import layout_key, remember
from ..spec import COUNTS, MATRIX, TALLY, KernelSpec
from . import ELEMENTS_PER_THREAD, plain_copy, plan_batch, precision
from .memory import TILE
from .rows import LANES
from .threads import side_by_side
from .weighted_loops import commit, weigh_binned_rows, weigh_entries, weigh_rows

_NO_CELLS, _NO_SUMS = np.zeros(0, np.int64), np.zeros(0)


class _Launch(NamedTuple):
    weigh: Any
    commit: Any
    address: int  # of the plan
    length: int  # entries, or multiclass rows
    spans: tuple[int, ...]  # of the operands
    size: int  # of the table, with its tally
    listed: int  # the length of the list of cells, or 0 if the scratch is a table
    lanes: int  # copies of that table
    most_threads: int
    plan: np.ndarray  # keeps `address` alive


def _plan(spec: KernelSpec, operands: tuple[Any, ...]) -> _Launch | None:
    """None if an input has to be copied first."""
    if (record := plan_batch(spec, *operands)) is None:
        return None
    preds, target = operands[:2]
    size, additions = spec.size(preds, target), spec.additions(preds, target)
    listed = additions if spec.adds_to_few_cells(preds, target) else 0
    lanes = LANES if LANES * size <= min(4 * TILE, additions) else 1
    most_threads = preds.numel() // max(ELEMENTS_PER_THREAD, 0 if listed else 16 * size)
    kernel = (
        weigh_entries if not spec.multiclass else weigh_rows if spec.mode in (COUNTS, MATRIX) else weigh_binned_rows
    )
    like = precision(spec, preds, target)
    weigh = kernel.entry_point(0, (0, 0, 0, 0), 0, 0, _NO_CELLS, _NO_CELLS, _NO_SUMS, 0, like)
    add = commit.entry_point(np.zeros((1, TALLY), np.int64), _NO_CELLS, _NO_SUMS, 0, 0, 0, False)
    spans = tuple(0 if operand is None else span(operand) for operand in operands)
    return _Launch(weigh, add, record.ctypes.data, target.numel(), spans, size, listed, lanes, most_threads, record)


def _start_of(out: Tensor, dtype: torch.dtype, length: int) -> int:
    """Where an out starts that has room for `length` numbers in a row."""
    if out.dtype is not dtype or out.numel() < length or not out.is_contiguous():
        raise NotPlainError
    return address_of(out, 8 * length)


def _weigh(
    launch: _Launch, inputs: tuple[int, ...], tallies: np.ndarray, cells: np.ndarray, sums: np.ndarray, owners: object
) -> None:
    """Fills the scratch, with a thread for each of the tallies. Their shares do not depend on timing."""
    threads, lane_step = len(tallies), launch.size if launch.lanes > 1 else 0
    if threads == 1:
        launch.weigh(launch.address, inputs, 0, launch.length, tallies[0], cells, sums, lane_step, 0.0)
        return

    def weigh_share(share: int, _owners: object) -> None:
        """A task holds on to all the memory that it touches."""
        begin, end = launch.length * share // threads, launch.length * (share + 1) // threads
        if per_row := len(cells) // launch.length:
            part = slice(begin * per_row, end * per_row)
        else:
            part = slice(share * len(sums) // threads, (share + 1) * len(sums) // threads)
        launch.weigh(launch.address, inputs, begin, end, tallies[share], cells[part], sums[part], lane_step, 0.0)

    side_by_side([functools.partial(weigh_share, share, owners) for share in range(threads)])


def launcher(
    spec: KernelSpec, operands: tuple[Any, ...], outs: tuple[Tensor, ...], if_known: bool
) -> Callable[[bool], bool] | None:
    preds, target, groups, weight = operands
    key = "weighted", layout_key(preds, target, groups), weight.shape, weight.stride(), weight.dtype
    if (launch := spec.launches.get(key)) is None:
        if if_known or not preds.numel():
            return None
        if (launch := remember(spec, key, _plan(spec, operands))) is None:
            return launcher(spec, tuple(x if x is None else plain_copy(x) for x in operands), outs, False)
    inputs = tuple([0 if x is None else address_of(x, nbytes) for x, nbytes in zip(operands, launch.spans)])
    threads = 1 if launch.most_threads < 2 else min(launch.most_threads, torch.get_num_threads())
    tally_at, tallies = _start_of(outs[0], torch.int64, TALLY), np.zeros((threads, TALLY), np.int64)
    if len(outs) == 3:  # The lists are the result.
        for out, dtype in zip(outs[1:], (torch.int64, torch.float64)):
            _start_of(out, dtype, spec.additions(preds, target))
        cells, sums = outs[1].numpy(), outs[2].numpy()
        to_add = _NO_CELLS, _NO_SUMS, tally_at, 0, launch.size
    else:
        cells, sums = np.zeros(launch.listed, np.int64), np.zeros(launch.listed or threads * launch.lanes * launch.size)
        to_add = cells, sums, tally_at, _start_of(outs[1], torch.float64, launch.size), launch.size

    def run(only_if_clean: bool) -> bool:
        _weigh(launch, inputs, tallies, cells, sums, owners=(spec, operands, outs))
        added: bool = launch.commit(tallies, *to_add, only_if_clean)
        return added

    return run
