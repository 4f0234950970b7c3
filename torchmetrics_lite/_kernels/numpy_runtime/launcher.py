"""Runs a family's function over the pieces of a batch, and touches the state only in the commit."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ..batch import TABLE, Batch, Staged, State
from ..dispatch import AddressLaunch
from ..spec import BAD, NAN, TALLY, KernelSpec
from .arrays import DTYPES, cells_of
from .rows import Reader, Rows

Stage: TypeAlias = Callable[[Any, Iterator[Rows], State], Staged]
# Cells of a state, the indices of some of them or None for all, and what is added to those.
Addition: TypeAlias = tuple[np.ndarray, np.ndarray | None, Any]


def accepts(tensor: Tensor) -> bool:
    return tensor.is_cpu


def add_all(additions: Sequence[Addition]) -> None:
    for cells, indices, amounts in additions:
        if indices is None:
            cells += amounts
        else:
            np.add.at(cells, indices, amounts)


def staged(state: State, tally: np.ndarray, additions: Sequence[Addition]) -> Staged:
    of_tally = cells_of(state[TABLE], TALLY, torch.int64), None, tally
    return tally.item(BAD), tally.item(NAN), (add_all, [of_tally, *additions]), None


class Launcher(AddressLaunch):
    def __init__(self, stage: Stage, spec: KernelSpec, batch: Batch, by_sample: bool) -> None:
        self._stage, self._reader, self._by_sample = stage, Reader(spec, batch), by_sample

    def __call__(self, spec: KernelSpec, batch: Batch, state: State) -> Staged:
        with np.errstate(all="ignore"):
            return self._stage(spec, self._reader(spec, batch, self._by_sample), state)


def launch_of(stage: Stage, spec: KernelSpec, batch: Batch, by_sample: bool = False) -> Launcher | None:
    """None for a dtype that NumPy lacks."""
    tensors = batch.preds, batch.target, batch.groups, batch.weight
    is_readable = all(tensor is None or tensor.dtype in DTYPES for tensor in tensors)
    return Launcher(stage, spec, batch, by_sample) if is_readable else None
