"""Sums over whole examples: exact match, and the ratios of each example's set of labels."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from .._errors import InvalidInputError
from .._formulas import counts as ratios
from .._formulas.counts import Counts
from .._formulas.sums import Sums
from .._kernels.job import BAD, COUNTED, Job
from .._kernels.reference import widen
from .._settings import Settings
from .._state import GROWING, Slot, Values, summed
from .base import SUMS, TABLE, Staged, Stream, accumulate, choose, counted, joined, staged
from .counts import SAMPLES, ClassCounts, Thresholded, require_sample_axes
from .inputs import Batch

_RATIOS = (ratios.precision, ratios.recall, ratios.f_beta, ratios.jaccard)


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

    def job(self, device: torch.device) -> Job:
        return self._counting_job(device, pooled=True, per_sample=True)

    def prepare(self, owner: str, device: torch.device, preds: Any, target: Any, weight: Any, extra: Any) -> Batch:
        batch = super().prepare(owner, device, preds, target, weight, None)
        if self.samplewise:
            require_sample_axes(owner, self.task, batch.target)
        if batch.weight is not None and any(
            n > 1 and step for n, step in zip(batch.weight.shape[1:], batch.weight.stride()[1:])
        ):
            raise InvalidInputError(
                f"{owner} judges whole examples, so sample_weight must have shape ({len(batch.target)},)."
            )
        return batch

    def _change(self, job: Job, batch: Batch) -> Values:
        preds, target, samples = batch.preds, batch.target, len(batch.target)
        if self.task == "multilabel" and target.ndim > 2:
            preds, target = (x.movedim(1, -1).reshape(-1, job.classes) for x in (preds, target))
        tally, table = counted(job, Batch(preds, target))
        table = table.view(len(target), -1)
        entries: Tensor | int = target[0].numel()
        if self.ignore_index is not None:
            live = (widen(target) if target.is_floating_point() else target.long()) != self.ignore_index
            entries = live.reshape(len(target), -1).sum(1)
        found = table[:, 0] + table[:, 2] if self.task == "multiclass" else table.sum(1)
        weights = (found == entries).double()
        if batch.weight is not None:
            given = batch.weight.as_strided((samples,), batch.weight.stride()[:1]).double()
            given = given.repeat_interleave(len(target) // samples)
            usable = (given >= 0) & (given < torch.inf)
            spoiled = (found * ~usable).sum()
            tally[BAD] += spoiled
            tally[COUNTED] -= spoiled
            weights = weights * given.where(usable, 0)
        sums = self._columns(table, found > 0, batch.weight is not None) * weights
        if self.samplewise:
            return {TABLE: tally, SAMPLES: [sums.unflatten(-1, (samples, -1)).sum(-1).movedim(-1, 0).contiguous()]}
        return {TABLE: tally, SUMS: sums.sum(-1)}

    def _columns(self, table: Tensor, seen: Tensor, weighted: bool) -> Tensor:
        """What each example adds to each sum, as (reading, name, example)."""
        if self.task == "multiclass":
            exact = (table[:, 2] == 0).double().expand(2, -1)
        else:
            both = [self._counts(table, logits) for logits in (False, True)]
            counts = Counts(*(torch.stack(pair) for pair in zip(both[0][:4], both[1][:4])))  # type: ignore[arg-type]
            exact = (counts.fp + counts.fn == 0).double()
        columns = [torch.ones_like(exact), exact, torch.full_like(exact, weighted)]
        if self.beta is not None:
            found = [formula(counts, Settings("", "binary", beta=self.beta)) for formula in _RATIOS]
            columns += [seen.expand_as(exact), counts.tp + counts.fn]
            columns += [ratio.value(0) for ratio in found] + [ratio.whole > 0 for ratio in found]
        return torch.stack(columns, 1)

    def stage(self, job: Job, values: Values, batch: Batch) -> Staged:
        return staged(values, self._change(job, batch))

    def read(self, job: Job, values: Values, stream: Stream, settings: Settings) -> Sums:
        shape = (2, len(self._names))
        sums = joined(values[SAMPLES], shape, torch.float64, job.device) if self.samplewise else values[SUMS]
        chosen = choose(self.logits(stream), lambda reading: sums[..., reading, :])
        return Sums(dict(zip(self._names, chosen.unbind(-1))))


@dataclass(frozen=True)
class LabelsAndSets(ClassCounts):
    """The counts of each label, and the sums over examples."""

    needs_float64 = True

    @property
    def _sets(self) -> LabelSets:
        return LabelSets(
            self.task, self.classes, self.ignore_index, self.from_logits, self.threshold, self.raw, beta=1.0
        )

    def slots(self) -> dict[str, Slot]:
        return self._sets.slots() | super().slots()

    def job(self, device: torch.device) -> Job:
        return replace(super().job(device), partner=self._sets.job(device))

    def prepare(self, owner: str, device: torch.device, preds: Any, target: Any, weight: Any, extra: Any) -> Batch:
        return self._sets.prepare(owner, device, preds, target, weight, extra)

    def stage(self, job: Job, values: Values, batch: Batch) -> Staged:
        assert job.partner is not None
        sums = self._sets._change(job.partner, batch)[SUMS]
        bad, nan, commit_counts = super().stage(job, values, batch)

        def commit() -> None:
            accumulate(values, {SUMS: sums})
            if commit_counts is not None:
                commit_counts()

        return bad, nan, commit

    def read(self, job: Job, values: Values, stream: Stream, settings: Settings) -> Any:
        return super().read(job, values, stream, settings), self._sets.read(job, values, stream, settings)
