"""The hash in one pass, where torch takes nine."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..addresses import address_of
from ..numba_runtime.cache import Kernel
from ..numba_runtime.memory import pointer
from .options import FACTOR, Hash

u64 = np.uint64


@Kernel
def _hash(address: int, offset: int, factor: int, buckets: int, out: np.ndarray) -> None:
    ids = pointer(address, 0, u64)
    for i in range(len(out)):
        mixed = (ids[i] + u64(offset)) * u64(factor)
        mixed = (mixed ^ (mixed >> u64(32))) * u64(factor)
        out[i] = (mixed >> u64(33)) * u64(np.uint32(buckets)) >> u64(31)


def plan(_: Hash, ids: Tensor) -> Callable[[Hash, Tensor], Tensor] | None:
    if not ids.is_contiguous():
        return None
    loop = _hash.entry_point(0, 0, 0, 0, np.empty(1, np.int16))

    def launch(options: Hash, ids: Tensor) -> Tensor:
        out = np.empty(ids.numel(), np.int16)
        loop(address_of(ids, 8 * len(out)), options.offset, FACTOR, options.buckets, out)
        return torch.from_numpy(out)

    return launch
