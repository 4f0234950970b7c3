"""A growing copy of the scores and labels: exact curves."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._common.devices import concatenate, storage_device, to_float64
from .._common.settings import Settings
from .._formulas.counts import take_classes
from .._formulas.curves import Curve, Ranking
from .._kernels import kept_scores, ranking, screening
from .._kernels.batch import LABELS, SCORES, TABLE, WEIGHTED_STATES, Batch, fetch_tally
from .._kernels.ranking.options import CURVE, ORDERED_PAIRS, WEIGHTED_SHARE
from .._kernels.spec import KernelSpec
from .._kernels.tally import BAD, NAN
from .._metric_state.slots import GROWING, Slot, Values
from .base import Kernel, ScoreEvidence, joined
from .classes import ClassStatistic
from .counts import threshold_cuts


class Exact(Ranking):
    """Rows of scores for each class, whose labels are 1, 0, or -1 to be left out."""

    def __init__(self, scores: Tensor, labels: Tensor, weights: Tensor | None, logits: bool, binary: bool) -> None:
        self.scores, self.labels, self.weights, self.logits, self._binary = scores, labels, weights, logits, binary
        self.weighted, self.shares_cuts = weights is not None, binary

    @property
    def device(self) -> torch.device:
        return self.scores.device

    @property
    def width(self) -> int:
        return len(self.scores)

    def _columns(self, totals: Tensor) -> tuple[Tensor, ...]:
        return to_float64(totals[:, 0] if self._binary else totals).unbind()

    @functools.cached_property
    def _totals(self) -> tuple[Tensor, ...]:
        marks, weights = (self.labels == 1, self.labels == 0), self.weights
        if weights is not None:
            return self._columns(torch.stack([weights.where(mark, 0).sum(1) for mark in marks]))
        return self._columns(torch.stack([x.count_nonzero().view(1) if self._binary else x.sum(1) for x in marks]))

    @property
    def positives(self) -> Tensor:  # type: ignore[override]
        return self._totals[0]

    @property
    def negatives(self) -> Tensor:  # type: ignore[override]
        return self._totals[1]

    def curves(self) -> Iterator[Curve]:
        return map(self._curve_of_class, range(len(self.scores)))

    def _curve_of_class(self, c: int) -> Curve:
        weights = None if self.weights is None else self.weights[c]
        return self.curve_of(*ranking.KERNEL.run(CURVE, self.scores[c], self.labels[c], weights))

    def curve_of(self, cuts: Tensor, tp: Tensor, fp: Tensor) -> Curve:
        positives, negatives = (tp[-1:], fp[-1:]) if len(cuts) else (tp.new_zeros(1), tp.new_zeros(1))
        return Curve(cuts, tp, fp, positives, negatives, self.logits, cuts.dtype, weighted=self.weighted)

    def columns(self) -> tuple[Tensor, Tensor, Tensor | None]:
        return self.scores, self.labels, self.weights

    def with_columns(self, *columns: Any) -> "Exact":
        """Other scores on the same scale, with their labels and weights. Each row of them is a class."""
        scores, labels, weights = columns
        return Exact(scores, labels, weights, self.logits, False)

    def of_rows(self, rows: Tensor) -> "Exact":
        scores, labels = (x.gather(1, rows.expand(len(x), -1)) for x in (self.scores, self.labels))
        weights = None if self.weights is None else self.weights[:, rows]
        return Exact(scores, labels, weights, self.logits, self._binary)

    def of_classes(self, indices: tuple[int, ...]) -> "Exact":
        scores, labels = (take_classes(rows, indices, 0) for rows in (self.scores, self.labels))
        weights = None if self.weights is None else take_classes(self.weights, indices, 0)
        return Exact(scores, labels, weights, self.logits, self._binary)

    def pooled(self) -> "Exact":
        weights = None if self.weights is None else self.weights.reshape(1, -1)
        return Exact(self.scores.reshape(1, -1), self.labels.reshape(1, -1), weights, self.logits, True)

    def pairwise_shares(self) -> Tensor:
        class_of_row, rows = (self.labels == 1).nonzero().unbind(1)
        weights = 1 if self.weights is None else self.weights[class_of_row, rows]
        share_of_class = (weights / self.positives[class_of_row]).nan_to_num_(0)
        shares = share_of_class.new_zeros(len(self.scores), len(self.scores))
        for c, all_scores in enumerate(self.scores):
            scores, own = all_scores[rows], class_of_row == c
            own_scores, order = scores[own].sort()
            below = pad(share_of_class[own][order].cumsum(0), (1, 0))
            tie_start, tie_end = (torch.searchsorted(own_scores, scores, right=right) for right in (False, True))
            above = below[-1] - (below[tie_start] + below[tie_end]) / 2
            shares[c].index_add_(0, class_of_row, share_of_class * above)
        return shares.clamp_(0, 1)

    def ordered_share(self) -> Tensor | None:
        if not self.scores.numel():
            return None
        if self.weights is not None:
            share, *totals = self._columns(ranking.KERNEL.run(WEIGHTED_SHARE, self.scores, self.labels, self.weights))
            self._totals = tuple(totals)
            return share
        pairs, positives, negatives = self._columns(ranking.KERNEL.run(ORDERED_PAIRS, self.scores, self.labels))
        self._totals = positives, negatives
        return pairs / (2 * positives * negatives)


class Scores(ClassStatistic):
    saved_name: ClassVar[str] = "Scores"
    needs_scores: ClassVar[bool] = True
    needs_float64: ClassVar[bool] = False

    @property
    def grows(self) -> bool:
        return True

    def slots(self) -> dict[str, Slot]:
        return super().slots() | dict.fromkeys((SCORES, LABELS, *WEIGHTED_STATES), GROWING)

    def spec(self, device: torch.device) -> KernelSpec:
        return replace(super().spec(device), **threshold_cuts((0.5,), False, device))

    def kernel(self, batch: Batch) -> Kernel | None:
        """A device's rows may have to go to the CPU, which the store sees to."""
        return kept_scores.KERNEL if batch.preds.is_cpu and batch.weight is None else None

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        return kept_scores.reference.summarise(spec, batch)

    def _stored(self, spec: KernelSpec, values: Values) -> tuple[Tensor, Tensor, Tensor | None]:
        per_class = () if self.task == "binary" else (spec.classes,)
        per_label = (spec.classes,) if spec.class_axis else ()
        scores = joined(values[SCORES], per_class, torch.float32, spec.device)
        labels = joined(values[LABELS], per_label, torch.int8, spec.device)
        if not len(values[WEIGHTED_STATES[0]]):
            return scores, labels, None
        more_scores, more_labels, weights = (
            joined(values[name], (), torch.float64, spec.device) for name in WEIGHTED_STATES
        )
        if not len(scores):
            return more_scores, more_labels, weights
        weights = torch.cat([weights.new_ones(labels.shape), weights])
        return concatenate([scores.to(weights.device), more_scores]), concatenate([labels, more_labels]), weights

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Ranking:
        scores, labels, weights = self._stored(spec, values)
        device = storage_device(scores.device, torch.float64)
        scores, labels = screening.widen(scores.to(device)), labels.to(device)
        if any(fetch_tally(values[TABLE])[BAD : NAN + 1]):
            # Labels were judged when they came. Rows that are out for their scores are rare, and are found only now.
            valid = torch.cat([rows.valid for rows in screening.screen(spec, scores, labels)])
            labels = labels.where(valid.view(labels.shape), -1)
        logits = settings.normalization is not None and bool(self.logits(evidence))
        if self.task == "binary":
            return Exact(scores[None], labels[None], None if weights is None else weights[None], logits, True)
        if self.task == "multilabel":
            return Exact(
                scores.T.contiguous(), labels.T.contiguous(), None if weights is None else weights.T, logits, False
            )
        by_class = scores.new_empty(scores.shape[::-1])
        step = max(1, (1 << (18 if scores.is_cpu else 24)) // spec.classes)
        for start in range(0, len(scores), step):
            piece = scores[start : start + step].T
            if logits:  # With few classes, sums over them are far quicker if rows lie side by side.
                piece = screening.log_odds((piece.contiguous() if spec.classes < 64 else piece)[None])[0]
            by_class[:, start : start + step] = piece
        own = labels == torch.arange(spec.classes, dtype=labels.dtype, device=device)[:, None]
        marks = own.view(torch.int8) - (labels < 0).view(torch.int8)
        return Exact(by_class, marks, None if weights is None else weights.expand_as(marks), logits, False)
