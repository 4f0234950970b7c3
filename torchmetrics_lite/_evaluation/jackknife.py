"""The delete-a-bucket jackknife."""

import torch

from .._formulas.intervals import Interval, quantile
from .replicates import Replicates


def interval_of(replicates: Replicates, level: float) -> Interval:
    """On the logit scale for a value between 0 and 1."""
    value, left_out = replicates.value, replicates.left_out[torch.tensor(replicates.rows) > 0]
    inside = ((left_out > 0) & (left_out < 1)).all(0) & (value > 0) & (value < 1)
    centre, moved = (x.logit().where(inside, x) for x in (value, left_out))
    buckets = len(moved)
    margin = quantile(level) * ((moved - moved.mean(0)).square().sum(0) * (buckets - 1) / max(buckets, 1)).sqrt()
    low, high = (end.sigmoid().where(inside, end) for end in (centre - margin, centre + margin))
    return Interval(value.tolist(), low.tolist(), high.tolist(), "jackknife")
