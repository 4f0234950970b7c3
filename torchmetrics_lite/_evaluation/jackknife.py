"""The delete-a-bucket jackknife."""

import torch
from torch import Tensor

from .._formulas.intervals import Interval, quantile
from .replicates import Replicates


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
    """On the logit scale for a value between 0 and 1."""
    value, left_out = replicates.value, replicates.left_out[torch.tensor(replicates.rows) > 0]
    inside = ((left_out > 0) & (left_out < 1)).all(0) & (value > 0) & (value < 1)
    centre, moved = (x.logit().where(inside, x) for x in (value, left_out))
    buckets = len(moved)
    margin = quantile(level) * ((moved - moved.mean(0)).square().sum(0) * (buckets - 1) / max(buckets, 1)).sqrt()
    low, high = (end.sigmoid().where(inside, end) for end in (centre - margin, centre + margin))
    return Interval(value.tolist(), low.tolist(), high.tolist(), "jackknife")
