"""The hash in plain torch operations."""

import torch
from torch import Tensor

from .options import FACTOR, Hash


def _mixed(numbers: Tensor, offset: int) -> Tensor:
    """31 well-mixed bits of each int64, by two rounds of multiplying and folding. Products wrap around."""
    mixed = (numbers + offset) * FACTOR
    mixed = (mixed ^ (mixed >> 32 & 0xFFFFFFFF)) * FACTOR
    return mixed >> 33 & 0x7FFFFFFF


# Inductor assumes that integers never wrap around, so a compiled step calls the hash as an operator of its own.
if not hasattr(torch.ops.torchmetrics_lite, "mixed"):
    torch.library.define("torchmetrics_lite::mixed", "(Tensor numbers, int offset) -> Tensor")
    torch.library.impl("torchmetrics_lite::mixed", "default", _mixed)


def scrambled(numbers: Tensor, offset: int) -> Tensor:
    mix = torch.ops.torchmetrics_lite.mixed if torch.compiler.is_compiling() else _mixed
    mixed: Tensor = mix(numbers, offset)
    return mixed


def buckets_of(options: Hash, ids: Tensor) -> Tensor:
    return scrambled(ids, options.offset) * options.buckets >> 31
