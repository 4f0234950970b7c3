"""The delete-a-bucket jackknife. docs/intervals.md gives the reasons for each step, and the coverage."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._common.errors import warn
from .._formulas import margins
from .._formulas.distributions import binomial_bounds, normal_quantile, poisson_bounds, t_quantile
from .._formulas.margins import Sides
from .._presentation.description import Description
from .corrections import Corrections, corrections_for, effective_buckets
from .replicates import Replicates, Stack

ROUNDING = 1e-12  # of the value; a smaller standard error is none
_AS_GOOD_AS_NORMAL = 1e8  # events


def _centre_and_variance(varied: Tensor, is_filled: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Over the axis of the buckets. Those without rows do not count, and with fewer than two the variance is NaN."""
    filled = is_filled.sum(axis)
    centre = varied.where(is_filled, 0).sum(axis) / filled
    squares = (varied - centre.unsqueeze(axis)).where(is_filled, 0).square().sum(axis)
    return centre, (squares * (filled - 1) / filled).where(filled > 1, torch.nan)


def jackknife_variance(varied: Tensor, rows: list[int]) -> tuple[Tensor, int]:
    """The variance of a value and its degrees of freedom, from the value without each bucket, on the first axis."""
    is_filled = torch.tensor(rows) > 0
    _, variance = _centre_and_variance(varied, is_filled.view(-1, *[1] * (varied.ndim - 1)), 0)
    return variance, max(int(is_filled.sum()) - 1, 0)


class _Ends(NamedTuple):
    """Each has the groups on its first axis."""

    low: Tensor
    high: Tensor
    lacks_an_interval: list[bool]  # though it has a value
    is_undefined: Tensor  # without one of the buckets
    absent: list[float]


def ends(replicates: Replicates, level: float) -> tuple[Tensor, Tensor]:
    """NaN, with a warning, where the rows say nothing of the spread."""
    stack, index = replicates.stack, replicates.index
    if level not in stack.ends:
        stack.ends[level] = _ends_of_all(stack, level)
    found: _Ends = stack.ends[level]
    margins.warn_of_absent_classes(replicates.subject, found.absent[index])
    if found.lacks_an_interval[index]:
        warn(f"{replicates.subject}: {_why_not(replicates, bool(found.is_undefined[index]))}, so it has no interval.")
    return found.low[index], found.high[index]


def _ends_of_all(stack: Stack, level: float) -> _Ends:
    """Here a value is (groups, classes), with one class for a plain number."""
    groups, corrections = len(stack.values), corrections_for(stack)
    value, varied = stack.values.reshape(groups, -1), stack.varied.reshape(groups, stack.rows.shape[1], -1)
    is_filled = (stack.rows > 0)[..., None]
    centre, variance = _centre_and_variance(varied, is_filled, 1)
    error = variance.sqrt()
    degrees = (effective_buckets(corrections.sizes.sum(2).T) - 1).clamp(min=1)
    margin = torch.from_numpy(t_quantile(level, degrees.numpy()))[:, None] * error
    lowest, highest = _limits(value, stack.description, corrections, margin)
    is_constant = error <= ROUNDING * value.abs()

    sides = _korn_graubard(value, margin.where(~is_constant, 0), lowest, highest, level)
    if corrections.noise is not None:
        sides = Sides(margin + corrections.noise.reshape(groups, -1), sides.above)
    if corrections.is_smooth:
        bias = (is_filled.sum(1) - 1) * (centre - value)
        sides = Sides(sides.below + bias.clamp(min=0), sides.above - bias.clamp(max=0))
    lacks_a_floor = is_constant
    if corrections.steps is not None:
        steps = Sides(*(side.reshape(groups, -1) for side in corrections.steps))
        sides = sides.at_least(margins.for_unseen_rows(steps, level))
        lacks_a_floor = is_constant & ((sum(steps) == 0) | stack.results.extra_dims)
    sides = sides.at_least(_without_spread(value, lacks_a_floor, corrections, lowest, highest, level))
    absent = value.new_zeros(groups) if corrections.absent is None else corrections.absent

    has_interval = error.isfinite() & ~(is_constant & (highest - lowest).isinf())
    low = (value - sides.below - absent[:, None]).maximum(lowest).where(has_interval, torch.nan)
    high = (value + sides.above + absent[:, None]).minimum(highest).where(has_interval, torch.nan)
    lacking, is_undefined = ((value.isfinite() & ~has).any(1) for has in (has_interval, error.isfinite()))
    return _Ends(low.view_as(stack.values), high.view_as(stack.values), lacking.tolist(), is_undefined, absent.tolist())


def _limits(value: Tensor, description: Description, corrections: Corrections, margin: Tensor) -> tuple[Tensor, Tensor]:
    """For a user's metric, a score's limit of 1 and a loss's of 0 are assumed, and any that the margins stay within."""
    if corrections.limits is None:
        lowest, highest, better = 0.0, 1.0, description.higher_is_better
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
    filled = (corrections.sizes > 0).sum(1).amin(1, keepdim=True)
    share = margins.unseen_rows(level) / (filled + margins.unseen_rows(level)) * is_constant
    return Sides(*((room * share).nan_to_num(0, 0) for room in (value - lowest, highest - value)))


def _why_not(replicates: Replicates, is_undefined: bool) -> str:
    if sum(rows > 0 for rows in replicates.rows) < 2:
        return "all its rows are in one bucket"
    if is_undefined:
        return "a value is not defined without one of the buckets"
    return "the value is the same without any one bucket"
