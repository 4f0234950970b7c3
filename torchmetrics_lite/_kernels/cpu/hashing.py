"""The hash of `_evaluation/buckets.py` in one pass, where torch takes nine."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..addresses import address_of
from .cache import Kernel
from .memory import pointer

u64 = np.uint64


@Kernel
def _hash(address: int, offset: int, factor: int, buckets: int, out: np.ndarray) -> None:
    ids = pointer(address, 0, u64)
    for i in range(len(out)):
        mixed = (ids[i] + u64(offset)) * u64(factor)
        mixed = (mixed ^ (mixed >> u64(32))) * u64(factor)
        out[i] = (mixed >> u64(33)) * u64(np.uint32(buckets)) >> u64(31)


@functools.cache
def _compiled() -> Any:
    return _hash.entry_point(0, 0, 0, 0, np.empty(1, np.int16))


def buckets_of(ids: Tensor, offset: int, factor: int, buckets: int) -> Tensor:
    """The bucket, as int16, of each int64 in a contiguous vector. `offset` and `factor` must fit int64."""
    out = np.empty(ids.numel(), np.int16)
    _compiled()(address_of(ids, ids.nbytes), offset, factor, buckets, out)
    return torch.from_numpy(out)
