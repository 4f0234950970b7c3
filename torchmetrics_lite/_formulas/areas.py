"""Single numbers from curves: areas and operating points."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._settings import Settings
from .counts import Ratio, mean
from .curves import Curve, Ranking, averaged_roc, roc_points

_Scale = Callable[[Tensor], Tensor]


def _area_between(x: Tensor, y: Tensor, low: float, high: float, scale: _Scale = torch.positive) -> Tensor:
    """Trapezoids under the part of a rising curve from x = low to high, with widths taken on `scale`."""
    slopes = (y.diff() / x.diff()).nan_to_num_(0, 0, 0)
    inside = x.clamp(low, high)
    middles = y[..., :-1] + slopes * ((inside[..., :-1] + inside[..., 1:]) / 2 - x[..., :-1])
    return (scale(inside).diff() * middles).sum(-1)


def _roc_area(fpr: Tensor, tpr: Tensor, max_fpr: float | None) -> Tensor:
    if max_fpr is None or max_fpr == 1:
        return torch.trapezoid(tpr, fpr)
    chance = max_fpr**2 / 2  # McClish's correction gives chance 0.5 and a perfect model 1.
    return (1 + (_area_between(fpr, tpr, 0, max_fpr) - chance) / (max_fpr - chance)) / 2


def class_average(
    per_class: Callable[[Ranking], Tensor], ranking: Ranking, settings: Settings, needs_negatives: bool = True
) -> Tensor:
    """Averages an area, which is NaN and left out for a class without the rows that it needs."""
    if settings.average == "micro":
        ranking = ranking.pooled()
    areas = per_class(ranking)
    defined = (ranking.positives * ranking.negatives if needs_negatives else ranking.positives).bool()
    return _mean(areas.where(defined, torch.nan), ranking, settings)


def _mean(values: Tensor, ranking: Ranking, settings: Settings) -> Tensor:
    if settings.average in (None, "micro"):
        return values
    return mean(values, ranking.positives if settings.average == "weighted" else torch.ones_like(values), torch.nan)


def auroc(ranking: Ranking, settings: Settings) -> Tensor:
    def per_class(ranking: Ranking) -> Tensor:
        share = ranking.ordered_share() if settings.max_fpr is None else None
        if share is None:
            share = ranking.each(lambda curve: _roc_area(*curve.rates(curve.given is None), settings.max_fpr))
        return share

    return class_average(per_class, ranking, settings)


def auroc_bounds(ranking: Ranking, settings: Settings) -> tuple[Tensor, Tensor]:
    """The areas if all pairs within a bin are in the wrong order, and if all are in the right order."""

    def staircase(curve: Curve, rise_first: bool) -> Tensor:
        x, y = (rate.repeat_interleave(2, -1) for rate in curve.closed_rates())
        x, y = (x[..., :-1], y[..., 1:]) if rise_first else (x[..., 1:], y[..., :-1])
        return _roc_area(x, y, settings.max_fpr)

    def bound(upper: bool) -> Tensor:
        exact = class_average(lambda ranking: ranking.each(lambda c: staircase(c, upper)), ranking, settings)
        # Rounded outwards, with a margin for the rounding of the sums.
        exact = (exact + (1e-14 if upper else -1e-14)).clamp(0, 1)
        rounded = exact.to(settings.dtype)
        inward = rounded < exact if upper else rounded > exact
        return torch.where(inward, rounded.nextafter(torch.full_like(rounded, float(upper))), rounded)

    return bound(False), bound(True)


def precision_area(tp: Tensor, fp: Tensor, positives: Tensor) -> Tensor:
    return (pad(tp, (1, 0)).diff() * Ratio(tp, tp + fp).value(0) / positives).sum(-1)


def average_precision(ranking: Ranking, settings: Settings) -> Tensor:
    def per_class(ranking: Ranking) -> Tensor:
        areas: Tensor = ranking.each(lambda curve: precision_area(curve.tp, curve.fp, curve.positives))
        return areas

    return class_average(per_class, ranking, settings, needs_negatives=False)


def _if_any_rows(values: Tensor, ranking: Ranking) -> Tensor:
    return values.where((ranking.positives + ranking.negatives).any(), torch.nan)


def log_auc(ranking: Ranking, settings: Settings) -> Tensor:
    low, high = settings.fpr_range
    areas = ranking.each(lambda curve: _area_between(*curve.closed_rates(), low, high, torch.log))
    return _if_any_rows(_mean(areas / math.log(high / low), ranking, settings), ranking)


def _at(index: Tensor, values: Tensor) -> Tensor:
    return values.expand(*index.shape[:-1], -1).gather(-1, index).squeeze(-1)


def equal_error_rate(ranking: Ranking, settings: Settings) -> Tensor:
    def crossing(fpr: Tensor, tpr: Tensor) -> Tensor:
        # In float32, so that of two points that are equally close it takes the one that torchmetrics takes.
        gaps = (fpr.float() - (1 - tpr.float())).abs()
        return _at(gaps.argmin(-1, keepdim=True), (fpr + 1 - tpr) / 2)

    if settings.average is None:
        return _if_any_rows(ranking.each(lambda curve: crossing(*roc_points(curve)[:2])), ranking)
    return _if_any_rows(crossing(*averaged_roc(ranking, settings.average)[:2]), ranking)


def _best_precision_recall(ranking: Ranking, settings: Settings, of_recall: bool) -> tuple[Tensor, Tensor]:
    """The best value under the constraint, then the best of the other rate, then the highest threshold."""

    def best(curve: Curve) -> tuple[Tensor, Tensor]:
        rates = [pad(rate, (0, 1)).nan_to_num_(-1) for rate in (curve.precision(), curve.recall())]
        value, other = reversed(rates) if of_recall else rates
        value = value.where(other >= (settings.min_precision if of_recall else settings.min_recall), 0).clamp_(min=0)
        top = value.amax(-1, keepdim=True)
        threshold = _at(other.where(value == top, -2).argmax(-1, keepdim=True), pad(curve.thresholds(), (0, 1)))
        return top.squeeze(-1).to(settings.dtype), threshold.where(top.squeeze(-1) > 0, torch.nan)

    return ranking.each(best)  # type: ignore[no-any-return]


def recall_at_precision(ranking: Ranking, settings: Settings) -> tuple[Tensor, Tensor]:
    return _best_precision_recall(ranking, settings, of_recall=True)


def precision_at_recall(ranking: Ranking, settings: Settings) -> tuple[Tensor, Tensor]:
    return _best_precision_recall(ranking, settings, of_recall=False)


def _best_roc(ranking: Ranking, settings: Settings, of_sensitivity: bool) -> tuple[Tensor, Tensor]:
    """The first point with the best value under the constraint, or 0 at threshold 1e6 if there is none."""

    def best(curve: Curve) -> tuple[Tensor, Tensor]:
        _, sensitivity, thresholds = roc_points(curve)
        rejected = curve.negatives - pad(curve.fp, (int(curve.given is None), 0))
        specificity = Ratio(rejected, curve.negatives).value(1)
        value, other = (sensitivity, specificity) if of_sensitivity else (specificity, sensitivity)
        value = value.where(other >= (settings.min_specificity if of_sensitivity else settings.min_sensitivity), -1)
        top, index = value.max(-1, keepdim=True)
        top = top.squeeze(-1)
        return top.clamp(min=0).to(settings.dtype), _at(index, thresholds).where(top >= 0, 1e6)

    return ranking.each(best)  # type: ignore[no-any-return]


def sensitivity_at_specificity(ranking: Ranking, settings: Settings) -> tuple[Tensor, Tensor]:
    return _best_roc(ranking, settings, of_sensitivity=True)


def specificity_at_sensitivity(ranking: Ranking, settings: Settings) -> tuple[Tensor, Tensor]:
    return _best_roc(ranking, settings, of_sensitivity=False)
