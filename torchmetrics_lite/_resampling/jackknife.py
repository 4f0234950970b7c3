"""The delete-a-bucket jackknife. docs/intervals.md gives the reasons for each step, and the coverage."""

import math

import torch
from torch import Tensor

from .._common.errors import warn
from .._formulas import margins
from .._formulas.intervals import Interval, quantile
from .._formulas.margins import FEW, Sides
from .._formulas.student import t_quantile
from .corrections import Corrections, corrections_for, effective_buckets
from .replicates import Replicates

_ROUNDING = 1e-12  # of the value; a smaller standard error is none
_LEAST_DEGREES = 12


def jackknife_variance(left_out: Tensor, rows: list[int]) -> tuple[Tensor, int]:
    """The variance of a value and its degrees of freedom, from the value without each bucket, on the first axis.

    Buckets without rows do not count. With fewer than two others the variance is NaN.
    """
    moved = left_out[torch.tensor(rows) > 0]
    buckets = len(moved)
    if buckets < 2:
        return torch.full_like(left_out[0], torch.nan), 0
    return (moved - moved.mean(0)).square().sum(0) * (buckets - 1) / buckets, buckets - 1


def interval_of(replicates: Replicates, level: float) -> Interval:
    """Warns where it may be too narrow. Its ends are NaN where the rows say nothing of the spread."""
    if replicates.among is not None:
        all_classes, place = replicates.among
        return interval_of(all_classes, level).of_class(place)
    if level not in replicates.intervals:
        replicates.intervals[level] = _interval(replicates, level)
    return replicates.intervals[level]


def _interval(replicates: Replicates, level: float) -> Interval:
    value = replicates.value
    if not any(replicates.rows):
        nothing = torch.full_like(value, torch.nan).tolist()
        return Interval(nothing, nothing, nothing, "jackknife")
    corrections, moved = corrections_for(replicates), replicates.left_out[torch.tensor(replicates.rows) > 0]
    error = jackknife_variance(replicates.left_out, replicates.rows)[0].sqrt()
    bias = (len(moved) - 1) * (moved.mean(0) - value) if corrections.is_smooth else torch.zeros_like(value)
    plain = _t_margins(moved, error, float(effective_buckets(corrections.sizes.sum(1))), level)
    lowest, highest = _limits(replicates, corrections, plain)
    sides = _widened(margins.skewed(value, plain, lowest, highest), plain, corrections, bias, level)
    is_constant = error <= _ROUNDING * value.abs()
    if is_constant.any():
        sides = sides.at_least(_without_spread(value, is_constant, corrections, lowest, highest, level))
    if doubt := _doubt(replicates, corrections, error, bias, is_constant, highest - lowest):
        warn(f"{replicates.subject}: {doubt}.")
    low, high = (value - sides.below).maximum(lowest), (value + sides.above).minimum(highest)
    has_interval = error.isfinite() & ~(is_constant & (highest - lowest).isinf())
    low, high = (end.where(has_interval, torch.nan) for end in (low, high))
    return Interval(value.tolist(), low.tolist(), high.tolist(), "jackknife")


def _t_margins(moved: Tensor, error: Tensor, buckets: float, level: float) -> Sides:
    """The degrees of freedom are Satterthwaite's: fewer where a few buckets make up the variance.

    On the side to which those pull the value they have a floor, as the logit scale reaches far there already.
    """
    pulls = moved.mean(0) - moved
    most = max(math.floor(buckets + _ROUNDING) - 1, 1)
    shares = pulls.square() / pulls.square().sum(0)
    unevenness = (shares - 1 / len(moved)).square().sum(0)
    degrees = (2 / unevenness).nan_to_num(most).clamp(1, most).floor()
    with_the_pull = _critical_values(level, degrees.clamp(min=min(_LEAST_DEGREES, most))) * error
    against_it = _critical_values(level, degrees) * error
    pulled_down = pulls.pow(3).sum(0) < 0
    return Sides(with_the_pull.where(pulled_down, against_it), against_it.where(pulled_down, with_the_pull))


def _critical_values(level: float, degrees: Tensor) -> Tensor:
    distinct, index = degrees.unique(return_inverse=True)
    return degrees.new_tensor([t_quantile(level, each) for each in distinct.tolist()])[index]


def _limits(replicates: Replicates, corrections: Corrections, plain: Sides) -> tuple[Tensor, Tensor]:
    """For a user's metric, a score's limit of 1 and a loss's of 0 are assumed, and any that the margins stay within."""
    value, better = replicates.value, replicates.description.higher_is_better
    if corrections.limits is None:
        lowest, highest = 0.0, 1.0
        has_lowest = value >= (0 if better is False else plain.below)
        has_highest = value <= (1 if better is True else 1 - plain.above)
    else:
        lowest, highest = corrections.limits
        has_lowest, has_highest = value >= lowest - _ROUNDING, value <= highest + _ROUNDING
    return (value.clamp(max=lowest).where(has_lowest, -math.inf), value.clamp(min=highest).where(has_highest, math.inf))


def _widened(sides: Sides, plain: Sides, corrections: Corrections, bias: Tensor, level: float) -> Sides:
    """To hold the interval around the value less its bias too, and to allow for rows that are few or unseen."""
    if (
        corrections.few_steps is not None
    ):  # With one or two errors the logit scale reaches too far; the steps serve there.
        sides = Sides(*(side.minimum(2 * margin) for side, margin in zip(sides, plain)))
    sides = Sides(sides.below + bias.clamp(min=0), sides.above - bias.clamp(max=0))
    if corrections.noise is not None:
        sides = Sides(plain.below + corrections.noise, plain.above)
    if corrections.few_steps is not None:
        scored = margins.for_few_rows(plain, corrections.few_steps, level)
        sides = sides.at_least(Sides(*(x.where(step > 0, 0) for x, step in zip(scored, corrections.few_steps))))
    if corrections.unseen_steps is not None:
        sides = sides.at_least(margins.for_unseen_rows(corrections.unseen_steps, level))
    return sides


def _without_spread(
    value: Tensor, is_constant: Tensor, corrections: Corrections, lowest: Tensor, highest: Tensor, level: float
) -> Sides:
    """Wilson's bound for no exception among as many independent units as there are buckets."""
    square, filled = quantile(level) ** 2, (corrections.sizes > 0).sum(0).min()
    share = (square / (filled + square)) * is_constant
    return Sides(*((room * share).nan_to_num(0, 0) for room in (value - lowest, highest - value)))


def _doubt(
    replicates: Replicates, corrections: Corrections, error: Tensor, bias: Tensor, is_constant: Tensor, span: Tensor
) -> str | None:
    everyone, by_kind = effective_buckets(corrections.sizes.sum(1)), effective_buckets(corrections.sizes)
    few = min(FEW, len(replicates.rows) / 2)  # The t distribution allows for few buckets, if they are evenly filled.
    if sum(rows > 0 for rows in replicates.rows) < 2:
        return "all its rows are in one bucket, so it has no interval"
    if (replicates.value.isfinite() & ~error.isfinite()).any():
        return "a value is not defined without one of the buckets, so it has no interval"
    if everyone < few:
        return f"its rows count as only {everyone:.1f} independent clusters, so the interval may be too narrow"
    if by_kind.min() < few:
        return f"a class has fewer than {few:g} independent rows or clusters, so the interval may be too narrow"
    if (is_constant & span.isinf()).any():
        return "the value is the same without any one bucket, so it has no interval"
    if (bias.abs() > 2 * error)[~is_constant].any():
        return "the value's bias is over twice its standard error, so the interval may miss"
    return None
