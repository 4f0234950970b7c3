"""The counts at every threshold, and the choice of one."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal, get_args

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._common.errors import warn
from .._common.settings import BELOW_ZERO, Settings
from .._common.text import html_table, pandas
from . import counts as ratios
from .agreement import matthews
from .clustering import Clustering, clusterings
from .counts import WEIGHT_ROUNDING, Counts, Ratio, RatioFormula
from .curves import Curve, Ranking, as_probabilities
from .distributions import t_quantile
from .intervals import wilson

_BINARY = Settings("Sweep", "binary")
_COLUMNS: dict[str, RatioFormula] = {
    "precision": ratios.precision,
    "recall": ratios.recall,
    "specificity": ratios.specificity,
    "accuracy": ratios.accuracy,
    "f1": ratios.f_beta,
}
_COUNTS = ("tp", "fp", "tn", "fn")
_HEADER = ("threshold", *_COLUMNS, *_COUNTS)
_MOST_ROWS = 50  # that are shown in full
_STEPS_OF_A_LONG_SWEEP = 20
_LOST_THRESHOLD = "A threshold is NaN, as no probability can stand for that cut. Use its raw_threshold."
Objective = Literal["f1", "precision", "recall", "specificity", "accuracy", "mcc", "youden"]


@dataclass(frozen=True)
class _Columns:
    tp: Tensor
    fp: Tensor
    tn: Tensor
    fn: Tensor
    precision: Tensor
    recall: Tensor
    specificity: Tensor
    accuracy: Tensor
    f1: Tensor

    @property
    def npv(self) -> Tensor:
        """The negative predictive value, TN / (TN + FN). It is 0 where nothing is called negative."""
        return ratios.negative_predictive_value(self._as_counts(), _BINARY).value(0).to(self.f1.dtype)

    @property
    def positive_likelihood_ratio(self) -> Tensor:
        """Recall / (1 - specificity): what a positive call multiplies the odds by. NaN without false positives."""
        return self._likelihood_ratio(self.tp, self.fp)

    @property
    def negative_likelihood_ratio(self) -> Tensor:
        """(1 - recall) / specificity: what a negative call multiplies the odds by. NaN without true negatives."""
        return self._likelihood_ratio(self.fn, self.tn)

    def _as_counts(self) -> Counts:
        return Counts(
            self.tp.double(), self.fp.double(), self.tn.double(), self.fn.double(), self.tp.is_floating_point()
        )

    def _likelihood_ratio(self, positives: Tensor, negatives: Tensor) -> Tensor:
        """Of a call that this many of the positives and of the negatives get."""
        tp, fp, tn, fn, _ = self._as_counts()
        ratio = (positives / (tp + fn)) / (negatives / (fp + tn))
        return ratio.where(negatives > 0, torch.nan).to(self.f1.dtype)

    def _net_benefit(self, threshold: Tensor) -> Tensor:
        tp, fp, tn, fn, _ = self._as_counts()
        harm = (fp * threshold / (1 - threshold)).where(fp > 0, 0)
        benefit = (tp - harm) / (tp + fp + tn + fn)
        return benefit.where((threshold >= 0) & (threshold <= 1), torch.nan).to(self.f1.dtype)


def _row(thresholds: Tensor, columns: _Columns, index: int | tuple[()] = ()) -> list[str]:
    """The cells under `_HEADER`: of one row of a sweep, or without an index of a point."""
    rates = [f"{getattr(columns, name)[index]:.4f}" for name in _COLUMNS]
    counts = [f"{getattr(columns, name)[index]:.12g}" for name in _COUNTS]
    return [f"{thresholds[index]:.6g}", *rates, *counts]


class _NoThreshold(ValueError):
    """The arguments are sound, but the data have no threshold that suits them."""


@dataclass(frozen=True, repr=False)
class Point(_Columns):
    """One row of a sweep, as 0-d tensors. `raw_threshold` is the same cut in the scores' own units.

    >>> from torchmetrics_lite.functional import binary_threshold_sweep
    >>> binary_threshold_sweep([0.0, 0.1, 0.4, 0.9], [0, 0, 1, 1]).best("f1")
    Point(threshold=0.25, precision=1.0000, recall=1.0000, specificity=1.0000, accuracy=1.0000, f1=1.0000,
          tp=2, fp=0, tn=2, fn=0)
    """

    threshold: Tensor
    raw_threshold: Tensor

    @property
    def net_benefit(self) -> Tensor:
        """TP / N - FP / N * t / (1 - t) at the threshold t. NaN if that is no probability."""
        return self._net_benefit(self.threshold)

    def __repr__(self) -> str:
        rates = ", ".join(f"{name}={getattr(self, name):.4f}" for name in _COLUMNS)
        counts = ", ".join(f"{name}={getattr(self, name):.12g}" for name in _COUNTS)
        return f"Point(threshold={self.threshold:.6g}, {rates}, {counts})"

    def _repr_html_(self) -> str:
        return html_table([_HEADER, _row(self.threshold, self)])


@dataclass(frozen=True, repr=False)
class Sweep(_Columns):
    """Counts and rates when `score > threshold` is positive, for ascending thresholds.

    >>> from torchmetrics_lite.functional import binary_threshold_sweep
    >>> sweep = binary_threshold_sweep([0.1, 0.4, 0.6, 0.9], [0, 1, 0, 1])
    >>> sweep.thresholds.tolist(), sweep.tp.tolist()
    ([0.0, 0.25, 0.5, 0.75, 0.9], [2, 2, 1, 1, 0])
    >>> float(sweep.cheapest(fp_cost=1, fn_cost=10).threshold)
    0.25
    """

    thresholds: Tensor
    raw_thresholds: Tensor
    # Each row's counts hold for the thresholds below its end, down to the previous row's. None for given thresholds.
    _ends: Tensor | None = None
    _dependent_rows: bool = dataclasses.field(default=False, compare=False)  # as of samples or clusters
    _clustering: Clustering | None = dataclasses.field(default=None, compare=False)

    @property
    def net_benefit(self) -> Tensor:
        """TP / N - FP / N * t / (1 - t) at each threshold t. NaN where that is no probability."""
        return self._net_benefit(self.thresholds)

    def __repr__(self) -> str:
        rows = f"{self.tp[0] + self.fn[0]:.12g} positives, {self.fp[0] + self.tn[0]:.12g} negatives"
        return f"Sweep({len(self.tp)} thresholds from {self.thresholds[0]:.6g} to {self.thresholds[-1]:.6g}, {rows})"

    def __str__(self) -> str:
        if len(self.tp) > _MOST_ROWS:
            return repr(self)
        rows = zip(*(getattr(self, name).tolist() for name in ("thresholds", *_COLUMNS)))
        lines = ["".join(f"{name:>12}" for name in ("threshold", *_COLUMNS))]
        return "\n".join(lines + ["".join(f"{value:12.4f}" for value in row) for row in rows])

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each threshold, and every column."""
        names = (*_COUNTS, *_COLUMNS, "npv", "positive_likelihood_ratio", "negative_likelihood_ratio", "net_benefit")
        columns = {"threshold": self.thresholds, "raw_threshold": self.raw_thresholds}
        columns |= {name: getattr(self, name) for name in names}
        return pandas().DataFrame({name: column.tolist() for name, column in columns.items()})

    def _repr_html_(self) -> str:
        """A long sweep shows rows at even steps, from its first to its last."""
        last = len(self.tp) - 1
        steps = last if last < _MOST_ROWS else _STEPS_OF_A_LONG_SWEEP
        indices = [step * last // max(steps, 1) for step in range(steps + 1)]
        table = html_table([_HEADER, *(_row(self.thresholds, self, index) for index in indices)])
        return table if steps == last else f"{table}<p>{len(indices)} of {last + 1:,} thresholds</p>"

    def best(
        self,
        metric: Objective = "f1",
        *,
        min_precision: float | None = None,
        min_recall: float | None = None,
        min_specificity: float | None = None,
        confidence: float | None = None,
    ) -> Point:
        """The point where `metric` is highest, among those that meet the minimums.

        With `confidence`, they must hold for one-sided lower confidence bounds, and so are likely to hold on new data.
        """
        minimums = {"precision": min_precision, "recall": min_recall, "specificity": min_specificity}
        return self._with_warnings(self._best(metric, minimums, confidence))

    def _best(self, metric: Objective, minimums: dict[str, float | None], confidence: float | None) -> Point:
        if metric not in get_args(Objective):
            raise ValueError(f"best: metric must be one of {[*_COLUMNS, 'mcc', 'youden']}, but is {metric!r}.")
        wanted = {name: minimum for name, minimum in minimums.items() if minimum is not None}
        for name, minimum in wanted.items():
            if not 0 <= minimum <= 1:
                raise ValueError(f"best: min_{name} must be from 0 to 1, but is {minimum}.")
        if confidence is not None and not (0.5 < confidence < 1 and wanted):
            raise ValueError("best: confidence must lie between 0.5 and 1, and needs a minimum to apply to.")
        counts = self._counts()
        if metric == "mcc":
            goal = matthews(counts, _BINARY)
        elif metric == "youden":
            goal = ratios.balanced_accuracy(counts, _BINARY)
        else:
            goal = _COLUMNS[metric](counts, _BINARY).value(0)
        if confidence is not None and counts.weighted:
            raise ValueError("best: confidence bounds need counts of rows, but this sweep is weighted.")
        if confidence is not None and self._dependent_rows and self._clustering is None:
            raise ValueError(
                "best: confidence bounds take rows for independent, but these are pixels, tokens or the rows of "
                "clusters. Wrap the sweep in Resampled, and choose from what its compute returns."
            )
        if counts.tp.isnan().all():
            return self._point(goal)
        allowed, met = torch.ones_like(goal, dtype=torch.bool), ""
        for name, minimum in wanted.items():
            ratio = _COLUMNS[name](counts, _BINARY)
            reached = ratio.value(0)
            if confidence is not None:
                reached = self._lower_bound(name, ratio, (1 - confidence) / len(wanted))
            most, least = float(reached[allowed].max()), minimum - WEIGHT_ROUNDING * counts.weighted
            if most < least:
                sure = "" if confidence is None else f" with confidence {confidence}"
                raise _NoThreshold(
                    f"best: no threshold gives {name} {minimum}{sure}{met}. The most it reaches is {most:.4f}."
                )
            allowed &= reached >= least
            met += f" while {name} is at least {minimum}"
        return self._point(goal.where(allowed, -torch.inf))

    def _lower_bound(self, rate: str, ratio: Ratio, risk: float) -> Tensor:
        """Wilson's bound with a continuity correction, which is close to the exact binomial one."""
        (part, whole), critical = ratio, NormalDist().inv_cdf(1 - risk)
        if self._clustering is not None:
            effect = self._clustering.design_effect(rate, self.tp + self.fp)
            part, whole, critical = part / effect, whole / effect, t_quantile(1 - 2 * risk, self._clustering.degrees)
        return wilson(Ratio((part - 0.5).clamp(min=0), whole), critical)[0]

    def cheapest(self, fp_cost: float = 1, fn_cost: float = 1) -> Point:
        """The point with the lowest total cost of errors."""
        if not (0 <= fp_cost < math.inf and 0 <= fn_cost < math.inf and fp_cost + fn_cost > 0):
            raise ValueError(
                f"cheapest: costs must be finite, not negative and not both 0, but are {fp_cost, fn_cost}."
            )
        counts = self._counts()
        return self._with_warnings(self._point(-(fp_cost * counts.fp + fn_cost * counts.fn)))

    def _counts(self) -> Counts:
        counts = self._as_counts()
        for kind, rows in (("positive", counts.tp[0] + counts.fn[0]), ("negative", counts.fp[0] + counts.tn[0])):
            if rows == 0:
                raise _NoThreshold(f"A threshold cannot be chosen without {kind}s, and the target has none.")
        return counts

    def _doubts(self, point: Point) -> list[str]:
        sizes = {"positive": point.tp + point.fn, "negative": point.fp + point.tn}
        lone = [kind for kind, rows in sizes.items() if rows == 1 and not rows.is_floating_point()]
        doubts = [f"The threshold is chosen on a single {kind}, and says little about new data." for kind in lone]
        return doubts + [_LOST_THRESHOLD] * bool(point.threshold.isnan() and not point.raw_threshold.isnan())

    def _with_warnings(self, point: Point) -> Point:
        for doubt in self._doubts(point):
            warn(doubt)
        return point

    def _point(self, goal: Tensor) -> Point:
        """Of the best points, the one with the fewest errors, so that none is needlessly worse in another way."""
        errors, rounding = (self.fp + self.fn).double(), WEIGHT_ROUNDING * self.tp.is_floating_point()
        errors = errors.where(goal >= goal.max() - rounding * goal.max().abs(), torch.inf)
        index = int((errors <= errors.min() * (1 + rounding)).byte().argmax())
        columns = [getattr(self, field.name) for field in dataclasses.fields(_Columns)]
        return Point(*(column[index].clone() for column in (*columns, self.thresholds, self.raw_thresholds)))


def decision_curve(sweep: Sweep) -> tuple[Tensor, Tensor]:
    """Thresholds and their net benefit, close enough to be joined by lines, however few the scores are."""
    if sweep._ends is None:
        return sweep.thresholds, sweep.net_benefit
    grid = torch.linspace(0, 0.9995, 2000, dtype=torch.float64, device=sweep._ends.device)
    rows = torch.searchsorted(sweep._ends, grid, right=True).clamp(max=len(sweep._ends) - 1)
    at_grid = _Columns(*(getattr(sweep, field.name)[rows] for field in dataclasses.fields(_Columns)))
    return grid, at_grid._net_benefit(grid)


class Sweeps(list[Sweep]):
    """A list with a `Sweep` for each label.

    >>> from torchmetrics_lite.functional import multilabel_threshold_sweep
    >>> preds, target = [[0.0, 0.2], [0.25, 0.7], [0.5, 0.4], [1.0, 0.1]], [[0, 0], [0, 0], [1, 0], [1, 0]]
    >>> multilabel_threshold_sweep(preds, target, num_labels=2).best("f1", default=0.5).tolist()
    [0.375, 0.5]
    """

    def best(
        self,
        metric: Objective = "f1",
        *,
        default: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        min_specificity: float | None = None,
        confidence: float | None = None,
        min_positives: int = 1,
    ) -> Tensor:
        """Each label's threshold by `Sweep.best`, in float64 and ready for `threshold=`.

        A label that has fewer than `min_positives` or no negatives, or cannot meet the minimums, gets `default`.
        Without one it raises. A threshold that is tuned on a few positives does worse on new data than `default`.
        """
        if default is not None and not 0 <= default <= 1:
            raise ValueError(f"best: default must be a probability from 0 to 1, but is {default}.")
        minimums = {"precision": min_precision, "recall": min_recall, "specificity": min_specificity}
        positives = [float(one.tp[0] + one.fn[0]) for one in self]
        is_rare = [0 < count < min_positives and min_positives > 1 for count in positives]
        thresholds = []
        labels_by_doubt: dict[str, list[int]] = {}
        for label, one in enumerate(self):
            try:
                if is_rare[label]:
                    raise _NoThreshold(f"It has fewer than min_positives={min_positives}.")
                point = one._best(metric, minimums, confidence)
            except _NoThreshold as reason:
                if default is None:
                    raise ValueError(f"Label {label}: {reason} Pass default= for such labels.") from None
                thresholds.append(one.thresholds.new_full((), default))
                doubts = [f"They have fewer than {min_positives} positives, and get the default."] * is_rare[label]
            else:
                thresholds.append(point.threshold)
                doubts = one._doubts(point)
            for doubt in doubts:
                labels_by_doubt.setdefault(doubt, []).append(label)
        for doubt, labels in labels_by_doubt.items():
            warn(f"{len(labels):,} of the labels, such as {', '.join(map(str, labels[:5]))}: {doubt}")
        return torch.stack(thresholds)


def _between(curve: Curve) -> Tensor:
    """For each of the curve's cuts, and one above them, a cut that takes the same scores by `>` instead of `>=`."""
    cuts = curve.cuts
    if curve.binned:
        return pad(cuts.nextafter(cuts[-1:]), (1, 0), value=torch.inf)  # The last cut is -inf.
    below = pad(cuts, (0, 1), value=-torch.inf)[1:]
    # Beside an infinite score any finite distance will do.
    middle = torch.where(cuts.isinf(), below + 1, torch.where(below.isinf(), cuts - 1, cuts / 2 + below / 2))
    middle = middle.nan_to_num(0)
    middle = middle.where((below < middle) & (middle < cuts), below)
    middle[-1:] = -torch.inf
    return torch.cat([cuts[:1], middle]) if len(cuts) else cuts.new_full((1,), -torch.inf)


def _as_thresholds(raw: Tensor, curve: Curve, called: Tensor) -> Tensor:
    """The probability that gives a count metric each cut's `called` rows, or NaN if there is none."""
    logits = torch.as_tensor(curve.logits, device=raw.device)
    wide = raw.double()
    # The first cut lies on the highest score, so its probability must not round down.
    slack = torch.finfo(torch.float64).eps * (4 - wide.clamp(-1000, 0)) * (raw == raw[0])
    thresholds = torch.where(logits, wide.sigmoid() * (1 + slack), wide).clamp(0, 1)
    is_lowest = ~logits & (wide < 0) & (curve.cuts == 0).any()
    thresholds = thresholds.masked_fill(is_lowest, BELOW_ZERO)
    cuts = torch.where(logits, thresholds.logit(), thresholds).to(raw.dtype)
    edges = curve.cuts
    if curve.binned:  # Hardly any score lies within rounding of an edge.
        edges, cuts = edges.nextafter(edges[-1:]).float(), cuts.float()
    reached = torch.searchsorted(-edges, -cuts, right=curve.binned).clamp(max=called.shape[-1] - 1)
    return thresholds.masked_fill((called[..., reached] != called).reshape(-1, len(raw)).any(0), torch.nan)


def _sweeps(curve: Curve, weighted: bool, settings: Settings) -> list[Sweep]:
    """One for each class of the curve."""
    if curve.given is None:
        raw = _between(curve)
        tp, fp = curve.closed_counts()
        # No cut is below a score of -inf, and the lowest bin may hold one.
        if curve.binned or (len(curve.cuts) and curve.cuts[-1] == -torch.inf):
            raw, tp, fp = raw[:-1], tp[..., :-1], fp[..., :-1]
        thresholds = raw if settings.normalization is None else _as_thresholds(raw, curve, tp + fp)
        ends = pad(curve.cuts, (1, 0), value=torch.inf)[: len(raw)]
        ends = (ends if settings.normalization is None else as_probabilities(ends, curve.logits)).double().flip(0)
    else:
        raw, tp, fp, thresholds, ends = curve.cuts, curve.tp, curve.fp, curve.given, None
    tp, fp = tp.flip(-1), fp.flip(-1)
    counts = Counts(tp, fp, curve.negatives - fp, curve.positives - tp, weighted)
    columns = [counts.shown(count) for count in counts[:4]]
    columns += [ratio(counts, _BINARY).value(0).to(settings.dtype) for ratio in _COLUMNS.values()]
    cuts = thresholds.double().flip(0), raw.double().flip(0), ends
    return [Sweep(*(rows + cuts)) for rows in zip(*map(torch.atleast_2d, columns))]


def sweep(ranking: Ranking, settings: Settings) -> Sweep | Sweeps:
    sweeps = [one for curve in ranking.curves() for one in _sweeps(curve, ranking.weighted, settings)]
    return sweeps[0] if settings.task == "binary" else Sweeps(sweeps)


def lost_thresholds(result: Sweep | Sweeps) -> str | None:
    sweeps = result if isinstance(result, Sweeps) else [result]
    return _LOST_THRESHOLD if any(one.thresholds.isnan().any() for one in sweeps) else None


def of_dependent_rows(result: Sweep | Sweeps) -> Sweep | Sweeps:
    if isinstance(result, Sweeps):
        return Sweeps(dataclasses.replace(one, _dependent_rows=True) for one in result)
    return dataclasses.replace(result, _dependent_rows=True)


def of_buckets(result: Sweep | Sweeps, whole: Ranking, buckets: Iterator[Ranking]) -> Sweep | Sweeps:
    sweeps = result if isinstance(result, Sweeps) else [result]
    found = [dataclasses.replace(one, _clustering=own) for one, own in zip(sweeps, clusterings(whole, buckets))]
    return Sweeps(found) if isinstance(result, Sweeps) else found[0]
