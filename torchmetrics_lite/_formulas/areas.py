"""Single numbers from curves: areas and the equal error rate."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from .._common.settings import Settings
from .counts import Ratio, mean
from .curves import Curve, Ranking, macro_roc

_Scale = Callable[[Tensor], Tensor]


def _area_between(x: Tensor, y: Tensor, low: float, high: float, scale: _Scale = torch.positive) -> Tensor:
    """Trapezoids under the part of a rising curve from x = low to high, with widths taken on `scale`."""
    slopes = (y.diff() / x.diff()).nan_to_num_(0, 0, 0)
    inside = x.clamp(low, high)
    middles = y[..., :-1] + slopes * ((inside[..., :-1] + inside[..., 1:]) / 2 - x[..., :-1])
    return (scale(inside).diff() * middles).sum(-1)


def _summed(area: Callable[[Curve], Tensor], ranking: Ranking) -> Tensor:
    """Each class's area, as the sum over the pieces of its curve."""
    areas: Tensor = ranking.each(lambda curve: sum(map(area, curve.pieces())))
    return areas


def _roc_area(fpr: Tensor, tpr: Tensor, max_fpr: float | None) -> Tensor:
    return torch.trapezoid(tpr, fpr) if max_fpr is None or max_fpr == 1 else _area_between(fpr, tpr, 0, max_fpr)


def _standardised(area: Tensor, max_fpr: float | None) -> Tensor:
    """McClish's correction of a partial area, which gives chance 0.5 and a perfect model 1."""
    if max_fpr is None or max_fpr == 1:
        return area
    chance = max_fpr**2 / 2
    return (1 + (area - chance) / (max_fpr - chance)) / 2


def class_average(
    per_class: Callable[[Ranking], Tensor], ranking: Ranking, settings: Settings, needs_negatives: bool = True
) -> Tensor:
    """Averages an area, which is NaN and left out for a class without the rows that it needs."""
    ranking = ranking.chosen(settings)
    if settings.average == "micro":
        ranking = ranking.pooled()
    areas = per_class(ranking)
    defined = ranking.positives > 0
    if needs_negatives:
        defined = defined & (ranking.negatives > 0)
    return _mean(areas.where(defined, torch.nan), ranking, settings)


def _mean(values: Tensor, ranking: Ranking, settings: Settings) -> Tensor:
    if settings.average in (None, "micro"):
        return values
    return mean(values, ranking.positives if settings.average == "weighted" else torch.ones_like(values), torch.nan)


def _one_vs_one(ranking: Ranking, settings: Settings) -> Tensor:
    """Hand and Till's mean over the pairs of classes that have rows. Weighted, a pair counts by its rows."""
    shares, rows = ranking.pairwise_shares(), ranking.positives
    pairs = (rows[:, None] > 0) & (rows > 0)
    pairs.fill_diagonal_(False)
    weights = pairs * (rows[:, None] + rows) if settings.average == "weighted" else pairs
    return mean(shares.flatten(), weights.flatten(), torch.nan)


def auroc(ranking: Ranking, settings: Settings) -> Tensor:
    if settings.multi_class == "ovo":
        return _one_vs_one(ranking.chosen(settings), settings)

    def per_class(ranking: Ranking) -> Tensor:
        share = ranking.ordered_share() if settings.max_fpr is None else None
        if share is None:
            share = _summed(lambda piece: _roc_area(*piece.closed_rates(), settings.max_fpr), ranking)
        return _standardised(share, settings.max_fpr)

    return class_average(per_class, ranking, settings)


def auroc_bounds(ranking: Ranking, settings: Settings) -> tuple[Tensor, Tensor]:
    """The areas if all pairs within a bin are in the wrong order, and if all are in the right order."""

    def staircase(curve: Curve, rise_first: bool) -> Tensor:
        x, y = (rate.repeat_interleave(2, -1) for rate in curve.closed_rates())
        x, y = (x[..., :-1], y[..., 1:]) if rise_first else (x[..., 1:], y[..., :-1])
        return _standardised(_roc_area(x, y, settings.max_fpr), settings.max_fpr)

    return _bounds(staircase, ranking, settings, needs_negatives=True)


def average_precision_bounds(ranking: Ranking, settings: Settings) -> tuple[Tensor, Tensor]:
    """The areas if a bin's positives come one by one after its negatives, and if they all tie before them."""

    def area(curve: Curve, positives_first: bool) -> Tensor:
        tp, fp = curve.closed_counts()
        found, before = tp.diff(), fp[..., :-1] if positives_first else fp[..., 1:]
        if positives_first:
            summed = found * Ratio(tp[..., 1:], tp[..., 1:] + before).value(0)
        elif curve.weighted:  # the integral of the precision, which bounds its sum for any weights
            summed = found - before * Ratio(found, tp[..., :-1] + before).value(0).where(before > 0, 0).log1p()
        else:  # The precisions are 1 - before / rank, and a difference of digammas sums 1 / rank.
            summed = found - before * ((tp[..., 1:] + before + 1).digamma() - (tp[..., :-1] + before + 1).digamma())
        return (summed / curve.positives).sum(-1)

    return _bounds(area, ranking, settings, needs_negatives=False)


def _bounds(
    area: Callable[[Curve, bool], Tensor], ranking: Ranking, settings: Settings, needs_negatives: bool
) -> tuple[Tensor, Tensor]:
    def bound(upper: bool) -> Tensor:
        exact = class_average(lambda own: own.each(lambda c: area(c, upper)), ranking, settings, needs_negatives)
        # Rounded outwards, with a margin for the rounding of the sums.
        exact = (exact + (1e-14 if upper else -1e-14)).clamp(0, 1)
        rounded = exact.to(settings.dtype)
        inward = rounded < exact if upper else rounded > exact
        return torch.where(inward, rounded.nextafter(torch.full_like(rounded, float(upper))), rounded)

    return bound(False), bound(True)


def precision_area(tp: Tensor, fp: Tensor, positives: Tensor) -> Tensor:
    """Each step of recall times the precision after it. The first point only says where recall starts."""
    precision = Ratio(tp, tp + fp).value(0)
    return (tp.diff() / positives * precision[..., 1:]).sum(-1)


def average_precision(ranking: Ranking, settings: Settings) -> Tensor:
    def per_class(ranking: Ranking) -> Tensor:
        if (area := ranking.mean_precision()) is not None:
            return area
        return _summed(lambda piece: precision_area(*piece.closed_counts(), piece.positives), ranking)

    return class_average(per_class, ranking, settings, needs_negatives=False)


def log_auc(ranking: Ranking, settings: Settings) -> Tensor:
    low, high = settings.fpr_range

    def per_class(ranking: Ranking) -> Tensor:
        areas = _summed(lambda piece: _area_between(*piece.closed_rates(), low, high, torch.log), ranking)
        return areas / math.log(high / low)

    return class_average(per_class, ranking, settings)


def _closest_errors(fpr: Tensor, tpr: Tensor) -> tuple[Tensor, Tensor]:
    """The first point at which the two error rates are closest, on a last axis of 1."""
    # In float32, so that of two points that are equally close it takes the one that torchmetrics takes.
    index = (fpr.float() - (1 - tpr.float())).abs().argmin(-1, keepdim=True)
    return fpr.gather(-1, index), tpr.gather(-1, index)


def equal_error_rate(ranking: Ranking, settings: Settings) -> Tensor:
    def mean_error(fpr: Tensor, tpr: Tensor) -> Tensor:
        fpr, tpr = _closest_errors(fpr, tpr)
        return ((fpr + 1 - tpr) / 2).squeeze(-1)

    def of_curve(curve: Curve) -> Tensor:
        fpr, tpr = zip(*(_closest_errors(*piece.rates()) for piece in curve.pieces()))
        return mean_error(torch.cat(fpr, -1), torch.cat(tpr, -1))

    if settings.average == "macro":
        rate = mean_error(*macro_roc(list(ranking.curves())))
        return rate.where(((ranking.positives > 0) & (ranking.negatives > 0)).any(), torch.nan)
    return class_average(lambda ranking: ranking.each(of_curve), ranking, settings)
