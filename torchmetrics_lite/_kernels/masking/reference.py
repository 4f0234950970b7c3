"""The masked target in one torch operation, or two if its dtype is too narrow."""

import torch
from torch import Tensor

from ..screening import widen
from .options import Masking


def masked_target(options: Masking, target: Tensor, mask: Tensor) -> Tensor:
    if target.is_floating_point():
        target = widen(target)
    elif target.dtype != torch.int32 or abs(options.ignored) >= 2**31:
        target = target.long()
    return target.where(mask, options.ignored)
