"""Statistics that score each sample on its own, and keep only the sums of that."""

from abc import abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

from .._common.errors import InvalidInputError
from .._kernels.batch import SUMS, TABLE, Batch, by_sample, spread_samples
from .._kernels.screening import usable
from .._kernels.spec import KernelSpec
from .._metric_state.store import Slot, Values, summed
from .base import Statistic
from .inputs import bad_unless
from .specs import changed, companion_of


class BySample(NamedTuple):
    tally: Tensor
    sums: Tensor  # float64, with the samples on its first axis. One that is left out has zeros.
    rows: Tensor  # int64: each sample's entries of the target that were counted


def require_one_weight_per_sample(owner: str, batch: Batch) -> None:
    weight = batch.weight
    if weight is not None and any(size > 1 and step for size, step in zip(weight.shape[1:], weight.stride()[1:])):
        samples = len(batch.target)
        raise InvalidInputError(f"{owner} judges whole examples, so sample_weight must have shape ({samples},).")


class SampleSums(Statistic):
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

    def _weighted(self, spec: KernelSpec, batch: Batch) -> BySample:
        if batch.weight is None:
            return self.by_sample(spec, batch.preds, batch.target)
        weights = by_sample(batch.weight).double()
        is_usable = usable(weights)
        tally, sums, rows = self.by_sample(spec, batch.preds, bad_unless(is_usable, batch.target, self.ignore_index))
        return BySample(tally, sums * spread_samples(weights.where(is_usable, 0), sums), rows)

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        found = self._weighted(spec, batch)
        return {TABLE: found.tally, SUMS: found.sums.sum(0)}

    def summarise_by_part(self, spec: KernelSpec, batch: Batch, parts: Tensor, count: int) -> BySample:
        """With `count` parts in place of the samples, given each sample's and their spec."""
        # A traced step cannot make a spec's constants, and takes those of the parts.
        is_traced = torch.compiler.is_compiling()
        own_spec = changed(spec, groups=0, per_sample=True) if is_traced else companion_of(spec, self)
        tally, *totals = self._weighted(own_spec, batch)
        return BySample(tally, *(x.new_zeros((count, *x.shape[1:])).index_add_(0, parts, x) for x in totals))
