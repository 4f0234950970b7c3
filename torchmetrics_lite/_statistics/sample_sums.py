"""Statistics that score each sample on its own, and keep only the sums of that."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .._common.errors import InvalidInputError
from .._kernels.batch import ROWS, SUMS, TABLE, Batch, by_sample
from .._kernels.spec import KernelSpec
from .._kernels.terms import place, with_bad_labels_unless_usable
from .._metric_state.slots import Slot, Values, summed
from .classes import ClassStatistic

_CPU_SUMS, _DEVICE_SUMS = 1 << 19, 1 << 23


class BySample(NamedTuple):
    tally: Tensor
    sums: Tensor  # float64, with the samples on its first axis. One that is left out has zeros.
    rows: Tensor  # int64: each sample's entries of the target that were counted


def require_one_weight_per_sample(owner: str, batch: Batch) -> None:
    weight = batch.weight
    if weight is not None and any(size > 1 and step for size, step in zip(weight.shape[1:], weight.stride()[1:])):
        samples = len(batch.target)
        raise InvalidInputError(f"{owner} judges whole examples, so sample_weight must have shape ({samples},).")


class SampleSums(ClassStatistic):
    """A subclass gives each sample's sums. Weights, groups and buckets follow."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of one sample's sums."""

    @abstractmethod
    def by_sample(self, spec: KernelSpec, preds: Tensor, target: Tensor) -> BySample:
        """Of a batch that has rows."""

    def nbytes(self) -> int:
        return 8 * torch.Size(self.shape).numel()

    def slots(self) -> dict[str, Slot]:
        return super().slots() | {SUMS: summed(*self.shape, dtype=torch.float64)}

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        batch = super().prepare(owner, device, given)
        require_one_weight_per_sample(owner, batch)
        return batch

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        """A few samples at a time, if each has many sums."""
        step = max(1, (_CPU_SUMS if batch.preds.is_cpu else _DEVICE_SUMS) // torch.Size(self.shape).numel())
        if torch.compiler.is_compiling() or len(batch.target) <= step:
            return summed_samples(spec, batch, self.by_sample)
        pieces = (
            Batch._make(None if x is None else x[start : start + step] for x in batch)
            for start in range(0, len(batch.target), step)
        )
        total = summed_samples(spec, next(pieces), self.by_sample)
        for piece in pieces:
            for name, added in summed_samples(spec, piece, self.by_sample).items():
                total[name] += added
        return total


def summed_samples(spec: KernelSpec, batch: Batch, score: Callable[[KernelSpec, Tensor, Tensor], BySample]) -> Values:
    """What a batch adds, given the function that scores each of its samples."""
    placement = place(spec, None if batch.weight is None else by_sample(batch.weight)[:, None], batch.groups)
    target = with_bad_labels_unless_usable(spec, batch, placement).target
    tally, sums, rows = score(spec.variant(groups=0, per_sample=True) if spec.groups else spec, batch.preds, target)
    added = {TABLE: tally, SUMS: placement.total(sums.unsqueeze(1))}
    return added if batch.groups is None else {**added, ROWS: placement.unweighted_total(rows.unsqueeze(1))}
