"""What the family is asked, and what it answers."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ..options import Options

BAD_ID = -math.inf  # what a token gets whose target is no id of the vocabulary


@dataclass(frozen=True, eq=False)
class TokenOptions(Options):
    ignore_index: int | None
    with_softmax: bool  # Without it, the loss and the entropy mean nothing.


_kept_options = functools.lru_cache(maxsize=16)(TokenOptions)


def options_for(ignore_index: int | None, with_softmax: bool) -> TokenOptions:
    return (TokenOptions if is_dynamo_compiling() else _kept_options)(ignore_index, with_softmax)


class Digest(NamedTuple):
    """Each has the target's shape. The logits of a token that is ignored, or that has a bad id, need not be read.

    Both get BAD_ID in all three numbers. A token with a NaN logit, or with none above minus infinity, gets NaN.
    """

    loss: Tensor
    entropy: Tensor
    rank: Tensor  # how many ids come before the target, by their logits and then by their order
    is_kept: Tensor  # False if it is ignored


def precision_for(logits: Tensor) -> torch.dtype:
    return torch.float64 if logits.dtype == torch.float64 else torch.float32


def room_for_digest(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """For a kernel to fill: the three numbers, and whether each token is kept."""
    numbers = logits.new_empty((3, *target.shape), dtype=precision_for(logits))
    return numbers, logits.new_empty(target.shape, dtype=torch.bool)
