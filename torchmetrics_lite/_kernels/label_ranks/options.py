"""What the family is asked, and what it answers."""

from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ..addresses import LeftToTorchError, require_plain
from ..numpy_runtime.arrays import View
from ..screening import widen
from ..spec import COUNTED, HIGH, LOW, TALLY, KernelSpec

MOST_POSITIVES = 400  # of an example, beyond which a sort is quicker than a count for each


class RankOptions(NamedTuple):
    depth: int | None  # how many of the best labels are asked for. None is for the measures of the whole ranking.


RankSpec: TypeAlias = KernelSpec[RankOptions]


class Ranks(NamedTuple):
    """An example with a bad or NaN entry, or with nothing but ignored ones, is not `whole`, and has zeros."""

    tally: Tensor
    rows: Tensor  # int64: each example's entries that were counted
    # float64, for each example: whether it is whole, and then its coverage, average precision and loss. With a depth:
    # whether it is whole, its true labels, and for each of its best labels whether that is one.
    found: Tensor


def width(spec: RankSpec) -> int:
    return 4 if spec.options.depth is None else 2 + spec.options.depth


class HostArrays:
    """A batch for the CPU's kernels, which give up at any bad or NaN entry. It keeps the arrays' memory alive."""

    def __init__(self, spec: RankSpec, scores: Tensor, target: Tensor) -> None:
        require_plain(scores, target)
        if target.dtype is torch.bool:
            target = target.view(torch.uint8)
            target = target.clamp(max=1) if target.max() > 1 else target  # Any byte but 0 is true.
        self._tensors = (
            widen(scores).contiguous(),
            (widen(target) if target.is_floating_point() else target).contiguous(),
        )
        self.scores, self.target = (View(tensor, False)(tensor) for tensor in self._tensors)
        if spec.from_logits is False and not LOW <= self.scores.min() <= self.scores.max() <= HIGH:
            raise LeftToTorchError


def of_clean_batch(rows: np.ndarray, found: np.ndarray) -> Ranks:
    tally = np.zeros(TALLY, np.int64)
    tally[COUNTED] = rows.sum()
    return Ranks(torch.from_numpy(tally), torch.from_numpy(rows), torch.from_numpy(found))
