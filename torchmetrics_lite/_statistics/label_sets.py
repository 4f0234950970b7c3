"""Sums over whole examples: exact match, and the ratios of each example's set of labels."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._errors import InvalidInputError
from .._formulas import counts as ratios
from .._formulas.counts import Counts
from .._formulas.sums import Sums
from .._kernels.reference import not_ignored, usable
from .._kernels.spec import BAD, COUNTED, EXAMPLE_CELLS, KernelSpec
from .._settings import Settings
from .._state import GROWING, Slot, Values, summed
from .base import SUMS, TABLE, WEIGHTED, ScoreEvidence, choose, counted, joined
from .counts import SAMPLES, ClassCounts, Thresholded, outcomes, require_sample_axes
from .inputs import Batch

_RATIOS = (ratios.precision, ratios.recall, ratios.f_beta, ratios.jaccard)


def _sample_weights(weight: Tensor) -> Tensor:
    """The weights as (N, 1), from those in the target's shape."""
    return weight.as_strided((len(weight), 1), (weight.stride(0), 0)).double()


@dataclass(frozen=True)
class LabelSets(Thresholded):
    """A multilabel example is one position's labels; a multiclass one is a sample with all its further axes.

    An example with a bad or NaN entry is left out whole.
    """

    beta: float | None = None  # None keeps exact matches only
    samplewise: bool = False

    @property
    def grows(self) -> bool:
        return self.samplewise

    @property
    def _names(self) -> list[str]:
        names = ["rows", "exact", "weighted"]
        if self.beta is not None:
            names += ["examples", "labels", *(f.__name__ + end for end in ("", "_defined") for f in _RATIOS)]
        return names

    def slots(self) -> dict[str, Slot]:
        own = {SAMPLES: GROWING} if self.samplewise else {SUMS: summed(2, len(self._names), dtype=torch.float64)}
        return super().slots() | own

    def spec(self, device: torch.device) -> KernelSpec:
        multilabel = self.task == "multilabel"
        return self._counting_spec(device, pooled=True, examples=multilabel, per_sample=not multilabel)

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        batch = super().prepare(owner, device, given)
        if self.samplewise:
            require_sample_axes(owner, self.task, batch.target)
        weight, samples = batch.weight, len(batch.target)
        if weight is not None and any(n > 1 and step for n, step in zip(weight.shape[1:], weight.stride()[1:])):
            raise InvalidInputError(f"{owner} judges whole examples, so sample_weight must have shape ({samples},).")
        return batch

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        tally, table = counted(spec, Batch(batch.preds, batch.target))
        cells = self.by_example(spec, table, batch.target)
        if batch.weight is not None:
            spoiled = (cells[:-1] * ~usable(_sample_weights(batch.weight))).sum()
            tally[BAD] += spoiled
            tally[COUNTED] -= spoiled
        sums = self.sums(cells, batch.weight)
        return {TABLE: tally} | ({SAMPLES: [sums]} if self.samplewise else {SUMS: sums})

    def by_example(self, spec: KernelSpec, table: Tensor, target: Tensor) -> Tensor:
        """A batch's entries as (cell, N, M), with the refused ones last. Multiclass cells are right and wrong."""
        if spec.examples:
            return table[spec.table_size :].view(EXAMPLE_CELLS, len(target), -1)
        right, _, wrong = table.view(len(target), 1, -1).unbind(-1)
        entries: Tensor | int = target[0].numel()
        if self.ignore_index is not None:
            entries = not_ignored(target, self.ignore_index).reshape(len(target), -1).sum(1, keepdim=True)
        return torch.stack([right, wrong, entries - right - wrong])

    def sums(self, cells: Tensor, weight: Tensor | None) -> Tensor:
        """The sums as (reading, name), for each sample if samplewise. They are taken in pieces that fit the cache."""
        weights = (cells[-1] == 0).double()
        if weight is not None:
            weight = _sample_weights(weight)
            weights = weights * weight.where(usable(weight), 0)
        most = 1 << (13 if cells.is_cpu else 20)
        step = len(weights) if torch.compiler.is_compiling() else max(1, most // weights.shape[1])
        pieces = [
            self._columns(part.double(), weight is not None).mul_(shares).sum(-1 if self.samplewise else (-2, -1))
            for part, shares in zip(cells[:-1].split(step, 1), weights.split(step))
        ]
        return torch.cat([x.movedim(-1, 0) for x in pieces]) if self.samplewise else sum(pieces[1:], pieces[0])

    def _columns(self, cells: Tensor, weighted: bool) -> Tensor:
        """What each example adds to each sum, as (reading, name, N, M)."""
        if self.task == "multiclass":
            wrong = cells[1].expand(2, -1, -1)
        else:
            tn, fp, fn, tp = torch.stack([outcomes(cells, 0), outcomes(cells, 1)], 1)
            wrong = fp + fn
        columns = [torch.ones_like(wrong), wrong == 0, torch.full_like(wrong, weighted)]
        if self.beta is not None:
            counts, settings = Counts(tp, fp, tn, fn), Settings("", "binary", beta=self.beta)
            found = [formula(counts, settings) for formula in _RATIOS]
            columns += [tp + tn + wrong > 0, tp + fn]
            columns += [ratio.value(0) for ratio in found] + [ratio.whole > 0 for ratio in found]
        return torch.stack(columns, 1)

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Sums:
        shape = (2, len(self._names))
        sums = joined(values[SAMPLES], shape, torch.float64, spec.device) if self.samplewise else values[SUMS]
        chosen = choose(self.logits(evidence), lambda reading: sums[..., reading, :])
        return Sums(dict(zip(self._names, chosen.unbind(-1))))


@dataclass(frozen=True)
class LabelsAndSets(ClassCounts):
    """The counts of each label, and the sums over examples, from one pass."""

    needs_float64 = True
    counts_in_place = False
    kernel_only = False

    @property
    def _sets(self) -> LabelSets:
        return LabelSets(
            self.task, self.classes, self.ignore_index, self.from_logits, self.threshold, self.raw, beta=1.0
        )

    def slots(self) -> dict[str, Slot]:
        return self._sets.slots() | super().slots()

    def spec(self, device: torch.device) -> KernelSpec:
        return self._counting_spec(device, examples=True)

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        return self._sets.prepare(owner, device, given)

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        tally, table = counted(spec, batch)
        sets = self._sets
        change = {SUMS: sets.sums(sets.by_example(spec, table, batch.target), batch.weight)}
        by_label = table[: spec.table_size]
        if batch.weight is None:
            return change | {TABLE: torch.cat([tally, by_label])}
        return change | {TABLE: tally, WEIGHTED: pad(by_label, (len(tally), 0))}

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Any:
        return super().read(spec, values, evidence, settings), self._sets.read(spec, values, evidence, settings)
