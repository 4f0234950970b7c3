"""What exact scores and histograms both read out to, and the ROC and precision-recall curves."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._common.devices import as_list
from .._common.settings import Settings
from .counts import WEIGHT_ROUNDING, Ratio

_CPU_PIECE = 1 << 16  # points, so that a formula's temporaries stay in the cache
_DEVICE_PIECE = 1 << 22
_VERTICAL = 1e-9  # A narrower segment of a ROC curve counts as a jump: its slope would swamp a sum of slopes.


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
    given: Tensor | None = None  # The thresholds, if the user chose them. Otherwise the last cut takes all rows.
    order: Tensor | None = None  # the user's order as indices into ours, unless it is ascending
    binned: bool = False
    weighted: bool = False
    before: tuple[Tensor, Tensor] | None = None  # tp and fp of the point before, if this is a piece of a longer curve

    @property
    def _piece_size(self) -> int:
        return _CPU_PIECE if self.cuts.is_cpu else _DEVICE_PIECE

    @property
    def rounding(self) -> float:
        """How far two rates may differ and still be the same."""
        return WEIGHT_ROUNDING if self.weighted else 0.0

    def pieces(self) -> Iterator["Curve"]:
        """The curve in consecutive parts, so that a formula needs little memory however long the curve is."""
        size = self._piece_size
        if self.binned or len(self.cuts) <= size:
            yield self
            return
        before = None
        for cuts, tp, fp in zip(self.cuts.split(size), self.tp.split(size), self.fp.split(size)):
            yield replace(self, cuts=cuts, tp=tp, fp=fp, before=before)
            before = tp[-1:], fp[-1:]

    def closed_counts(self) -> tuple[Tensor, Tensor]:
        """tp and fp with both ends: from where no row is called positive to where every row is."""
        none = torch.zeros_like(self.positives)
        first_tp, first_fp = self.before or (none, none)
        tp, fp = [first_tp, self.tp], [first_fp, self.fp]
        if self.given is not None:
            tp.append(self.positives)
            fp.append(self.negatives)
        return torch.cat(tp, -1), torch.cat(fp, -1)

    def closed_rates(self) -> tuple[Tensor, Tensor]:
        """The rates from (0, 0) to (1, 1)."""
        tp, fp = self.closed_counts()
        return Ratio(fp, self.negatives).value(0), Ratio(tp, self.positives).value(0)

    def roc_counts(self) -> tuple[Tensor, Tensor]:
        """tp and fp at the points of the ROC curve, which starts at (0, 0) unless the user chose the thresholds."""
        return self.closed_counts() if self.given is None else (self.tp, self.fp)

    def rates(self, undefined: float = 0) -> tuple[Tensor, Tensor]:
        """False and true positive rates at those points, which are `undefined` without negatives or positives."""
        tp, fp = self.roc_counts()
        return Ratio(fp, self.negatives).value(undefined), Ratio(tp, self.positives).value(undefined)

    def precision(self) -> Tensor:
        """NaN above the highest score where the user chose the thresholds, as in torchmetrics; otherwise 1."""
        return Ratio(self.tp, self.tp + self.fp).value(1 if self.given is None else torch.nan)

    def recall(self, undefined: float = torch.nan) -> Tensor:
        return Ratio(self.tp, self.positives).value(undefined)

    def thresholds(self, at: Tensor | None = None) -> Tensor:
        """For each point, or those `at` some indices, the threshold that gives it under `>=`. Always a new tensor."""
        if self.given is not None:
            return (self.given if at is None else self.given[at]).to(self.dtype, copy=True)
        cuts = self.cuts if at is None else self.cuts[at]
        if self.logits is True:
            return self._from_logits(cuts, at)
        raw = self._within_unit_range(cuts) if self.binned else cuts
        if self.logits is False:
            return raw.to(self.dtype, copy=True)
        return torch.where(self.logits, self._from_logits(cuts, at), raw.to(self.dtype))

    def threshold_above_all(self) -> Tensor:
        """The threshold of the point (0, 0), with shape (1,): 1, or infinity if a score reaches that."""
        if not len(self.cuts):
            return self.cuts.new_ones(1, dtype=self.dtype)
        highest = self.cuts.where(self.tp + self.fp > 0, -torch.inf).max() if self.binned else self.cuts[0]
        highest = as_probabilities(highest.reshape(1), self.logits).to(self.dtype)
        return torch.ones_like(highest).where(highest < 1, torch.inf)

    def _within_unit_range(self, edges: Tensor) -> Tensor:
        """Bin edges beyond 0 and 1 are shown as 0 and 1, unless there are scores out there."""
        rows = self.tp + self.fp
        any_from_one = ((rows > 0) & (self.cuts >= 1)).any()
        any_below_zero = (rows.where(self.cuts >= 0, 0).amax(-1) < rows[..., -1]).any()
        edges = edges.where(any_from_one, edges.clamp(max=1))
        return edges.where(any_below_zero, edges.clamp(min=0))

    def _from_logits(self, cuts: Tensor, at: Tensor | None) -> Tensor:
        """Probabilities that are rounded down, so that the row on a cut is not lost."""
        if self.binned:
            return _round_down(cuts.double().sigmoid(), self.dtype)
        if at is not None:
            last = len(self.cuts) - 1
            return _with_slack(cuts, self.cuts[(at + 1).clamp(max=last)].where(at < last, -torch.inf))
        following = pad(cuts, (0, 1), value=-torch.inf)[1:]
        return torch.cat(list(map(_with_slack, cuts.split(self._piece_size), following.split(self._piece_size))))


def _with_slack(logits: Tensor, following: Tensor) -> Tensor:
    """Probabilities that allow for the rounding in the user's own sigmoid or softmax, if the next score leaves room."""
    exact = logits.double().sigmoid()
    slack = torch.finfo(logits.dtype).eps * (4 - logits.double().clamp(-1000, 0))
    lowered = exact * (1 - slack)
    has_room = lowered > following.double().sigmoid() * (1 + slack)
    return _round_down(lowered.where(has_room, exact), logits.dtype)


def as_probabilities(cuts: Tensor, logits: Tensor | bool) -> Tensor:
    if isinstance(logits, Tensor):
        return torch.where(logits, cuts.double().sigmoid(), cuts)
    return cuts.double().sigmoid() if logits else cuts


def _round_down(probabilities: Tensor, dtype: torch.dtype) -> Tensor:
    rounded = probabilities.to(dtype)
    return rounded.where(rounded <= probabilities, rounded.nextafter(torch.zeros_like(rounded)))


class Ranking(ABC):
    """Scores against labels for each class, with the totals of shape (classes,), or () if binary."""

    positives: Tensor
    negatives: Tensor
    weighted: bool
    shares_cuts: bool  # whether one Curve holds all classes

    @abstractmethod
    def curves(self) -> Iterator[Curve]:
        """One Curve if the classes share their cuts, else one for each, made only when it is asked for."""

    @abstractmethod
    def pooled(self) -> "Ranking":
        """All classes as one binary problem."""

    @abstractmethod
    def of_classes(self, indices: tuple[int, ...]) -> "Ranking":
        """Only these classes, in this order, each still against all rows."""

    def chosen(self, settings: Settings) -> "Ranking":
        """The classes that the settings choose. By default, all."""
        return self if settings.chosen_classes is None else self.of_classes(settings.chosen_classes)

    def pairwise_shares(self) -> Tensor:
        """At [a, b], how often class a's score puts a row of a above a row of b. Only exact multiclass scores tell."""
        raise NotImplementedError

    def ordered_share(self) -> Tensor | None:
        """The share of positive-negative pairs in the right order, if there is a shorter way than the curves."""
        return None

    def mean_precision(self) -> Tensor | None:
        """The same for the average precision."""
        return None

    def in_extreme_orders(self) -> "tuple[Ranking, Ranking] | None":
        """With each bin's positives after its negatives, and before them. None unless the bins are our choice."""
        return None

    @cached_property
    def operating_points(self) -> dict[Any, Any]:
        """Those found so far, by rule and settings, so that a warning about one need not sort the scores again."""
        return {}

    def curve(self) -> Curve:
        """The curve of a binary ranking."""
        (curve,) = self.curves()
        return curve

    def each(self, formula: Callable[[Curve], Any]) -> Any:
        """A formula's tensor, or its tuple of tensors, for every class."""
        found = list(map(formula, self.curves()))
        if self.shares_cuts:
            return found[0]
        return torch.stack(found) if isinstance(found[0], Tensor) else tuple(map(torch.stack, zip(*found)))


def _roc_thresholds(curve: Curve) -> Tensor:
    if curve.given is not None:
        return curve.thresholds()
    return torch.cat([curve.threshold_above_all(), curve.thresholds()])


def _roc(curve: Curve, settings: Settings) -> tuple[Tensor, ...]:
    """In the order of falling thresholds, or the reverse of the user's."""
    fpr, tpr = curve.rates(torch.nan)
    columns = fpr.to(settings.dtype), tpr.to(settings.dtype), _roc_thresholds(curve)
    return columns if curve.order is None else tuple(column[..., curve.order.flip(0)] for column in columns)


def _precision_recall(curve: Curve, settings: Settings) -> tuple[Tensor, ...]:
    """In the order of rising thresholds, or the user's."""
    columns = curve.precision().to(settings.dtype), curve.recall().to(settings.dtype), curve.thresholds()
    precision, recall, thresholds = (x.flip(-1) if curve.order is None else x[..., curve.order] for x in columns)
    return pad(precision, (0, 1), value=1), pad(recall, (0, 1)), thresholds


def _each_curve(points: Callable[[Curve, Settings], tuple[Tensor, ...]], ranking: Ranking, settings: Settings) -> Any:
    """Three tensors if the classes share their cuts, else three lists."""
    if settings.average == "micro":
        ranking = ranking.pooled()
    found = [points(curve, settings) for curve in ranking.curves()]
    return found[0] if ranking.shares_cuts else tuple(map(list, zip(*found)))


def _flat(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


def _pooled_thresholds(thresholds: Callable[[Curve], Tensor], curves: list[Curve]) -> Tensor:
    """Those of all classes, ascending. A macro curve averages at equal rates, so they belong to none of its points."""
    return _flat([thresholds(curve).expand(*curve.tp.shape[:-1], -1) for curve in curves]).sort().values


def macro_roc(curves: list[Curve]) -> tuple[Tensor, Tensor]:
    """The mean true positive rate of the classes with both kinds of row, at every false positive rate of any class.

    A sum of polylines is a polyline. Its jumps and changes of slope are those of all classes, in one sorted pass.
    """
    places, jumps, bends, counted = [], [], [], []
    for curve in curves:
        fpr, tpr = curve.closed_rates()
        counted.append((curve.positives > 0) & (curve.negatives > 0))
        run, rise = fpr.diff(), tpr.diff() * counted[-1]
        vertical = run < _VERTICAL
        places.append(fpr)
        jumps.append(pad(rise * vertical, (1, 0)))
        bends.append(pad((rise / run).where(~vertical, 0), (1, 1)).diff())
    x, order = _flat(places).sort()
    slopes = _flat(bends)[order].cumsum(0)
    heights = (_flat(jumps)[order] + pad(slopes[:-1] * x.diff(), (1, 0))).cumsum(0)
    heights = heights.cummax(0).values  # Rounding must not turn the curve back.
    at = x if curves[0].given is None else _flat([curve.rates()[0] for curve in curves]).sort().values
    total = heights[torch.searchsorted(x, at, right=True) - 1]
    return at, (total / _flat(counted).sum()).clamp(0, 1)


def _macro_precision_recall(curves: list[Curve]) -> tuple[Tensor, Tensor]:
    """The mean precision of the classes with positives, at every recall of any class, by falling recall.

    A class's precision is that of its first point to reach the recall, so the area is the macro average precision.
    """
    places, jumps, counted = [], [], []
    for curve in curves:
        tp, fp = curve.closed_counts()
        counted.append(curve.positives > 0)
        places.append(Ratio(tp, curve.positives).value(0)[..., :-1])
        jumps.append(Ratio(tp, tp + fp).value(1).diff() * counted[-1])
    x, order = _flat(places).sort()
    changes = pad(_flat(jumps)[order].cumsum(0), (1, 0))
    recall = _flat([pad(curve.recall(0), (0, 1)) for curve in curves]).sort(descending=True).values
    precision = 1 + changes[torch.searchsorted(x, recall)] / _flat(counted).sum()
    return precision.clamp(0, 1), recall


def roc(ranking: Ranking, settings: Settings) -> Any:
    if settings.average != "macro":
        return _each_curve(_roc, ranking, settings)
    curves = list(ranking.curves())
    fpr, tpr = macro_roc(curves)
    return fpr.to(settings.dtype), tpr.to(settings.dtype), _pooled_thresholds(_roc_thresholds, curves).flip(0)


def precision_recall_curve(ranking: Ranking, settings: Settings) -> Any:
    if settings.average != "macro":
        return _each_curve(_precision_recall, ranking, settings)
    curves = list(ranking.curves())
    precision, recall = _macro_precision_recall(curves)
    return precision.to(settings.dtype), recall.to(settings.dtype), _pooled_thresholds(Curve.thresholds, curves)


def one_sided(consequence: str, needs_negatives: bool, ranking: Ranking, settings: Settings) -> str | None:
    """Says which classes lack positives or negatives, and what comes of that."""
    ranking = ranking.chosen(settings)
    if settings.average == "micro":
        ranking = ranking.pooled()
    needed = {"positives": ranking.positives}
    if needs_negatives:
        needed["negatives"] = ranking.negatives
    for kind, totals in needed.items():
        by_class = zip(settings.chosen_classes or range(totals.numel()), as_list(totals.reshape(-1)))
        missing = [c for c, rows in by_class if not rows and (totals.ndim == 0 or c != settings.ignored_class)]
        if not missing:
            continue
        if totals.ndim == 0:
            return f"the target has no {kind}, so {consequence}."
        if settings.average in ("macro", "weighted"):
            consequence = "it is left out of the average, which is NaN if none remains"
        shown = [settings.class_names[c] if settings.class_names else str(c) for c in missing[:10]]
        listed = ", ".join(shown) + (f" and {len(missing) - 10} more" if len(missing) > 10 else "")
        return f"no {kind} for {'class' if settings.task == 'multiclass' else 'label'} {listed}, so {consequence}."
    return None


def lacks_a_side(needs_negatives: bool, ranking: Ranking, settings: Settings) -> Tensor:
    """For each value, whether it lacks positives or negatives. An average does only if all its classes do."""
    ranking = ranking.chosen(settings)
    if settings.average == "micro":
        ranking = ranking.pooled()
    lacking = (ranking.positives == 0) | ((ranking.negatives == 0) & needs_negatives)
    return lacking if settings.average is None else lacking.all()
