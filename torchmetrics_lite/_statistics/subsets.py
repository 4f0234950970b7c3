"""The read-out of a statistic in parts. It gives the plain statistic's read-out for any range of the parts."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._common.settings import Settings
from .._kernels.batch import PARTS, ROWS, TABLE, WEIGHTED, WEIGHTED_PARTS, on_host
from .._kernels.spec import KernelSpec
from .._kernels.tally import TALLY
from .._metric_state.store import Values
from .base import ScoreEvidence, Statistic, joined
from .classes import Tabulated
from .left_out import LeftOutRanking, sums_of_the_others
from .scores import Exact

_TABLES = TABLE, WEIGHTED
_OVER_AN_AXIS: dict[str, Any] = {"sum": torch.sum, "max": torch.amax, "min": torch.amin}


class Subsets(ABC):
    """Part `i` is of bucket `i % buckets`."""

    def __init__(
        self,
        inner: Statistic,
        parts: int,
        spec: KernelSpec,
        values: Values,
        evidence: ScoreEvidence,
        settings: Settings,
    ) -> None:
        self.inner, self.parts, self.spec = inner, parts, spec
        self.values, self.evidence, self.settings = values, evidence, settings

    def rows(self) -> Tensor:
        """For each part, the rows that were counted."""
        rows: Tensor = self.values[ROWS]
        if not isinstance(self.inner, Tabulated):
            return rows
        return rows + self.inner.rows_in(self.spec, self.values[TABLE][TALLY:].view(self.parts, -1))

    @abstractmethod
    def union(self, parts: slice, settings: Settings, arrays: bool = False) -> Any:
        """All the rows of these parts."""

    @abstractmethod
    def each_alone(self, parts: slice, buckets: int, settings: Settings) -> Iterator[Any]:
        """Each bucket of that union."""

    @abstractmethod
    def without_each(self, parts: slice, buckets: int, settings: Settings, arrays: bool) -> Iterator[Any]:
        """That union without bucket 0, without bucket 1, and so on."""

    @abstractmethod
    def redrawn(
        self, parts: slice, buckets: int, draws: Iterable[Tensor], settings: Settings, arrays: bool
    ) -> Iterator[Any]:
        """That union with each bucket as often as a draw says."""


def _reduced(reduction: Any, stacked: Tensor) -> Tensor:
    """Over the first axis."""
    if len(stacked) == 1:
        return stacked[0]
    whole: Tensor = reduction(stacked) if callable(reduction) else _OVER_AN_AXIS[reduction](stacked, 0)
    return whole


def _of_the_others(reduction: Any, stacked: Tensor) -> Tensor:
    """For each place on the first axis, the reduction over all other places."""
    if reduction == "sum":
        return sums_of_the_others(stacked)
    if len(stacked) == 2:
        return stacked.flip(0)
    # Neighbours are paired. What is outside a place is its partner, and all other pairs.
    left, right, odd = stacked[:-1:2], stacked[1::2], stacked[len(stacked) // 2 * 2 :]
    outside = _of_the_others(reduction, torch.cat([_reduced(reduction, torch.stack([left, right])), odd]))
    partners, other_pairs = torch.stack([right, left], 1).flatten(0, 1), outside[: len(left)].repeat_interleave(2, 0)
    return torch.cat([_reduced(reduction, torch.stack([partners, other_pairs])), outside[len(left) :]])


class SummedSubsets(Subsets):
    """For states of a fixed size, whose parts combine as those of ranks do."""

    @functools.cached_property
    def _by_part(self) -> dict[str, tuple[Any, Tensor]]:
        """Each state's reduction, and the state with the parts on its first axis and without the tally."""
        slots, found = self.inner.slots(), {}
        for name in slots.keys() & self.values.keys():
            state = self.values[name]
            by_part = state[TALLY:].view(self.parts, self.inner.cells()) if name in _TABLES else state
            found[name] = slots[name].reduction, by_part
        return found

    def _read_each(self, stacked: dict[str, Tensor], settings: Settings, arrays: bool) -> Iterator[Any]:
        """The inner statistic expects room for a tally before its tables, but takes the tally from the evidence."""
        states = {name: pad(state, (TALLY, 0)) if name in _TABLES else state for name, state in stacked.items()}
        evidence = self.evidence._replace(arrays=arrays and on_host(states[TABLE]))
        return (self.inner.read(self.spec, dict(zip(states, own)), evidence, settings) for own in zip(*states.values()))

    def union(self, parts: slice, settings: Settings, arrays: bool = False) -> Any:
        total = {name: _reduced(how, state[parts])[None] for name, (how, state) in self._by_part.items()}
        return next(self._read_each(total, settings, arrays))

    def _by_bucket(self, parts: slice, buckets: int) -> dict[str, tuple[Any, Tensor]]:
        return {
            name: (how, _reduced(how, x[parts].unflatten(0, (-1, buckets)))) for name, (how, x) in self._by_part.items()
        }

    def each_alone(self, parts: slice, buckets: int, settings: Settings) -> Iterator[Any]:
        return self._read_each({name: x for name, (_, x) in self._by_bucket(parts, buckets).items()}, settings, False)

    def without_each(self, parts: slice, buckets: int, settings: Settings, arrays: bool) -> Iterator[Any]:
        others = {name: _of_the_others(how, state) for name, (how, state) in self._by_bucket(parts, buckets).items()}
        return self._read_each(others, settings, arrays)

    def redrawn(
        self, parts: slice, buckets: int, draws: Iterable[Tensor], settings: Settings, arrays: bool
    ) -> Iterator[Any]:
        by_bucket = self._by_bucket(parts, buckets)
        for drawn in map(torch.repeat_interleave, draws):
            total = {name: _reduced(how, state[drawn])[None] for name, (how, state) in by_bucket.items()}
            yield from self._read_each(total, settings, arrays)


class KeptRows(Protocol):
    """The read-out of a statistic that keeps its rows."""

    @property
    def device(self) -> torch.device: ...

    def of_rows(self, rows: Tensor) -> "KeptRows": ...

    def without(self, left_out: Tensor) -> "KeptRows": ...


class KeptSubsets(Subsets):
    """For a statistic that keeps its rows, each with its part."""

    @functools.cached_property
    def _all(self) -> tuple[KeptRows, Tensor]:
        """All rows, and the part of each."""
        rows: KeptRows = self.inner.read(self.spec, self.values, self.evidence, self.settings)
        pieces = [joined(self.values[name], (), torch.uint8, self.spec.device) for name in (PARTS, WEIGHTED_PARTS)]
        return rows, torch.cat([piece.to(rows.device, torch.int32) for piece in pieces])

    @functools.cached_property
    def _rows_by_part(self) -> tuple[Tensor, list[int]]:
        """The rows in the order of their parts, and where each part starts."""
        _, part_of_row = self._all
        return part_of_row.argsort(stable=True), [0, *part_of_row.bincount(minlength=self.parts).cumsum(0).tolist()]

    def _within(self, parts: slice) -> tuple[KeptRows, Tensor]:
        if (parts.start, parts.stop) == (0, self.parts):
            return self._all
        (rows, part_of_row), (order, starts) = self._all, self._rows_by_part
        chosen = order[starts[parts.start] : starts[parts.stop]]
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
        if isinstance(rows, Exact):
            return LeftOutRanking.each_of(rows, bucket_of_row, buckets)
        return (rows.without(bucket_of_row == bucket) for bucket in range(buckets))

    def redrawn(
        self, parts: slice, buckets: int, draws: Iterable[Tensor], settings: Settings, arrays: bool
    ) -> Iterator[Any]:
        rows, bucket_of_row = self._bucketed(parts, buckets)
        for counts in draws:
            yield rows.of_rows(torch.repeat_interleave(counts.to(bucket_of_row.device)[bucket_of_row]))
