"""Kish's design effect along a sweep: how many rows of a cluster count as one independent row, for each rate."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .counts import Ratio
from .curves import Curve, Ranking

_STEPS = 128  # cuts at which it is measured


class Clustering(NamedTuple):
    called: Tensor  # the rows that each of those cuts calls positive, rising
    effects: dict[str, Tensor]  # by rate, at each cut
    degrees: int

    def design_effect(self, rate: str, called: Tensor) -> Tensor:
        return self.effects[rate][torch.searchsorted(self.called, called.double()).clamp(max=len(self.called) - 1)]


def _counts_at(curve: Curve, cuts: Tensor) -> Tensor:
    """TP and FP at those cuts and below all, as (2, classes, cuts + 1)."""
    reached = torch.searchsorted(-curve.cuts, -cuts.to(curve.cuts.dtype), right=True)
    pairs = (curve.tp, curve.positives), (curve.fp, curve.negatives)
    return torch.stack(
        [torch.atleast_2d(torch.cat([pad(count, (1, 0))[..., reached], rows], -1)) for count, rows in pairs]
    )


def _design_effect(by_bucket: Ratio) -> Tensor:
    """The variance between buckets over the binomial one. All cuts set a floor for one with few errors."""
    parts, wholes = by_bucket
    rate, filled = Ratio(parts.sum(0), wholes.sum(0)).value(0), int(wholes.any(1).sum())
    observed = (parts - rate * wholes).square().sum(0) * filled / max(filled - 1, 1)
    binomial = wholes.sum(0) * rate * (1 - rate)
    whole_buckets = wholes[:, -1].square().sum() / wholes[:, -1].sum()
    pooled = observed.sum() / binomial.sum() if observed.any() else whole_buckets
    return (observed / binomial).fmax(pooled)


def _clustering(tp: Tensor, fp: Tensor) -> Clustering:
    """From the counts of (buckets, cuts)."""
    positives, negatives = tp[:, -1:].expand_as(tp), fp[:, -1:].expand_as(fp)
    rates = {
        "precision": Ratio(tp, tp + fp),
        "recall": Ratio(tp, positives),
        "specificity": Ratio(negatives - fp, negatives),
    }
    degrees = min(int(rows[:, 0].count_nonzero()) for rows in (positives, negatives)) - 1
    return Clustering((tp + fp).sum(0), {name: _design_effect(x) for name, x in rates.items()}, max(degrees, 1))


def _cuts_of(curve: Curve) -> Tensor:
    """At even steps among those that have rows."""
    rows = torch.atleast_2d(curve.tp + curve.fp).sum(0)
    cuts = curve.cuts[pad(rows, (1, 0)).diff() > 0]
    return cuts[:: len(cuts) // _STEPS + 1]


def clusterings(whole: Ranking, buckets: Iterable[Ranking]) -> Iterator[Clustering]:
    """For each class."""
    grids = [_cuts_of(curve) for curve in whole.curves()]
    by_bucket = [list(map(_counts_at, bucket.curves(), grids)) for bucket in buckets]
    for counts in zip(*by_bucket):
        yield from (_clustering(tp, fp) for tp, fp in torch.stack(counts).permute(2, 1, 0, 3))
