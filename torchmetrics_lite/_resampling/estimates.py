"""From replicates to an interval, and to the difference between two groups, by either method."""

import math
from typing import Any

import torch
from torch import Tensor

from .._common.errors import warn
from .._formulas.bootstrap import percentiles
from .._formulas.comparison import Difference, Differences
from .._formulas.distributions import normal_quantile
from .._formulas.intervals import Interval
from . import jackknife
from .replicates import Replicates

NO_SPREAD = "every resample gives the same value, so the interval is NaN. The default method has one"


def percentile_ends(values: Tensor, level: float) -> tuple[Tensor, Tensor]:
    """NaN where they would be equal, as no data leave no doubt."""
    low, high = percentiles(values, level)
    has_width = high - low > jackknife.ROUNDING * high.abs()
    return low.where(has_width, torch.nan), high.where(has_width, torch.nan)


def _bootstrap_ends(replicates: Replicates, level: float) -> tuple[Tensor, Tensor]:
    low, high = percentile_ends(replicates.varied, level)
    if (low.isnan() & ~replicates.value.isnan()).any():
        warn(f"{replicates.subject}: {NO_SPREAD}.")
    return low + 0 * replicates.value, high + 0 * replicates.value  # NaN for a value that is


def interval_of(replicates: Replicates, level: float) -> Interval:
    """Where too little is known its ends are NaN, and a warning says why."""
    if replicates.among is not None:
        all_classes, place = replicates.among
        return interval_of(all_classes, level).of_class(place)
    if level not in replicates.intervals:
        value, method = replicates.value, replicates.method.name
        if not any(replicates.rows):
            value = low = high = torch.full_like(value, torch.nan)
        else:
            low, high = (_bootstrap_ends if method == "bootstrap" else jackknife.ends)(replicates, level)
        replicates.intervals[level] = Interval(value.tolist(), low.tolist(), high.tolist(), method)
    return replicates.intervals[level]


def bootstrap_difference(a: float, b: float, redrawn: Tensor, level: float, method: str) -> Difference:
    """The p-value is twice the share of resamples beyond 0, and the statistic the difference over their spread."""
    redrawn = redrawn[~redrawn.isnan()]
    if len(redrawn) < 2:
        return Difference(a, b, a - b, math.nan, math.nan, math.nan, math.nan, method)
    low, high = map(float, percentile_ends(redrawn, level))
    beyond = min(int((redrawn <= 0).sum()), int((redrawn >= 0).sum()))
    p_value = math.nan if math.isnan(low) and beyond < len(redrawn) else min(2 * (beyond + 1) / (len(redrawn) + 1), 1.0)
    return Difference(a, b, a - b, low, high, float((a - b) / redrawn.std()), p_value, method)


def _correlation(a: Replicates, b: Replicates) -> float:
    """Groups that share no bucket have none."""
    ours, theirs = (
        (one.varied - one.varied[torch.tensor(one.rows) > 0].mean()) * (torch.tensor(one.rows) > 0) for one in (a, b)
    )
    return float((ours @ theirs / (ours.norm() * theirs.norm())).nan_to_num(0))


def _recovered_margins(a: Replicates, b: Replicates, level: float) -> tuple[float, float]:
    """Zou and Donner's MOVER: the groups' own margins add as standard errors do, so a small group's caution is kept."""
    ours, theirs = (
        torch.tensor([x.value, x.low, x.high], dtype=torch.float64)
        for x in (interval_of(a, level), interval_of(b, level))
    )
    our_margins, their_margins = (ours[1:] - ours[0]).abs(), (theirs[1:] - theirs[0]).abs().flip(0)
    squares = our_margins**2 + their_margins**2 - 2 * _correlation(a, b) * our_margins * their_margins
    below, above = squares.clamp(min=0).sqrt().tolist()
    return below, above


def _gap(a: Replicates, b: Replicates, level: float) -> Difference:
    value_a, value_b = (float(one.value) if any(one.rows) else math.nan for one in (a, b))
    gap = value_a - value_b
    if a.method.name == "bootstrap":
        found = bootstrap_difference(value_a, value_b, a.varied - b.varied + 0 * gap, level, "bootstrap")
        if math.isnan(found.low) and not math.isnan(gap):
            warn(f"{a.subject}: {NO_SPREAD}.")
        return found
    below, above = _recovered_margins(a, b, level)
    # The test rejects at 5% where the 95% interval leaves out 0.
    towards_zero = _recovered_margins(a, b, 0.95)[gap < 0]
    z = gap / towards_zero * normal_quantile(0.95) if towards_zero else math.nan
    return Difference(value_a, value_b, gap, gap - below, gap + above, z, math.erfc(abs(z) / math.sqrt(2)), "jackknife")


def gap_between(a: Replicates, b: Replicates, level: float) -> Any:
    """Of one metric in two groups: a `Difference`, or one for each class."""
    if not a.places:
        return _gap(a, b, level)
    return Differences({name: _gap(a.of_class(i), b.of_class(i), level) for i, (_, name) in enumerate(a.places)})
