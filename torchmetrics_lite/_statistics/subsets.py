"""The read-out of a statistic in parts. It gives the plain statistic's read-out for any range of the parts."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from typing_extensions import Self

from .._common.progress import with_progress
from .._common.settings import Settings
from .._kernels.batch import ROWS, TABLE, WEIGHTED, on_host
from .._kernels.spec import KernelSpec
from .._kernels.tally import TALLY
from .._metric_state.slots import Values
from .base import ScoreEvidence, Statistic
from .classes import Tabulated
from .variations import Ask, Fixed, Variation, how_many_fit, joined_tensors, sums_of_the_others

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
        self.view: Callable[[Any], Any] = lambda readout: readout

    def through(self, view: Callable[[Any], Any]) -> Self:
        """The same subsets, whose read-outs first pass a function. It is for states of a fixed size."""
        twin = copy.copy(self)
        twin.view = view
        return twin

    @functools.cached_property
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

    @abstractmethod
    def scored(
        self, ask: Ask, parts: slice, groups: int, buckets: int, variation: Variation, settings: Settings
    ) -> Tensor:
        """What `ask` makes of every variation of every group, as (groups, variations, ...).

        With `groups=1`, these parts are one group. Otherwise they must be all parts.
        """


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


def _drawn(draws: Tensor, reduction: Any, stacked: Tensor) -> Tensor:
    """For each draw, the reduction over the places on the first axis, each as often as the draw says."""
    draws = draws.to(stacked.device)
    if reduction == "sum" and stacked.isfinite().all():
        sums: Tensor = torch.tensordot(draws.double(), stacked.double(), 1)
        return sums.to(stacked.dtype)
    return torch.stack([_reduced(reduction, stacked[torch.repeat_interleave(draw)]) for draw in draws])


# From a state with its buckets on the first axis to one with the variations there.
_VARY: dict[Fixed, Callable[[Any, Tensor], Tensor]] = {
    Fixed.WHOLE: lambda reduction, stacked: _reduced(reduction, stacked)[None],
    Fixed.EACH_BUCKET: lambda _, stacked: stacked,
    Fixed.WITHOUT_EACH_BUCKET: _of_the_others,
}


def _by_bucket_and_group(reduction: Any, by_part: Tensor, groups: int, buckets: int) -> Tensor:
    """Groups beyond that many are merged."""
    return _reduced(reduction, by_part.unflatten(0, (-1, groups, buckets))).transpose(0, 1)


def _with_room_for_a_tally(states: dict[str, Tensor]) -> dict[str, Tensor]:
    """The inner statistic expects it before its tables, but takes the tally from the evidence."""
    return {name: pad(state, (TALLY, 0)) if name in _TABLES else state for name, state in states.items()}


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
        states = _with_room_for_a_tally(stacked)
        evidence = self.evidence._replace(arrays=arrays and on_host(states[TABLE]))
        return (
            self.view(self.inner.read(self.spec, dict(zip(states, own)), evidence, settings))
            for own in zip(*states.values())
        )

    def union(self, parts: slice, settings: Settings, arrays: bool = False) -> Any:
        total = {name: _reduced(how, state[parts])[None] for name, (how, state) in self._by_part.items()}
        return next(self._read_each(total, settings, arrays))

    def _by_bucket(self, parts: slice, buckets: int) -> dict[str, tuple[Any, Tensor]]:
        return {
            name: (how, _by_bucket_and_group(how, x[parts], 1, buckets)[:, 0])
            for name, (how, x) in self._by_part.items()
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

    def scored(
        self, ask: Ask, parts: slice, groups: int, buckets: int, variation: Variation, settings: Settings
    ) -> Tensor:
        states = {
            name: (how, _by_bucket_and_group(how, x[parts], groups, buckets))
            for name, (how, x) in self._by_part.items()
        }
        rows, cells = self.rows[parts].view(groups, -1).sum(1), sum(x[0, 0].numel() for _, x in states.values())

        evidence = self.evidence._replace(arrays=False)

        def of_one(state: dict[str, Tensor], rows: Tensor) -> Tensor:
            readout = self.inner.read(self.spec, _with_room_for_a_tally(state), evidence, settings)
            return ask(self.view(readout), rows)

        def of_groups(some: slice, vary: Callable[[Any, Tensor], Tensor]) -> Tensor:
            varied = {name: vary(how, x[:, some]).transpose(0, 1) for name, (how, x) in states.items()}
            shape = varied[TABLE].shape[:2]
            flat = {name: x.flatten(0, 1) for name, x in varied.items()}
            found: Tensor = torch.vmap(of_one)(flat, rows[some].repeat_interleave(shape[1]))
            return found.reshape(*shape, *found.shape[1:])

        def of_all(vary: Callable[[Any, Tensor], Tensor], variations: int) -> Tensor:
            starts = range(0, groups, step := how_many_fit(variations * cells))
            return joined_tensors(
                of_groups(slice(i, i + step), vary) for i in with_progress(starts, len(starts), "groups")
            )

        if isinstance(variation, Fixed):
            return of_all(_VARY[variation], 1 if variation is Fixed.WHOLE else buckets)
        step = how_many_fit(max(cells, buckets))
        chunks = with_progress(variation.in_chunks(step), -(-variation.resamples // step), "resamples")
        return joined_tensors((of_all(functools.partial(_drawn, draws), len(draws)) for draws in chunks), 1)
