"""The ratios of each sample's own counts, summed: `multidim_average="mean"`."""

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from .._common.devices import storage_device
from .._common.settings import Settings
from .._formulas import sample_means
from .._formulas.sample_means import SampleMeans
from .._kernels.batch import SUMS, Batch
from .._kernels.bins import upload
from .._kernels.spec import KernelSpec
from .._kernels.weighted_counts import count_apart
from .._metric_state.slots import Values
from .base import ScoreEvidence
from .classes import choose
from .counts import Thresholded, require_sample_axes
from .sample_sums import BySample, SampleSums


@dataclass(frozen=True)
class SampleRatios(Thresholded, SampleSums):
    """It keeps every ratio, so that Dice and IoU share one pass."""

    beta: float = 1.0
    pooled: tuple[int, ...] | None = None  # the classes of a micro average, unless it has them all

    saved_name: ClassVar[str] = "SampleRatios"
    keeps_targets: ClassVar[bool] = False

    @property
    def _readings(self) -> tuple[bool, ...]:
        return (False, True) if self.reads_scale and self.from_logits is None else (bool(self.from_logits),)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self._readings), sample_means.SUMS, (self.classes or 1) + 1

    def spec(self, device: torch.device) -> KernelSpec:
        coefficients = sample_means.coefficients(Settings("", self.task, beta=self.beta))
        options = (upload(coefficients, storage_device(device, torch.float64)),)
        return self._counting_spec(device, pooled=self.classes is None, per_sample=True, options=options)

    def _fit(self, owner: str, preds: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        preds, target = super()._fit(owner, preds, target)
        require_sample_axes(owner, self.task, target)
        return preds, target

    def by_sample(self, spec: KernelSpec, preds: Tensor, target: Tensor) -> BySample:
        tally, table = count_apart(spec, Batch(preds, target))
        table = table.view(len(target), -1, spec.cells)
        is_class = (
            self.task == "multiclass" and self.ignore_index is not None and 0 <= self.ignore_index < (self.classes or 0)
        )
        arguments = spec.options[0], self.pooled, self.ignore_index if is_class else None
        sums = [sample_means.sums_of_each_sample(self._counts(table, logits), *arguments) for logits in self._readings]
        rows = table[..., ::2] if self.task == "multiclass" else table  # TP and FN, or every cell
        return BySample(tally, torch.stack(sums, 1), rows.sum((1, 2)))

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> SampleMeans:
        sums = values[SUMS]
        sums = sums[0] if len(sums) == 1 else choose(self.logits(evidence), sums.__getitem__)
        totals, defined = sums[:-2].chunk(2)
        return SampleMeans(totals, defined, sums[-2], sums[-1])
