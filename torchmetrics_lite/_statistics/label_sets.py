"""Sums over whole examples: exact match, and the ratios of each example's set of labels."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import torch
from torch import Tensor

from .._common.settings import Settings
from .._formulas.sums import Sums
from .._kernels import label_sets
from .._kernels.batch import SUMS, TABLE, Batch, commit_now
from .._kernels.label_sets.options import LabelSetOptions
from .._kernels.spec import KernelSpec
from .._kernels.tally import TALLY
from .._metric_state.store import GROWING, Slot, Values, summed
from .base import Kernel, ScoreEvidence, choose, joined
from .counts import SAMPLES, ClassCounts, Thresholded, require_sample_axes
from .sample_sums import require_one_weight_per_sample
from .specs import changed, companion_of


@dataclass(frozen=True)
class LabelSets(Thresholded):
    """A multilabel example is one position's labels; a multiclass one is a sample with all its further axes.

    An example with a bad or NaN entry is left out whole.
    """

    beta: float | None = None  # None keeps exact matches only
    samplewise: bool = False

    saved_name: ClassVar[str] = "LabelSets"

    @property
    def grows(self) -> bool:
        return self.samplewise

    @property
    def options(self) -> LabelSetOptions:
        return LabelSetOptions(self.beta, self.samplewise)

    @property
    def shape(self) -> tuple[int, int]:
        """Of the sums: (reading, name)."""
        return 2, len(self.options.names)

    def slots(self) -> dict[str, Slot]:
        own = {SAMPLES: GROWING} if self.samplewise else {SUMS: summed(*self.shape, dtype=torch.float64)}
        return super().slots() | own

    def spec(self, device: torch.device) -> KernelSpec:
        return self._counting_spec(device, pooled=True, per_sample=True, options=self.options)

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        batch = super().prepare(owner, device, given)
        if self.samplewise:
            require_sample_axes(owner, self.task, batch.target)
        require_one_weight_per_sample(owner, batch)
        return batch

    def kernel(self, batch: Batch) -> Kernel | None:
        return None if self.samplewise else label_sets.KERNEL

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        tally = torch.zeros(TALLY, dtype=torch.int64, device=batch.preds.device)
        sums = tally.new_zeros((len(batch.target), *self.shape), dtype=torch.float64)
        commit_now(label_sets.KERNEL.run(spec, batch, {TABLE: tally, SUMS: sums}))
        return {TABLE: tally, SAMPLES: [sums]}

    def sums_by_part(self, spec: KernelSpec, batch: Batch, parts: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """A batch's tally, and the sums of each of `count` parts, given each sample's and their spec."""
        # As `dataclasses.replace`, which the Dynamo of torch 2.6 cannot trace.
        samplewise = LabelSets(**{**{name: getattr(self, name) for name in _FIELDS}, "samplewise": True})
        if torch.compiler.is_compiling():  # A traced step cannot make cuts, and takes those of the parts.
            spec = changed(spec, groups=0, pooled=True, per_sample=True, options=samplewise.options)
        else:
            spec = companion_of(spec, samplewise)
        own = samplewise.summarise(spec, batch)
        (sums,) = own[SAMPLES]
        return own[TABLE], sums.new_zeros((count, *self.shape)).index_add_(0, parts, sums)

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Sums:
        sums = joined(values[SAMPLES], self.shape, torch.float64, spec.device) if self.samplewise else values[SUMS]
        chosen = choose(self.logits(evidence), lambda reading: sums[..., reading, :])
        return Sums(dict(zip(self.options.names, chosen.unbind(-1))))


_FIELDS = tuple(field.name for field in fields(LabelSets))


class LabelsAndSets(ClassCounts):
    """The counts of each label, and the sums over examples, from one pass."""

    saved_name: ClassVar[str] = "LabelsAndSets"
    needs_float64 = True

    @property
    def sets(self) -> LabelSets:
        return LabelSets(
            self.task, self.classes, self.ignore_index, self.from_logits, self.threshold, self.raw, beta=1.0
        )

    def slots(self) -> dict[str, Slot]:
        return self.sets.slots() | super().slots()

    def spec(self, device: torch.device) -> KernelSpec:
        return self._counting_spec(device, per_sample=True, options=LabelSetOptions(self.sets.beta, by_label=True))

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        return self.sets.prepare(owner, device, given)

    def kernel(self, batch: Batch) -> Kernel | None:
        return label_sets.KERNEL

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Any:
        return super().read(spec, values, evidence, settings), self.sets.read(spec, values, evidence, settings)
