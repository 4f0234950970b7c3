"""Floating-point sums over rows: losses and calibration."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor

from .._common.devices import is_traced
from .._common.errors import InvalidInputError
from .._common.nan_results import Flaw
from .._common.settings import Settings
from .._formulas.calibration import Bins
from .._formulas.sums import Sums
from .._kernels import losses
from .._kernels.batch import SUMS, SUPPORT, Batch
from .._kernels.losses import reference
from .._kernels.losses.options import BRIER, CALIBRATION, HINGE, LOG, UNCLIPPED_LOG, LossOptions, width
from .._kernels.modes import COUNTS, THRESHOLD
from .._kernels.screening import bad_label, widen
from .._kernels.spec import KernelSpec
from .._kernels.tally import COUNTED, OUTSIDE, UNNORMALISED, sum_tolerance
from .._metric_state.slots import Slot, Values, summed
from .base import Kernel, ScoreEvidence, Tally
from .classes import ClassStatistic, choose
from .inputs import as_tensors


class ScoreSums(ClassStatistic):
    """Keeps its sums for each reading of the scores that is still open: as probabilities, then as logits."""

    needs_scores: ClassVar[bool] = True
    keeps_targets: ClassVar[bool] = False

    @abstractmethod
    def _options(self) -> LossOptions:
        """What the kernel is to sum."""

    def _shape(self) -> tuple[int, int]:
        return 2 if self.from_logits is None else 1, width(self._options(), self.classes or 1)

    def nbytes(self) -> int:
        return 8 * math.prod(self._shape())

    def slots(self) -> dict[str, Slot]:
        return super().slots() | {SUMS: summed(*self._shape(), dtype=torch.float64)}

    def spec(self, device: torch.device) -> KernelSpec:
        mode = COUNTS if self.task == "multiclass" else THRESHOLD
        return self._spec(device, mode, pooled=True, options=self._options())

    def needs_torch(self, batch: Batch) -> bool:
        return is_traced() or super().needs_torch(batch)

    def kernel(self, batch: Batch) -> Kernel | None:
        return losses.KERNEL if batch.extra is None and batch.groups is None and not self.needs_torch(batch) else None

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        return reference.summarise(spec, batch)

    def _chosen(self, values: Values, evidence: ScoreEvidence) -> Tensor:
        sums: Tensor = values[SUMS]
        return sums[0] if len(sums) == 1 else choose(self.logits(evidence), sums.__getitem__)


class Loss(ScoreSums):
    differentiable: ClassVar[bool] = True

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Sums:
        sums = self._chosen(values, evidence)
        return Sums({"rows": sums[0], "loss": sums[1] if len(sums) == 2 else sums[1:]}, evidence.double)


@dataclass(frozen=True)
class Hinge(Loss):
    squared: bool = False
    one_vs_all: bool = False

    saved_name: ClassVar[str] = "Hinge"
    weighs: ClassVar[bool] = False

    def _options(self) -> LossOptions:
        return LossOptions(HINGE, self.squared, self.one_vs_all)


class ScoringRule(Loss):
    """A loss that takes a multiclass row for a distribution, and that scores too high for every class would flatter."""

    def slots(self) -> dict[str, Slot]:
        if self.classes is None:
            return super().slots()
        support = summed(max(self.classes, 2) + 1, dtype=torch.float64)
        return super().slots() | {SUPPORT: replace(support, in_manifest=True)}

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Sums:
        sums = super().read(spec, values, evidence, settings)
        return Sums({**sums.totals, "support": values[SUPPORT]}, sums.double) if SUPPORT in values else sums

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        """A multiclass target may be soft: of the scores' shape, with rows that sum to 1."""
        if self.task != "multiclass":
            return super().prepare(owner, device, given)
        preds, target = as_tensors(owner, given.preds, given.target, device)
        if preds.shape != target.shape or preds.ndim < 2 or preds.shape[1] != self.classes:
            return super().prepare(owner, device, given.changed(preds=preds, target=target))
        if not preds.is_floating_point():
            raise InvalidInputError(f"{owner} needs a score for each class, not predicted labels.")
        if self.ignore_index is not None and 0 <= self.ignore_index < self.classes:
            raise InvalidInputError(f"{owner}: a soft target cannot ignore a class. Leave such rows out with mask=.")
        shares = widen(target.detach())
        batch = super().prepare(owner, device, given.changed(preds=preds, target=self._stand_in_labels(shares)))
        return batch.changed(extra=shares)

    def _stand_in_labels(self, shares: Tensor) -> Tensor:
        """A good label for a row that is a distribution, `ignore_index` for a row of that, and else a bad label."""
        is_distribution = (shares.amin(1) >= 0) & ((shares.sum(1) - 1).abs() <= sum_tolerance(shares.shape[1]))
        labels = torch.where(is_distribution, 0, bad_label(self.ignore_index))
        if self.ignore_index is None:
            return labels
        return labels.masked_fill((shares == self.ignore_index).all(1), self.ignore_index)

    def rules(self, settings: Settings, batch: Batch | None) -> list[str]:
        if batch is None or batch.extra is None:
            return super().rules(settings, batch)
        soft = "A target of the scores' shape must have no negative entries, and rows that sum to 1"
        return [soft, *super().rules(settings, None)[1:]]

    def flaws(self, tally: Tally, stream: Tally) -> list[Flaw]:
        if self.task != "multiclass" or self.from_logits:
            return []
        are_probabilities = self.from_logits is False or stream[OUTSIDE] == 0
        advice = "Normalise them, or pass from_logits=True if they are logits"
        reason = f"the scores are read as probabilities, but some rows do not sum to 1. {advice}."
        return [Flaw((tally[UNNORMALISED] > 0) & are_probabilities, reason)]

    def thinly_proved_logits(self, settings: Settings, values: Values, tally: list[int]) -> list[int]:
        """Rows that do not sum to 1 are no probabilities, so that any score outside their range settles it."""
        rows_within_range = tally[COUNTED] - tally[OUTSIDE]  # at least
        return (
            []
            if 2 * tally[UNNORMALISED] > rows_within_range > 0
            else super().thinly_proved_logits(settings, values, tally)
        )


class Brier(ScoringRule):
    saved_name: ClassVar[str] = "Brier"

    def _options(self) -> LossOptions:
        return LossOptions(BRIER, with_support=True)


class LogLoss(ScoringRule):
    saved_name: ClassVar[str] = "LogLoss"

    def _options(self) -> LossOptions:
        """A perplexity, which has no fixed number of classes, is that of the probabilities as they are."""
        is_perplexity = self.task == "multiclass" and self.classes is None
        return LossOptions(
            UNCLIPPED_LOG if is_perplexity and not self.from_logits else LOG, with_support=not is_perplexity
        )


@dataclass(frozen=True)
class CalibrationBins(ScoreSums):
    bins: int = 15

    saved_name: ClassVar[str] = "CalibrationBins"
    cheaper: ClassVar[str] = "Use a smaller n_bins."

    def _options(self) -> LossOptions:
        return LossOptions(CALIBRATION, bins=self.bins)

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Bins:
        rows, hits, confidence = self._chosen(values, evidence).view(3, -1)
        return Bins(rows, hits, confidence, evidence.double)
