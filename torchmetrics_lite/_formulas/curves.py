"""What exact scores and histograms both read out to, and the ROC and precision-recall curves."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._settings import Settings
from .counts import Ratio


@dataclass(frozen=True)
class Curve:
    """The rows at or above each cut, from the highest cut down. Counts are float64, with an axis for classes first."""

    cuts: Tensor  # in the scores' own units
    tp: Tensor
    fp: Tensor
    positives: Tensor  # with a last axis of 1
    negatives: Tensor
    logits: Tensor | bool
    dtype: torch.dtype  # of thresholds in results
    given: Tensor | None = None  # The thresholds, if the user chose them. Otherwise the cuts part all scores.
    order: Tensor | None = None  # the user's order as indices into ours, unless it is ascending
    binned: bool = False

    def thresholds(self) -> Tensor:
        if self.given is not None:
            return self.given.to(self.dtype)
        return probabilities(self.cuts, self.logits, self.binned).to(self.dtype)

    def rates(self, from_origin: bool) -> tuple[Tensor, Tensor]:
        """False and true positive rates, which are 0 without negatives or positives."""
        fp, tp = (pad(self.fp, (1, 0)), pad(self.tp, (1, 0))) if from_origin else (self.fp, self.tp)
        return Ratio(fp, self.negatives).value(0), Ratio(tp, self.positives).value(0)

    def closed_rates(self) -> tuple[Tensor, Tensor]:
        """The rates from (0, 0) to the point where every row is called positive."""
        ends = (self.fp, self.negatives), (self.tp, self.positives)
        fpr, tpr = (Ratio(pad(torch.cat([rows, total], -1), (1, 0)), total).value(0) for rows, total in ends)
        return fpr, tpr

    def precision(self) -> Tensor:
        """NaN above the highest score where the user chose the thresholds, as in torchmetrics; otherwise 1."""
        return Ratio(self.tp, self.tp + self.fp).value(1 if self.given is None else torch.nan)

    def recall(self, undefined: float = torch.nan) -> Tensor:
        return Ratio(self.tp, self.positives).value(undefined)


def probabilities(cuts: Tensor, logits: Tensor | bool, clamp: bool) -> Tensor:
    if logits is True:
        return cuts.double().sigmoid()
    raw = cuts.clamp(0, 1) if clamp else cuts
    return raw if logits is False else torch.where(logits, cuts.double().sigmoid(), raw)


class Ranking(ABC):
    """Scores against labels for each class, with the totals of shape (classes,), or () if binary."""

    positives: Tensor
    negatives: Tensor
    weighted: bool

    @abstractmethod
    def curves(self) -> Curve | list[Curve]:
        """One Curve if the classes share their cuts, else one for each."""

    @abstractmethod
    def pooled(self) -> "Ranking":
        """All classes as one binary problem."""

    def ordered_share(self) -> Tensor | None:
        """The share of positive-negative pairs in the right order, if there is a shorter way than the curves."""
        return None

    def curve(self) -> Curve:
        """The curve of a binary ranking."""
        curve = self.curves()
        assert isinstance(curve, Curve)
        return curve

    def each(self, formula: Callable[[Curve], Any]) -> Any:
        """A formula's tensor, or its tuple of tensors, for every class."""
        curves = self.curves()
        if isinstance(curves, Curve):
            return formula(curves)
        found = [formula(curve) for curve in curves]
        return torch.stack(found) if isinstance(found[0], Tensor) else tuple(map(torch.stack, zip(*found)))


def roc_points(curve: Curve) -> tuple[Tensor, Tensor, Tensor]:
    """In the order of falling thresholds. Unless the user chose those, the curve starts at (0, 0) and threshold 1."""
    if curve.given is None:
        return *curve.rates(True), pad(curve.thresholds(), (1, 0), value=1)
    return *curve.rates(False), curve.thresholds()


def _roc(curve: Curve) -> tuple[Tensor, ...]:
    points = roc_points(curve)
    return points if curve.order is None else tuple(column[..., curve.order.flip(0)] for column in points)


def _precision_recall(undefined_recall: float, curve: Curve) -> tuple[Tensor, ...]:
    columns = curve.precision(), curve.recall(undefined_recall), curve.thresholds()
    precision, recall, thresholds = (x.flip(-1) if curve.order is None else x[..., curve.order] for x in columns)
    return pad(precision, (0, 1), value=1), pad(recall, (0, 1)), thresholds


def _interpolate(at: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Extends the segment whose index is the number of `x` at or below each place, as torchmetrics does."""
    if len(x) < 2:
        return y.expand_as(at)
    slopes = (y.diff() / x.diff()).where(x.diff() != 0, 0)
    segment = (torch.searchsorted(x.nan_to_num(torch.inf).sort().values, at, right=True) - 1).clamp(0, len(x) - 2)
    return y[segment] + slopes[segment] * (at - x[segment])


def _averaged(points: Callable[[Curve], tuple[Tensor, ...]], ranking: Ranking, average: str | None) -> Any:
    curves = (ranking.pooled() if average == "micro" else ranking).curves()
    x, y, thresholds = points(curves) if isinstance(curves, Curve) else map(list, zip(*map(points, curves)))
    if average != "macro":
        return x, y, thresholds
    every = torch.cat(list(x)).sort().values
    mean = sum(_interpolate(every, *one) for one in zip(x, y)) / len(x)
    thresholds = thresholds.repeat(len(x)) if isinstance(thresholds, Tensor) else torch.cat(thresholds)
    return every, mean, thresholds.sort(descending=points is _roc).values


def averaged_roc(ranking: Ranking, average: str | None) -> Any:
    return _averaged(_roc, ranking, average)


def _rounded(points: Any, dtype: torch.dtype) -> Any:
    *rates, thresholds = points
    return *(x.to(dtype) if isinstance(x, Tensor) else [one.to(dtype) for one in x] for x in rates), thresholds


def roc(ranking: Ranking, settings: Settings) -> Any:
    return _rounded(averaged_roc(ranking, settings.average), settings.dtype)


def precision_recall_curve(ranking: Ranking, settings: Settings) -> Any:
    # Without positives, torchmetrics gives recall 1 in these cases and NaN in the others.
    undefined = 1 if settings.thresholds is None and settings.task != "multiclass" else torch.nan
    return _rounded(_averaged(partial(_precision_recall, undefined), ranking, settings.average), settings.dtype)


def one_sided(consequence: str, needs_negatives: bool, ranking: Ranking, settings: Settings) -> str | None:
    """Says which classes lack positives or negatives, and what comes of that."""
    if settings.average == "micro":
        ranking = ranking.pooled()
    for kind, totals in [("positives", ranking.positives), ("negatives", ranking.negatives)][: 1 + needs_negatives]:
        missing = [c for c, rows in enumerate(totals.reshape(-1).tolist()) if not rows and c != settings.ignored_class]
        if missing and totals.ndim == 0:
            return f"the target has no {kind}, so {consequence}."
        if missing:
            listed = ", ".join(map(str, missing[:10])) + (f" and {len(missing) - 10} more" if len(missing) > 10 else "")
            return f"no {kind} for {'class' if settings.task == 'multiclass' else 'label'} {listed}, so {consequence}."
    return None
