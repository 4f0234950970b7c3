"""Exact curves of variations of the kept rows: without a bucket, with redrawn buckets, or of one group.

The scores are sorted once for all variations. Each ranking here names its variation by a tensor, and has curves of a
fixed length, so that `torch.vmap` can run a formula over many at once. Such a curve may repeat points.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._formulas.curves import Curve, Ranking
from .scores import Exact
from .variations import sums_of_the_others

_MOST_PAIRED_BUCKETS = 1024  # for which the pairs between every two are kept


def _weights_of(ranking: Exact, label: int) -> Tensor:
    marks = ranking.labels == label
    return marks.double() if ranking.weights is None else ranking.weights.where(marks, 0)


def _run_bounds(starts: Tensor) -> tuple[Tensor, Tensor]:
    """For each place, where its run starts and ends. `starts` marks each run's first."""
    edges, run = pad(starts.nonzero()[:, 0], (0, 1), value=len(starts)), starts.cumsum(0)
    return edges[run - 1], edges[run]


def _changes(values: Tensor) -> Tensor:
    return pad(values[1:] != values[:-1], (1, 0), value=True)


class _Sorted(NamedTuple):
    """One class's rows, by falling score or by bucket and then so."""

    scores: Tensor
    buckets: Tensor
    positives: Tensor  # each row's weight as one
    negatives: Tensor

    def by_bucket(self) -> tuple["_Sorted", Tensor]:
        order = self.buckets.argsort(stable=True)
        return _Sorted(*(column[order] for column in self)), order

    def wins(self, new_segment: Tensor) -> tuple[Tensor, Tensor]:
        """Within its segment, the negatives below each row and the positives above it. A tie counts half."""
        (start, end), (tie_start, tie_end) = _run_bounds(new_segment), _run_bounds(new_segment | _changes(self.scores))
        negatives, positives = (pad(weights.cumsum(0), (1, 0)) for weights in (self.negatives, self.positives))
        return (
            negatives[end] - (negatives[tie_start] + negatives[tie_end]) / 2,
            (positives[tie_start] + positives[tie_end]) / 2 - positives[start],
        )


class Usage:
    """Whether a formula has needed whole curves, of which far fewer fit in memory at once."""

    has_traced = False


class Buckets:
    """A ranking whose rows each belong to a bucket."""

    def __init__(self, ranking: Exact, bucket_of_row: Tensor, count: int, usage: Usage | None = None) -> None:
        self.ranking, self.bucket_of_row, self.count, self.usage = ranking, bucket_of_row, count, usage or Usage()
        self._of_classes: dict[tuple[int, ...], Buckets] = {}

    def of_classes(self, indices: tuple[int, ...]) -> "Buckets":
        if indices not in self._of_classes:
            ranking = self.ranking.of_classes(indices)
            self._of_classes[indices] = Buckets(ranking, self.bucket_of_row, self.count, self.usage)
        return self._of_classes[indices]

    @functools.cached_property
    def pooled(self) -> "Buckets":
        bucket_of_row = self.bucket_of_row.repeat(len(self.ranking.scores))
        return Buckets(self.ranking.pooled(), bucket_of_row, self.count, self.usage)

    def _summed(self, buckets: Tensor, amounts: Tensor) -> Tensor:
        return amounts.new_zeros((*amounts.shape[:-1], self.count)).index_add_(-1, buckets, amounts)

    @functools.cached_property
    def totals(self) -> Tensor:
        """The positives and the negatives of each bucket, as (2, classes, buckets)."""
        return torch.stack([self._summed(self.bucket_of_row, _weights_of(self.ranking, label)) for label in (1, 0)])

    @functools.cached_property
    def totals_outside(self) -> Tensor:
        return sums_of_the_others(self.totals.movedim(-1, 0)).movedim(0, -1)

    @functools.cached_property
    def _by_class(self) -> list[_Sorted]:
        found = []
        for scores, positives, negatives in zip(self.ranking.scores, *(_weights_of(self.ranking, x) for x in (1, 0))):
            scores, order = scores.where(positives + negatives > 0, -torch.inf).sort(descending=True)
            found.append(_Sorted(scores, self.bucket_of_row[order], positives[order], negatives[order]))
        return found

    @functools.cached_property
    def _tie_ends(self) -> list[Tensor | slice]:
        ends = [_changes(rows.scores).roll(-1) for rows in self._by_class]
        return [slice(None) if is_end.all() else is_end.nonzero()[:, 0] for is_end in ends]

    def traced(self, times: Tensor) -> Iterator[tuple[Tensor, ...]]:
        """Each class's cuts, TP and FP, with each bucket that many times."""
        self.usage.has_traced = True
        for rows, ends in zip(self._by_class, self._tie_ends):
            of_rows = times.index_select(0, rows.buckets)
            yield rows.scores[ends], *((of_rows * side).cumsum(0)[ends] for side in (rows.positives, rows.negatives))

    @functools.cached_property
    def ordered_pairs_outside(self) -> Tensor:
        """The pairs in the right order of which neither row is in each bucket, as (classes, buckets)."""
        found = []
        for rows in self._by_class:
            below, above = rows.wins(_changes(torch.zeros_like(rows.buckets)))
            touching = self._summed(rows.buckets, rows.positives * below + rows.negatives * above)
            own, _ = rows.by_bucket()
            within = self._summed(own.buckets, own.positives * own.wins(_changes(own.buckets))[0])
            found.append((rows.positives * below).sum() - touching + within)  # A pair within one touches it twice.
        return torch.stack(found)

    @functools.cached_property
    def ordered_pairs_between(self) -> Tensor | None:
        """Of a positive in one bucket and a negative in another, as (classes, buckets, buckets)."""
        if len(self._by_class) * self.count**2 > 16 * _MOST_PAIRED_BUCKETS**2 or self.count > _MOST_PAIRED_BUCKETS:
            return None
        found = self.totals.new_zeros(len(self._by_class), self.count, self.count)
        for rows, pairs in zip(self._by_class, found):
            (tie_start, tie_end), at = _run_bounds(_changes(rows.scores)), rows.positives.nonzero()[:, 0]
            tie_start, tie_end, buckets, weights = tie_start[at], tie_end[at], rows.buckets[at], rows.positives[at]
            for other in rows.buckets[rows.negatives > 0].unique().tolist():
                negatives = pad(rows.negatives.where(rows.buckets == other, 0).cumsum(0), (1, 0))
                below = negatives[-1] - (negatives[tie_start] + negatives[tie_end]) / 2
                pairs[:, other] = self._summed(buckets, weights * below)
        return found

    @functools.cached_property
    def precisions_outside(self) -> Tensor | None:
        """Without each bucket, the sum of the precisions at the positives. None where curves would be quicker."""
        if self.ranking.weighted or 2 * self.totals.sum(0).max() > self.count:
            return None
        return torch.stack(list(map(self._precisions_outside, self._by_class)))

    def _precisions_outside(self, rows: _Sorted) -> Tensor:
        """From one of a bucket's rows to its next, leaving it out takes the same counts from every precision.

        So a running sum for each number of rows that may be missing serves all buckets.
        """
        rows = _Sorted(*(column[rows.positives + rows.negatives > 0] for column in rows))
        if not len(rows.scores):
            return self.totals.new_zeros(self.count)
        tie_start, tie_end = _run_bounds(_changes(rows.scores))
        tp, called = rows.positives.cumsum(0)[tie_end - 1], tie_end.double()
        own, order = rows.by_bucket()
        new_bucket, place = _changes(own.buckets), torch.arange(len(order), device=order.device)
        first, hits = _run_bounds(new_bucket)[0], pad(own.positives.cumsum(0), (1, 0))
        missing, missing_hits = place + 1 - first, hits[1:] - hits[first]
        start = tie_start[order]
        end = start.roll(-1).masked_fill(new_bucket.roll(-1), len(order))
        whole = pad((rows.positives * tp / called).cumsum(0), (1, 0))
        stretches = whole[start].where(new_bucket, 0)  # before a bucket's first row
        for count, at in enumerate(missing.argsort().split(missing.bincount().tolist())):
            shares = (rows.positives / (called - count)).where(called > count, 0)
            of_tp, of_one = (pad(terms.cumsum(0), (1, 0)) for terms in (shares * tp, shares))
            between = of_tp[end[at]] - of_tp[start[at]] - missing_hits[at] * (of_one[end[at]] - of_one[start[at]])
            stretches[at] += between
        # The stretches also hold the bucket's own positives.
        last = _run_bounds(new_bucket | _changes(own.scores))[1] - 1
        remaining = called[order] - missing[last]
        of_own = (own.positives * (tp[order] - missing_hits[last]) / remaining).where(remaining > 0, 0)
        return self._summed(own.buckets, stretches - of_own).where(
            own.buckets.bincount(minlength=self.count) > 0, whole[-1]
        )


class _Varied(Ranking):
    def __init__(self, whole: Exact, totals: Tensor) -> None:
        self._whole, self.weighted, self.shares_cuts = whole, whole.weighted, whole.shares_cuts
        self.positives, self.negatives = map(self._by_class, totals)

    def _by_class(self, values: Tensor) -> Tensor:
        return values[0] if self.shares_cuts else values

    def _curve(self, cuts: Tensor, tp: Tensor, fp: Tensor) -> Curve:
        return Curve(cuts, tp, fp, tp[-1:], fp[-1:], self._whole.logits, cuts.dtype, weighted=self.weighted)

    def _share_of(self, pairs: Tensor) -> Tensor:
        return (self._by_class(pairs) / (self.positives * self.negatives)).clamp(0, 1)


class RedrawnRanking(_Varied):
    """With each bucket as many `times` as a float64 says. Unless it is `at_once`, its curves repeat no points."""

    def __init__(self, buckets: Buckets, times: Tensor, at_once: bool = True) -> None:
        super().__init__(buckets.ranking, buckets.totals @ times)
        self._buckets, self._times, self._at_once = buckets, times, at_once

    def curves(self) -> Iterator[Curve]:
        for cuts, tp, fp in self._buckets.traced(self._times):
            if self._at_once:
                yield self._curve(cuts, tp, fp)
            else:
                is_new = pad(tp + fp, (1, 0)).diff() > 0
                yield self._whole.curve_of(cuts[is_new], tp[is_new], fp[is_new])

    def pairwise_shares(self) -> Tensor:
        times = self._times[self._buckets.bucket_of_row].long()
        return self._whole.of_rows(torch.repeat_interleave(times)).pairwise_shares()

    def of_classes(self, indices: tuple[int, ...]) -> Ranking:
        return RedrawnRanking(self._buckets.of_classes(indices), self._times, self._at_once)

    def pooled(self) -> Ranking:
        return RedrawnRanking(self._buckets.pooled, self._times, self._at_once)

    def ordered_share(self) -> Tensor | None:
        between = self._buckets.ordered_pairs_between
        return None if between is None else self._share_of(between @ self._times @ self._times)


class LeftOutRanking(_Varied):
    def __init__(self, buckets: Buckets, left_out: Tensor, at_once: bool = True) -> None:
        super().__init__(buckets.ranking, _column(buckets.totals_outside, left_out))
        self._buckets, self._left_out, self._at_once = buckets, left_out, at_once

    def _as_redrawn(self) -> RedrawnRanking:
        is_there = torch.arange(self._buckets.count, device=self._left_out.device) != self._left_out
        return RedrawnRanking(self._buckets, is_there.double(), self._at_once)

    def curves(self) -> Iterator[Curve]:
        return self._as_redrawn().curves()

    def pairwise_shares(self) -> Tensor:
        return self._as_redrawn().pairwise_shares()

    def of_classes(self, indices: tuple[int, ...]) -> Ranking:
        return LeftOutRanking(self._buckets.of_classes(indices), self._left_out, self._at_once)

    def pooled(self) -> Ranking:
        return LeftOutRanking(self._buckets.pooled, self._left_out, self._at_once)

    def ordered_share(self) -> Tensor | None:
        return self._share_of(_column(self._buckets.ordered_pairs_outside, self._left_out))

    def mean_precision(self) -> Tensor | None:
        if (sums := self._buckets.precisions_outside) is None:
            return None
        return (self._by_class(_column(sums, self._left_out)) / self.positives).clamp(0, 1)


def _column(table: Tensor, index: Tensor) -> Tensor:
    return table.index_select(-1, index[None])[..., 0]


class Padded:
    """Groups of about equally many rows, side by side. Its ranking has a row for each class and group."""

    def __init__(self, ranking: Exact, groups: int) -> None:
        self.ranking, self.groups = ranking, groups

    @classmethod
    def of(cls, whole: Exact, rows: Tensor, times: Tensor) -> "Padded":
        """From each group's rows, and how often each counts: as booleans, or as float64."""
        flat, times = whole.of_rows(rows.flatten()), times.flatten()
        weights = flat.weights
        if times.is_floating_point():
            weights = times.expand_as(flat.scores) if weights is None else weights * times
        labels = flat.labels.where(times.bool(), -1)
        return cls(
            whole.with_columns(
                *(x if x is None else x.reshape(-1, rows.shape[1]) for x in (flat.scores, labels, weights))
            ),
            len(rows),
        )

    def _by_class(self, values: Tensor) -> Tensor:
        return values.reshape(len(values) // self.groups, self.groups, *values.shape[1:])

    def of_classes(self, indices: tuple[int, ...]) -> "Padded":
        rows = (None if x is None else self._by_class(x)[list(indices)].flatten(0, 1) for x in self.ranking.columns())
        return Padded(self.ranking.with_columns(*rows), self.groups)

    def pooled(self) -> "Padded":
        rows = (None if x is None else self._by_class(x).movedim(0, 1).flatten(1) for x in self.ranking.columns())
        return Padded(self.ranking.with_columns(*rows), self.groups)

    @functools.cached_property
    def shares_and_totals(self) -> Tensor:
        """The share of pairs in the right order, the positives and the negatives, as (3, classes, groups)."""
        if self.ranking.weighted:
            totals = [_weights_of(self.ranking, label).sum(1) for label in (1, 0)]
            return torch.stack([self._by_class(x) for x in (totals[0] * torch.nan, *totals)])
        shares = self.ranking.ordered_share()
        assert shares is not None
        return torch.stack([self._by_class(x) for x in (shares, self.ranking.positives, self.ranking.negatives)])

    @functools.cached_property
    def traces(self) -> tuple[Tensor, ...]:
        """The cuts, TP and FP, each as (classes, groups, points). Rows that tie have one point."""
        positives, negatives = (_weights_of(self.ranking, label) for label in (1, 0))
        rising, order = (-self.ranking.scores).where(positives + negatives > 0, torch.inf).sort(1)
        last_tie = torch.searchsorted(rising, rising, right=True) - 1
        counts = [side.gather(1, order).cumsum(1).gather(1, last_tie) for side in (positives, negatives)]
        return tuple(map(self._by_class, (-rising, *counts)))


class GroupRanking(_Varied):
    def __init__(self, whole: Exact, padded: Padded, group: Tensor) -> None:
        self._shares, *totals = _column(padded.shares_and_totals, group)
        super().__init__(whole, torch.stack(totals))
        self._padded, self._group = padded, group

    def curves(self) -> Iterator[Curve]:
        traces = (trace.index_select(1, self._group[None])[:, 0] for trace in self._padded.traces)
        return (self._curve(*of_class) for of_class in zip(*traces))

    def of_classes(self, indices: tuple[int, ...]) -> Ranking:
        return GroupRanking(self._whole, self._padded.of_classes(indices), self._group)

    def pooled(self) -> Ranking:
        return GroupRanking(self._whole.pooled(), self._padded.pooled(), self._group)

    def ordered_share(self) -> Tensor | None:
        return None if self._padded.ranking.weighted else self._by_class(self._shares)
