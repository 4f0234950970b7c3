"""The read-out of a statistic in parts that keeps its rows, each with its part."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from .._common.progress import with_progress
from .._common.settings import Settings
from .._kernels.batch import PARTS, WEIGHTED_PARTS
from .base import joined
from .scores import Exact
from .subsets import Subsets
from .variations import Ask, Fixed, Variation, how_many_fit, joined_tensors, spans_of
from .varied_rankings import Buckets, GroupRanking, LeftOutRanking, Padded, RedrawnRanking, Usage


class KeptRows(Protocol):
    """The read-out of a statistic that keeps its rows."""

    @property
    def device(self) -> torch.device: ...

    @property
    def width(self) -> int:
        """How many numbers it has for each row."""

    def of_rows(self, rows: Tensor) -> "KeptRows": ...


class _Views(NamedTuple):
    """The ways from one range of rows to its variations."""

    without: Callable[[Tensor], Any]  # a bucket
    redrawn: Callable[[Tensor], Any]  # with each bucket so many times, in float64
    usage: Usage


def _views_of(rows: Any, bucket_of_row: Tensor, count: int, at_once: bool) -> _Views:
    if isinstance(rows, Exact):
        buckets = Buckets(rows, bucket_of_row, count)
        without, redrawn = (functools.partial(x, buckets, at_once=at_once) for x in (LeftOutRanking, RedrawnRanking))
        return _Views(without, redrawn, buckets.usage)
    (usage := Usage()).has_traced = True
    return _Views(lambda i: rows.repeated(bucket_of_row != i), lambda times: rows.repeated(times[bucket_of_row]), usage)


def _view_of_a_group(whole: Any, rows: Tensor, times: Tensor) -> Callable[[Tensor], Any]:
    """For groups whose rows stand side by side: from a group's place to its read-out."""
    if isinstance(whole, Exact):
        return functools.partial(GroupRanking, whole, Padded.of(whole, rows, times))
    return lambda place: whole.of_rows(rows[place[None]][0]).repeated(times[place[None]][0])


class _Shelf(NamedTuple):
    """Groups of about one size."""

    groups: Tensor
    rows: Tensor  # (groups, the size of the largest)
    is_there: Tensor


def _shelves(group_of_row: Tensor, groups: int, width: int) -> Iterator[_Shelf]:
    """From one sort. Padding at most doubles the rows."""
    order, sizes = group_of_row.argsort(stable=True), group_of_row.bincount(minlength=groups)
    starts, size_classes = sizes.cumsum(0) - sizes, sizes.clamp(min=1).double().log2().ceil()
    for size_class in size_classes.unique().tolist():
        alike = (size_classes == size_class).nonzero()[:, 0]
        for some in alike.split(how_many_fit(width * int(2**size_class))):
            places = torch.arange(max(int(sizes[some].max()), 1), device=order.device)
            rows = order.take((starts[some, None] + places).clamp_(max=len(order) - 1))
            yield _Shelf(some, rows, places < sizes[some, None])


def _group_of_each_row(part_of_row: Tensor, groups: int, buckets: int) -> Tensor:
    """Several groups are always all of them."""
    if groups == 1:
        return torch.zeros_like(part_of_row)
    return part_of_row if buckets == 1 else part_of_row // buckets


class KeptSubsets(Subsets):
    @functools.cached_property
    def _all(self) -> tuple[KeptRows, Tensor]:
        """All rows, and the part of each."""
        rows: KeptRows = self.inner.read(self.spec, self.values, self.evidence, self.settings)
        pieces = [joined(self.values[name], (), torch.uint8, self.spec.device) for name in (PARTS, WEIGHTED_PARTS)]
        return rows, torch.cat([piece.to(rows.device, torch.int32) for piece in pieces])

    @functools.cached_property
    def _rows_by_part(self) -> tuple[Tensor, Tensor]:
        """The rows in the order of their parts, and where each part ends."""
        _, part_of_row = self._all
        return part_of_row.argsort(stable=True), part_of_row.bincount(minlength=self.parts).cumsum(0).cpu()

    def _within(self, parts: slice) -> tuple[KeptRows, Tensor]:
        if (parts.start, parts.stop) == (0, self.parts):
            return self._all
        (rows, part_of_row), (order, ends) = self._all, self._rows_by_part
        chosen = order[parts.start and int(ends[parts.start - 1]) : int(ends[parts.stop - 1])]
        return rows.of_rows(chosen), part_of_row[chosen]

    def union(self, parts: slice, settings: Settings, arrays: bool = False) -> KeptRows:
        return self._within(parts)[0]

    def _bucketed(self, parts: slice, buckets: int) -> tuple[KeptRows, Tensor]:
        rows, part_of_row = self._within(parts)
        return rows, part_of_row.long() % buckets

    def each_alone(self, parts: slice, buckets: int, settings: Settings) -> Iterator[Any]:
        rows, bucket_of_row = self._bucketed(parts, buckets)
        sizes = bucket_of_row.bincount(minlength=buckets).tolist()
        return map(rows.of_rows, bucket_of_row.argsort(stable=True).split(sizes))

    def without_each(self, parts: slice, buckets: int, settings: Settings, arrays: bool) -> Iterator[Any]:
        rows, bucket_of_row = self._bucketed(parts, buckets)
        if not len(bucket_of_row):
            return (rows for _ in range(buckets))
        return map(_views_of(rows, bucket_of_row, buckets, False).without, torch.arange(buckets, device=rows.device))

    def redrawn(
        self, parts: slice, buckets: int, draws: Iterable[Tensor], settings: Settings, arrays: bool
    ) -> Iterator[Any]:
        rows, bucket_of_row = self._bucketed(parts, buckets)
        if not len(bucket_of_row):
            return (rows for _ in draws)
        views = _views_of(rows, bucket_of_row, buckets, False)
        return (views.redrawn(draw.to(rows.device, torch.float64)) for draw in draws)

    def scored(
        self, ask: Ask, parts: slice, groups: int, buckets: int, variation: Variation, settings: Settings
    ) -> Tensor:
        rows, part_of_row = self._within(parts)
        counted = self.rows[parts].view(groups, -1).sum(1).to(rows.device)
        count = variation.resamples if not isinstance(variation, Fixed) else 1 if variation is Fixed.WHOLE else buckets
        if not len(part_of_row):
            nothing = ask(rows, counted[0])
            return nothing.expand(groups, count, *nothing.shape)
        group_of_row = _group_of_each_row(part_of_row, groups, buckets)
        if variation is Fixed.EACH_BUCKET:
            shelves = _shelves(group_of_row * buckets + part_of_row % buckets, groups * buckets, rows.width)
            of_parts = _of_each_group(ask, rows, shelves, counted.repeat_interleave(buckets), None)
            return of_parts.view(groups, buckets, *of_parts.shape[1:])
        if variation is Fixed.WHOLE:
            return _of_each_group(ask, rows, _shelves(group_of_row, groups, rows.width), counted, None)[:, None]
        if groups == 1:
            return _of_each_variation(ask, rows, part_of_row.long() % buckets, buckets, variation, counted[0])[None]
        if groups <= count:
            spans = with_progress(spans_of(parts, groups), groups, "groups")
            return torch.cat([self.scored(ask, span, 1, buckets, variation, settings) for span in spans])
        kept, bucket_of_row = list(_shelves(group_of_row, groups, rows.width)), part_of_row.long() % buckets
        if isinstance(variation, Fixed):
            each: Iterable[Tensor] = (bucket_of_row != bucket for bucket in range(buckets))
        else:
            each = (draw[0].to(rows.device, torch.float64)[bucket_of_row] for draw in variation.in_chunks(1))
        found = [_of_each_group(ask, rows, kept, counted, times) for times in with_progress(each, count, "resamples")]
        return torch.stack(found, 1)


def _of_each_group(
    ask: Ask, whole: KeptRows, shelves: Iterable[_Shelf], counted: Tensor, times: Tensor | None
) -> Tensor:
    """`times` says how often each row counts."""

    def of_shelf(shelf: _Shelf) -> Tensor:
        view = _view_of_a_group(
            whole, shelf.rows, shelf.is_there if times is None else shelf.is_there * times[shelf.rows]
        )
        places = torch.arange(len(shelf.groups), device=whole.device)
        found: Tensor = torch.vmap(lambda place, rows: ask(view(place), rows))(places, counted[shelf.groups])
        return found

    groups, values = map(torch.cat, zip(*((shelf.groups, of_shelf(shelf)) for shelf in shelves)))
    return torch.empty_like(values).index_copy_(0, groups, values)


def _of_each_variation(
    ask: Ask, rows: KeptRows, bucket_of_row: Tensor, buckets: int, variation: Variation, counted: Tensor
) -> Tensor:
    views = _views_of(rows, bucket_of_row, buckets, True)
    trial = (
        views.without(bucket_of_row[0])
        if isinstance(variation, Fixed)
        else views.redrawn(counted.new_ones(buckets).double())
    )
    ask(trial, counted)  # to learn whether the formula needs curves
    cells = len(bucket_of_row) * rows.width if views.usage.has_traced else 0
    if isinstance(variation, Fixed):
        view, count, step = views.without, buckets, how_many_fit(max(cells, rows.width, buckets * (cells > 0)))
        chunks: Iterable[Tensor] = torch.arange(buckets, device=rows.device).split(step)
    else:
        view, count, step = views.redrawn, variation.resamples, how_many_fit(max(cells, buckets * rows.width))
        chunks = (draws.to(rows.device, torch.float64) for draws in variation.in_chunks(step))
    at_once = torch.vmap(lambda which: ask(view(which), counted))
    return joined_tensors(map(at_once, with_progress(chunks, -(-count // step), "resamples")))
