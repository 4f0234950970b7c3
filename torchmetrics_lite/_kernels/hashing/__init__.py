"""The bucket of each id in an int64 vector."""

from collections.abc import Hashable

from torch import Tensor

from ..dispatch import Family
from . import reference
from .options import Hash


def _layout(ids: Tensor) -> Hashable:
    return ids.is_cpu, ids.is_contiguous()


KERNEL: Family[Hash, Tensor] = Family(__name__, reference.buckets_of, _layout, tuned_for=("numba",))
