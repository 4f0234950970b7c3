"""The delete-a-bucket jackknife. docs/intervals.md gives the reasons for each step, and the coverage."""

import math

import numpy as np
import torch
from torch import Tensor

from .._common.errors import warn
from .._formulas import margins
from .._formulas.distributions import binomial_bounds, normal_quantile, poisson_bounds, t_quantile
from .._formulas.margins import Sides
from .corrections import Corrections, corrections_for, effective_buckets
from .replicates import Replicates

ROUNDING = 1e-12  # of the value; a smaller standard error is none
_AS_GOOD_AS_NORMAL = 1e8  # events


def jackknife_variance(varied: Tensor, rows: list[int]) -> tuple[Tensor, int]:
    """The variance of a value and its degrees of freedom, from the value without each bucket, on the first axis.

    Buckets without rows do not count. With fewer than two others the variance is NaN.
    """
    moved = varied[torch.tensor(rows) > 0]
    buckets = len(moved)
    if buckets < 2:
        return torch.full_like(varied[0], torch.nan), 0
    return (moved - moved.mean(0)).square().sum(0) * (buckets - 1) / buckets, buckets - 1


def ends(replicates: Replicates, level: float) -> tuple[Tensor, Tensor]:
    """NaN, with a warning, where the rows say nothing of the spread."""
    value, corrections = replicates.value, corrections_for(replicates)
    error = jackknife_variance(replicates.varied, replicates.rows)[0].sqrt()
    degrees = max(float(effective_buckets(corrections.sizes.sum(1))) - 1, 1)
    margin = float(t_quantile(level, degrees)) * error
    lowest, highest = _limits(replicates, corrections, margin)
    is_constant = error <= ROUNDING * value.abs()

    sides = _korn_graubard(value, margin.where(~is_constant, 0), lowest, highest, level)
    if corrections.noise is not None:
        sides = Sides(margin + corrections.noise, sides.above)
    if corrections.is_smooth:
        moved = replicates.varied[torch.tensor(replicates.rows) > 0]
        bias = (len(moved) - 1) * (moved.mean(0) - value)
        sides = Sides(sides.below + bias.clamp(min=0), sides.above - bias.clamp(max=0))
    lacks_a_floor = is_constant
    if corrections.steps is not None:
        sides = sides.at_least(margins.for_unseen_rows(corrections.steps, level))
        lacks_a_floor = is_constant & ((sum(corrections.steps) == 0) | replicates.results.extra_dims)
    sides = sides.at_least(_without_spread(value, lacks_a_floor, corrections, lowest, highest, level))
    sides = margins.for_absent_classes(replicates.subject, sides, corrections.absent)

    has_interval = error.isfinite() & ~(is_constant & (highest - lowest).isinf())
    if (value.isfinite() & ~has_interval).any():
        warn(f"{replicates.subject}: {_why_not(replicates, error)}, so it has no interval.")
    low, high = (value - sides.below).maximum(lowest), (value + sides.above).minimum(highest)
    return low.where(has_interval, torch.nan), high.where(has_interval, torch.nan)


def _limits(replicates: Replicates, corrections: Corrections, margin: Tensor) -> tuple[Tensor, Tensor]:
    """For a user's metric, a score's limit of 1 and a loss's of 0 are assumed, and any that the margins stay within."""
    value, better = replicates.value, replicates.description.higher_is_better
    if corrections.limits is None:
        lowest, highest = 0.0, 1.0
        has_lowest = value >= (0 if better is False else margin)
        has_highest = value <= (1 if better is True else 1 - margin)
    else:
        lowest, highest = corrections.limits
        has_lowest, has_highest = value >= lowest - ROUNDING, value <= highest + ROUNDING
    return (value.clamp(max=lowest).where(has_lowest, -math.inf), value.clamp(min=highest).where(has_highest, math.inf))


def _korn_graubard(value: Tensor, margin: Tensor, lowest: Tensor, highest: Tensor, level: float) -> Sides:
    """The exact interval of a binomial share with this value and margin. Beside one limit, of a Poisson count."""
    down, up, error = (x.numpy() for x in (value - lowest, highest - value, margin / normal_quantile(level)))
    with np.errstate(all="ignore"):
        span, room = down + up, np.minimum(down, up)
        rows, events = down * up / error**2, (room / error) ** 2
        low, high = (end * span for end in binomial_bounds(rows * down / span, rows, level))
        near, far = (abs(end / events - 1) * room for end in poisson_bounds(events, level))
        below = np.where(np.isfinite(span), down - low, np.where(down < up, near, far))
        above = np.where(np.isfinite(span), high - down, np.where(down < up, far, near))
    # As an array, since torch up to 2.8 cannot convert the lone bool of NumPy 2.3.
    applies = torch.as_tensor(np.asarray((room > 0) & (error > 0) & (events < _AS_GOOD_AS_NORMAL)))
    return Sides(torch.as_tensor(below).where(applies, margin), torch.as_tensor(above).where(applies, margin))


def _without_spread(
    value: Tensor, is_constant: Tensor, corrections: Corrections, lowest: Tensor, highest: Tensor, level: float
) -> Sides:
    """The rule of three, where nothing but the buckets is known to be independent."""
    filled = (corrections.sizes > 0).sum(0).min()
    share = margins.unseen_rows(level) / (filled + margins.unseen_rows(level)) * is_constant
    return Sides(*((room * share).nan_to_num(0, 0) for room in (value - lowest, highest - value)))


def _why_not(replicates: Replicates, error: Tensor) -> str:
    if sum(rows > 0 for rows in replicates.rows) < 2:
        return "all its rows are in one bucket"
    if (replicates.value.isfinite() & ~error.isfinite()).any():
        return "a value is not defined without one of the buckets"
    return "the value is the same without any one bucket"
