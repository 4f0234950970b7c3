"""Launches the CPU's hash."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..addresses import address_of
from ..numba_runtime.library import load
from ..numba_runtime.views import start_of
from .options import FACTOR, Hash


def plan(_: Hash, ids: Tensor) -> Callable[[Hash, Tensor], Tensor] | None:
    if not ids.is_contiguous():
        return None
    loop = load("hash_ids")

    def launch(options: Hash, ids: Tensor) -> Tensor:
        out = np.empty(ids.numel(), np.int16)
        loop(address_of(ids, 8 * len(out)), len(out), options.offset, FACTOR, options.buckets, start_of(out))
        return torch.from_numpy(out)

    return launch
