"""Where each example's true labels rank. The operands are scores and a target of (examples, labels)."""

from collections.abc import Hashable

from torch import Tensor

from ..dispatch import Family
from ..spec import KernelSpec
from . import reference
from .options import Ranks


def _layout(scores: Tensor, target: Tensor) -> Hashable:
    return tuple((x.is_cpu, x.dtype, x.shape, x.stride()) for x in (scores, target))


KERNEL: Family[KernelSpec, Ranks] = Family(__name__, reference.ranks, _layout, tuned_for=("numba",))
