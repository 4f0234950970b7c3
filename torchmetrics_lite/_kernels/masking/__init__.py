"""A copy of a target in which the masked rows are ignored ones. The operands are the target, and a mask of its shape.

So every kernel that knows `ignore_index` takes a mask, and no score is copied.
"""

from collections.abc import Hashable

from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ..dispatch import Family
from . import reference
from .options import Masking


def _layout(target: Tensor, mask: Tensor) -> Hashable:
    is_tuned = target.is_cpu and not is_dynamo_compiling()
    return (target.dtype, target.shape, target.stride(), mask.stride()) if is_tuned else None


KERNEL: Family[Masking, Tensor] = Family(__name__, reference.masked_target, _layout, tuned_for=("numba",))
