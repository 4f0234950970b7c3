"""Launches the CPU's averaged ratio."""

import ctypes
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..addresses import table_address
from ..numba_runtime.library import load
from ..numba_runtime.views import start_of
from ..tally import TALLY
from .options import RatioOptions


def plan(ratio: RatioOptions, _table: Tensor, _logits: bool | Tensor) -> Callable[..., Tensor]:
    shape = ratio.classes, int(ratio.multiclass), ratio.average, ratio.ignored_class, int(ratio.checks_nans)
    loop, numbers = load("average_ratio"), ratio.numbers.ctypes.data
    cells, dtype = TALLY + ratio.cells, np.float64 if ratio.dtype == torch.float64 else np.float32

    def launch(ratio: RatioOptions, table: Tensor, logits: bool | Tensor) -> Tensor:
        stream, known = (0, logits) if type(logits) is bool else (table_address(logits, TALLY), False)
        if not ratio.shape:
            value = ctypes.c_double()
            loop(table_address(table, cells), stream, known, ctypes.addressof(value), numbers, *shape)
            return torch.from_numpy(np.array(value.value, dtype))
        values = np.empty(ratio.shape)
        loop(table_address(table, cells), stream, known, start_of(values), numbers, *shape)
        return torch.from_numpy(values.astype(dtype))

    return launch
