"""The label that a masked row gets."""

import functools
from dataclasses import dataclass

from torch.compiler import is_dynamo_compiling

from ..options import Options

MASKED = -(2**30)  # for a metric without an `ignore_index`. Both float32 and int32 hold it exactly.


@dataclass(frozen=True, eq=False)
class Masking(Options):
    ignored: int


_kept_masking = functools.lru_cache(maxsize=16)(Masking)


def masking_for(ignored: int) -> Masking:
    return Masking(ignored) if is_dynamo_compiling() else _kept_masking(ignored)
