"""Exact curves without one bucket of their rows at a time. For AUROC the scores are sorted once for all buckets."""

import functools
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._formulas.curves import Curve, Ranking
from .scores import Exact


def sums_of_the_others(state: Tensor) -> Tensor:
    """For each place on the first axis."""
    if not state.is_floating_point():
        return state.sum(0) - state
    # Subtracting floats could leave a little less than 0, or NaN beside an infinite loss.
    others = torch.zeros_like(state)
    others[1:] += state[:-1].cumsum(0)
    others[:-1] += state[1:].flip(0).cumsum(0).flip(0)
    return others


def _wins(scores: Tensor, segments: Tensor, negatives: Tensor, positives: Tensor) -> tuple[Tensor, Tensor]:
    """Within its segment, the negatives below each row and the positives above it. A tie counts half.

    The rows are sorted by segment, then by rising score. `negatives` and `positives` are their weights as such.
    """
    new_segment = pad(segments[1:] != segments[:-1], (1, 0), value=True)
    new_score = new_segment | pad(scores[1:] != scores[:-1], (1, 0), value=True)

    def bounds(starts: Tensor) -> tuple[Tensor, Tensor]:
        edges, run = pad(starts.nonzero()[:, 0], (0, 1), value=len(starts)), starts.cumsum(0)
        return edges[run - 1], edges[run]

    (segment_start, segment_end), (tie_start, tie_end) = bounds(new_segment), bounds(new_score)
    below, above = (pad(weights.cumsum(0), (1, 0)) for weights in (negatives, positives))
    return (
        (below[tie_start] + below[tie_end]) / 2 - below[segment_start],
        above[segment_end] - (above[tie_start] + above[tie_end]) / 2,
    )


class _Buckets:
    """A ranking whose rows each belong to a bucket."""

    def __init__(self, ranking: Exact, bucket_of_row: Tensor, count: int) -> None:
        self.ranking, self.bucket_of_row, self.count = ranking, bucket_of_row, count
        self._of_classes: dict[tuple[int, ...], _Buckets] = {}

    def of_classes(self, indices: tuple[int, ...]) -> "_Buckets":
        if indices not in self._of_classes:
            self._of_classes[indices] = _Buckets(self.ranking.of_classes(indices), self.bucket_of_row, self.count)
        return self._of_classes[indices]

    def _weights(self, label: int) -> Tensor:
        marks, weights = self.ranking.labels == label, self.ranking.weights
        return marks.double() if weights is None else weights.where(marks, 0)

    def _by_bucket(self, buckets: Tensor, amounts: Tensor) -> Tensor:
        return amounts.new_zeros((*amounts.shape[:-1], self.count)).index_add_(-1, buckets, amounts)

    @functools.cached_property
    def totals(self) -> tuple[Tensor, Tensor]:
        """The positives and the negatives outside each bucket, as (classes, buckets)."""
        positives, negatives = (self._by_bucket(self.bucket_of_row, self._weights(label)) for label in (1, 0))
        return sums_of_the_others(positives.T).T, sums_of_the_others(negatives.T).T

    @functools.cached_property
    def ordered_pairs(self) -> Tensor:
        """The pairs in the right order of which neither row is in each bucket, as (classes, buckets)."""
        by_class = zip(self.ranking.scores, self._weights(0), self._weights(1))
        return torch.stack([self._ordered_pairs(*column) for column in by_class])

    def _ordered_pairs(self, scores: Tensor, negatives: Tensor, positives: Tensor) -> Tensor:
        scores, order = scores.sort()
        buckets, negatives, positives = self.bucket_of_row[order], negatives[order], positives[order]
        below, above = _wins(scores, torch.zeros_like(buckets), negatives, positives)
        touching = self._by_bucket(buckets, positives * below + negatives * above)
        everywhere = (positives * below).sum()
        # A pair within one bucket touches it twice.
        buckets, order = buckets.sort(stable=True)
        below, _ = _wins(scores[order], buckets, negatives[order], positives[order])
        return everywhere - touching + self._by_bucket(buckets, positives[order] * below)

    @functools.cached_property
    def pooled(self) -> "_Buckets":
        return _Buckets(self.ranking.pooled(), self.bucket_of_row.repeat(len(self.ranking.scores)), self.count)


class LeftOutRanking(Ranking):
    def __init__(self, buckets: _Buckets, left_out: int) -> None:
        self._buckets, self._left_out = buckets, left_out
        self.weighted, self.shares_cuts = buckets.ranking.weighted, buckets.ranking.shares_cuts
        self.positives, self.negatives = map(self._column, buckets.totals)

    @classmethod
    def each_of(cls, ranking: Exact, bucket_of_row: Tensor, count: int) -> Iterator["LeftOutRanking"]:
        buckets = _Buckets(ranking, bucket_of_row, count)
        return (cls(buckets, bucket) for bucket in range(count))

    def _column(self, by_bucket: Tensor) -> Tensor:
        return by_bucket[0, self._left_out] if self.shares_cuts else by_bucket[:, self._left_out]

    def _remaining(self) -> Exact:
        return self._buckets.ranking.without(self._buckets.bucket_of_row == self._left_out)

    def curves(self) -> Iterator[Curve]:
        return self._remaining().curves()

    def pairwise_shares(self) -> Tensor:
        return self._remaining().pairwise_shares()

    def confidences(self) -> tuple[Tensor, Tensor, bool]:
        return self._remaining().confidences()

    def of_classes(self, indices: tuple[int, ...]) -> Ranking:
        return LeftOutRanking(self._buckets.of_classes(indices), self._left_out)

    def pooled(self) -> Ranking:
        return LeftOutRanking(self._buckets.pooled, self._left_out)

    def ordered_share(self) -> Tensor | None:
        if not self._buckets.ranking.scores.numel():
            return None
        return (self._column(self._buckets.ordered_pairs) / (self.positives * self.negatives)).clamp(0, 1)
