"""The hash in one pass, where torch takes nine."""

import numpy as np

from ..numba_blocks.entry import Kernel
from ..numba_blocks.memory import pointer

u64 = np.uint64


@Kernel
def hash_ids(ids_at: int, count: int, offset: int, factor: int, buckets: int, out_at: int) -> int:
    ids, out = pointer(ids_at, 0, u64), pointer(out_at, 0, np.int16)
    for i in range(count):
        mixed = (ids[i] + u64(offset)) * u64(factor)
        mixed = (mixed ^ (mixed >> u64(32))) * u64(factor)
        out[i] = (mixed >> u64(33)) * u64(np.uint32(buckets)) >> u64(31)
    return 0
