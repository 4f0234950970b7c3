"""Floating-point sums over rows: losses, label ranking and calibration. They use torch operations on every device."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from .._formulas.sums import Bins, Sums
from .._kernels.reference import Rows, screen, settle_infinities
from .._kernels.spec import COUNTED, DOUBLE, SUM_TOLERANCE, TALLY, UNNORMALISED, KernelSpec
from .._settings import Settings
from .._state import Slot, Values, summed
from .base import SUMS, TABLE, ScoreEvidence, Statistic, choose
from .inputs import Batch


@dataclass(frozen=True)
class RowSums(Statistic):
    """Keeps its sums for each reading of the scores that is still open: as probabilities, then as logits."""

    needs_scores: ClassVar[bool] = True

    @property
    def _readings(self) -> tuple[bool, ...]:
        return (False, True) if self.from_logits is None and self.reads_scale else (bool(self.from_logits),)

    @abstractmethod
    def _width(self) -> int:
        """How many sums there are."""

    @abstractmethod
    def _sums(self, rows: Rows, logits: bool) -> Tensor:
        """The sums over rows whose scores are 0 where they are not valid."""

    def slots(self) -> dict[str, Slot]:
        return super().slots() | {SUMS: summed(len(self._readings), self._width(), dtype=torch.float64)}

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        tallies, sums = [], []
        for rows in screen(spec, batch.preds, batch.target, None, batch.weight):
            rows = rows._replace(preds=rows.preds.where(rows.valid, 0))
            tallies.append(self._tally(rows))
            sums.append(torch.stack([self._sums(rows, logits) for logits in self._readings]))
        tally = sum(tallies[1:], tallies[0])
        if batch.preds.dtype == torch.float64:
            tally[DOUBLE] += 1
        return {TABLE: tally, SUMS: sum(sums[1:], sums[0])}

    def _tally(self, rows: Rows) -> Tensor:
        return pad(rows.tally, (0, TALLY - len(rows.tally)))

    def _chosen(self, values: Values, evidence: ScoreEvidence) -> Tensor:
        sums: Tensor = values[SUMS]
        return sums[0] if len(sums) == 1 else choose(self.logits(evidence), sums.__getitem__)

    def _probabilities(self, rows: Rows, logits: bool) -> Tensor:
        if not logits:
            return rows.preds.double().clamp(0, 1)
        return settle_infinities(rows.preds).softmax(1) if self.task == "multiclass" else rows.preds.double().sigmoid()


@dataclass(frozen=True)
class Loss(RowSums):
    differentiable: ClassVar[bool] = True

    @abstractmethod
    def _losses(self, rows: Rows, logits: bool) -> Tensor:
        """Each row's loss, as (n, 1, m), or as (n, C, m) for one per class."""

    def _width(self) -> int:
        return 2

    def _sums(self, rows: Rows, logits: bool) -> Tensor:
        # A row of weight 0 adds nothing, even if its loss is infinite.
        losses = self._losses(rows, logits).where(rows.weights > 0, 0) * rows.weights
        return torch.cat([rows.weights.sum((0, 2)), losses.sum((0, 2))])

    def _truth(self, rows: Rows) -> Tensor:
        """Whether each score is that of the true class."""
        if self.task == "binary":
            return rows.labels == 1
        return rows.labels == torch.arange(rows.preds.shape[1], device=rows.preds.device).view(-1, 1)

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Sums:
        sums = self._chosen(values, evidence)
        return Sums({"rows": sums[0], "loss": sums[1] if len(sums) == 2 else sums[1:]}, evidence.double)


@dataclass(frozen=True)
class Hinge(Loss):
    squared: bool = False
    one_vs_all: bool = False

    weighs: ClassVar[bool] = False

    def _width(self) -> int:
        return 1 + ((self.classes or 1) if self.one_vs_all else 1)

    def _losses(self, rows: Rows, logits: bool) -> Tensor:
        scores, truth = self._probabilities(rows, logits), self._truth(rows)
        if self.task == "binary" or self.one_vs_all:
            margins = scores.where(truth, -scores)
        else:
            margins = scores.gather(1, rows.labels) - scores.masked_fill(truth, -1).amax(1, keepdim=True)
        return (1 - margins) ** 2 if self.squared else 1 - margins


@dataclass(frozen=True)
class ScoringRule(Loss):
    """A loss that takes a multiclass row for a distribution, and that scores too high for every class would flatter."""

    def _tally(self, rows: Rows) -> Tensor:
        tally = super()._tally(rows)
        if self.task == "multiclass" and not self.from_logits:
            off = (rows.preds.detach().sum(1, keepdim=True) - 1).abs() > SUM_TOLERANCE
            tally[UNNORMALISED] = (off & rows.valid).sum()
        return tally

    def warning(self, tally: list[int]) -> str | None:
        if not tally[UNNORMALISED] or self.logits(ScoreEvidence(tally, False)):
            return None
        return (
            f"the scores are read as probabilities, but in {tally[UNNORMALISED]:,} of {tally[COUNTED]:,} rows their "
            f"sum is off from 1 by over {SUM_TOLERANCE}. Normalise them, or pass from_logits=True if they are logits."
        )


@dataclass(frozen=True)
class Brier(ScoringRule):
    def _losses(self, rows: Rows, logits: bool) -> Tensor:
        losses = ((self._probabilities(rows, logits) - self._truth(rows).double()) ** 2).sum(1, keepdim=True)
        return losses / 2 if self.classes == 2 else losses  # As in scikit-learn, two classes give the binary score.


@dataclass(frozen=True)
class LogLoss(ScoringRule):
    def _losses(self, rows: Rows, logits: bool) -> Tensor:
        scores = rows.preds.double()
        if logits and self.task == "binary":
            return -logsigmoid(scores.where(self._truth(rows), -scores))
        if logits:
            return -settle_infinities(scores).log_softmax(1).gather(1, rows.labels)
        own = scores.where(self._truth(rows), 1 - scores) if self.task == "binary" else scores.gather(1, rows.labels)
        least = torch.finfo(rows.preds.dtype).eps
        return -own.clamp(least, 1 - least).log()


@dataclass(frozen=True)
class LabelRanking(RowSums):
    """How each example's labels are ordered by their scores. A tie counts against the model."""

    weighs: ClassVar[bool] = False

    @property
    def reads_scale(self) -> bool:
        return False

    def _width(self) -> int:
        return 4

    def _sums(self, rows: Rows, logits: bool) -> Tensor:
        scores, order = (-rows.preds.mT).contiguous().sort(-1)
        valid, relevant = rows.valid.mT.gather(-1, order), (rows.labels == 1).mT.gather(-1, order)
        last_tie = torch.searchsorted(scores, scores, right=True) - 1
        ranks, hits = (
            mask.cumsum(-1, dtype=torch.float64).gather(-1, last_tie) * relevant for mask in (valid, relevant)
        )
        labels, positives = valid.sum(-1), relevant.sum(-1)
        precision = ((hits / ranks).nansum(-1) / positives).nan_to_num(1)
        loss = ((ranks - hits).sum(-1) / (positives * (labels - positives))).nan_to_num(0)
        whole = (labels > 0) & ~rows.refused.any(1)
        return (torch.stack([torch.ones_like(loss), ranks.amax(-1), precision, loss]) * whole).sum((1, 2))

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Sums:
        return Sums(dict(zip(("rows", "coverage", "precision", "loss"), self._chosen(values, evidence).unbind())))


@dataclass(frozen=True)
class CalibrationBins(RowSums):
    bins: int = 15

    weighs: ClassVar[bool] = False
    cheaper: ClassVar[str] = "Use a smaller n_bins."

    def nbytes(self) -> int:
        return 8 * len(self._readings) * self._width()

    def _width(self) -> int:
        return 3 * self.bins

    def _sums(self, rows: Rows, logits: bool) -> Tensor:
        confidence, hits = self._probabilities(rows, logits), rows.labels == 1
        if self.task == "multiclass":
            confidence, hits = confidence.amax(1, keepdim=True), rows.preds.max(1, keepdim=True).indices == rows.labels
        # Edges are rounded like thresholds, so that a float32 score of 0.7 is not below an edge of 0.7.
        edges = (torch.arange(1, self.bins, dtype=torch.float64, device=hits.device) / self.bins).to(rows.preds.dtype)
        bins = torch.bucketize(confidence.to(edges.dtype).flatten(), edges, right=True)
        columns = torch.stack([torch.ones_like(confidence), hits, confidence]) * rows.valid
        return columns.new_zeros(3, self.bins).index_add_(1, bins, columns.flatten(1)).flatten()

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Bins:
        rows, hits, confidence = self._chosen(values, evidence).view(3, -1)
        return Bins(rows, hits, confidence, evidence.double)
