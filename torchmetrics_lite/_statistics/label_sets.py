"""Sums over whole examples: exact match, and the ratios of each example's set of labels."""

from dataclasses import dataclass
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
from .._kernels.terms import place, with_bad_labels_unless_usable
from .._metric_state.slots import GROWING, Slot, Values, summed
from .base import Kernel, ScoreEvidence, joined
from .classes import choose
from .counts import SAMPLES, ClassCounts, Thresholded, require_sample_axes
from .sample_sums import require_one_weight_per_sample


@dataclass(frozen=True)
class LabelSets(Thresholded):
    """A multilabel example is one position's labels; a multiclass one is a sample with all its further axes.

    An example with a bad or NaN entry is left out whole.
    """

    beta: float | None = None  # None keeps exact matches only
    samplewise: bool = False

    saved_name: ClassVar[str] = "LabelSets"
    keeps_targets: ClassVar[bool] = False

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
        return None if self.samplewise or batch.groups is not None else label_sets.KERNEL

    def _of_each_sample(self, spec: KernelSpec, batch: Batch) -> tuple[Tensor, Tensor]:
        """The batch's tally, and the sums of each sample."""
        tally = torch.zeros(TALLY, dtype=torch.int64, device=batch.preds.device)
        sums = tally.new_zeros((len(batch.target), *self.shape), dtype=torch.float64)
        commit_now(label_sets.KERNEL.run(spec, batch, {TABLE: tally, SUMS: sums}))
        return tally, sums

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        if self.samplewise:
            tally, sums = self._of_each_sample(spec, batch)
            return {TABLE: tally, SAMPLES: [sums]}
        placement = place(spec, None, batch.groups)  # The kernel applies the weights, and notes that there were any.
        samplewise = spec.variant(groups=0, pooled=True, per_sample=True, options=LabelSetOptions(self.beta, True))
        tally, sums = self._of_each_sample(samplewise, with_bad_labels_unless_usable(spec, batch, placement))
        return {TABLE: tally, SUMS: placement.total(sums.unsqueeze(1))}

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Sums:
        sums = joined(values[SAMPLES], self.shape, torch.float64, spec.device) if self.samplewise else values[SUMS]
        chosen = choose(self.logits(evidence), lambda reading: sums[..., reading, :])
        return Sums(dict(zip(self.options.names, chosen.unbind(-1))))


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
        return label_sets.KERNEL if batch.groups is None else super().kernel(batch)

    def beside_the_kernel(self, spec: KernelSpec, batch: Batch, clean: bool) -> Values:
        """With groups, the sums take a second pass."""
        return {} if batch.groups is None else {SUMS: self.sets.summarise(spec, batch)[SUMS]}

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Any:
        return super().read(spec, values, evidence, settings), self.sets.read(spec, values, evidence, settings)
