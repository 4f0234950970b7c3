"""Each token's loss, entropy and rank, from one pass over its logits. It adds to no state.

The operands are logits of (samples, tokens, vocabulary), and a target of (samples, tokens).
"""

from collections.abc import Hashable

from torch import Tensor

from ..dispatch import Family
from . import reference
from .options import Digest, TokenOptions


def _layout(logits: Tensor, target: Tensor) -> Hashable:
    return logits.device, logits.dtype, logits.shape, logits.stride(), target.dtype, target.stride()


KERNEL: Family[TokenOptions, Digest] = Family(__name__, reference.digest, _layout)
