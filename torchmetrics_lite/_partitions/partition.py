"""How samples are divided into parts, and what a metric's state in parts can be asked."""

import functools
import itertools
import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._common.devices import CPU
from .._common.nan_results import Deferred, as_nan, contents
from .._common.nested import map_tensors, squeezed
from .._common.progress import with_progress
from .._composition.tree import Outcome
from .._definitions.definition import Remarks
from .._formulas.bootstrap import redraw
from .._presentation.groups import main_value
from .._statistics.columns import hashed
from .._statistics.variations import spans_of


class Partition(NamedTuple):
    """The samples of group `g` and bucket `b` are part `g * buckets + b`."""

    groups: tuple[Any, ...] | None  # their names
    buckets: int = 1
    seed: int = 0
    factors: tuple[str, ...] | None = None  # what the groups cross, if each is named by a tuple
    clusters: tuple[Any, ...] | None = None  # the id of each bucket's only cluster, if none is hashed
    average: str | None = None  # of the groups' values, if that is the result

    @property
    def parts(self) -> int:
        return len(self.groups or [None]) * self.buckets

    @property
    def shown(self) -> "Partition":
        """As its results have it. Groups that are averaged are not there."""
        return self if self.average is None else self._replace(groups=None, factors=None)

    def span(self, group: int | None = None) -> slice:
        """The parts of one group, or of all."""
        return slice(0, self.parts) if group is None else slice(group * self.buckets, (group + 1) * self.buckets)

    def labelling(self) -> tuple[Any, ...]:
        """As checkpoints and ranks compare it."""
        groups = None if self.groups is None else tuple(map(str, self.groups))
        return groups, self.buckets, self.seed if self.clusters is None else hashed(repr(self.clusters))


class Draws(NamedTuple):
    """The resamples of a bootstrap over buckets. Models that saw the same rows get the same ones."""

    is_filled: list[bool]  # of each bucket
    resamples: int
    seed: int

    def in_chunks(self, most: int) -> Iterator[Tensor]:
        """How often each bucket is drawn, as (resamples, buckets). The draws do not depend on `most`."""
        rng, filled = np.random.default_rng(self.seed % 2**64), np.array(self.is_filled, np.int64)
        sizes = (min(most, self.resamples - done) for done in range(0, self.resamples, most))
        return (torch.from_numpy(redraw(filled, rng, size)) for size in sizes)

    def each(self) -> Iterator[Tensor]:
        return (chunk[0] for chunk in self.in_chunks(1))


class SubsetResults(Deferred):
    """One metric's result for any range of the parts."""

    rows: list[int]  # of each part
    left_out = 0  # bad or NaN rows, as far as they are known
    extra_dims = False  # whether a sample is known to hold several rows

    scores_at_once = False  # whether `numbers` is quicker than a loop over `precise_values`

    @functools.cached_property
    def row_counts(self) -> Tensor:
        """`rows` in a tensor on the CPU."""
        return torch.tensor(self.rows, device=CPU)

    @abstractmethod
    def outcome(self, parts: slice, remarks: Remarks = Remarks.NONE) -> Outcome:
        """The metric on these parts' rows."""

    @abstractmethod
    def precise_values(self, parts: slice, buckets: int, draws: Draws | None) -> Iterator[Any]:
        """The value of these parts, then that of each draw, or without each bucket.

        They are float64 where possible, and NaN for 0 / 0.
        """

    def value_of_each_group(self, groups: int) -> Tensor:
        """For a score: as (groups, ...), with NaN for 0 / 0 and for a group without rows."""
        all_parts = slice(0, len(self.rows))
        spans = with_progress(spans_of(all_parts, groups), groups, "groups")
        blank = _as_number(self.outcome(all_parts).result) * math.nan
        return torch.stack([_as_number(self.outcome(x).defined()) if any(self.rows[x]) else blank for x in spans])

    def numbers(self, parts: slice, groups: int, buckets: int, draws: Draws | None) -> Tensor:
        """For a score: `precise_values` of each of so many groups, as (groups, values, ...) in float64 on the CPU."""
        spans = with_progress(spans_of(parts, groups), groups, "groups")
        found = [torch.stack(list(map(_as_number, self.precise_values(x, buckets, draws)))) for x in spans]
        return torch.stack(found).cpu().double()

    def before_averaging(self) -> "SubsetResults":
        """With the parts of every group, also if the result is their average."""
        return self

    def with_each_tensor(self, change: Callable[[Tensor], Tensor]) -> "SubsetResults":
        return _NanResults(self, partial(map_tensors, change))


def _as_number(value: Any) -> Tensor:
    if not isinstance(number := main_value(value), Tensor | float | int):
        raise ValueError(f"ByGroup: only numbers have an average, but its metric gives a {type(value).__name__}.")
    return squeezed(torch.as_tensor(number).detach())


class _NanResults(SubsetResults):
    def __init__(self, results: SubsetResults, to_nan: Callable[[Any], Any]) -> None:
        self._results, self._to_nan = results, to_nan

    @property
    def rows(self) -> list[int]:  # type: ignore[override]
        return self._results.rows

    @property
    def row_counts(self) -> Tensor:
        return self._results.row_counts

    def value_of_each_group(self, groups: int) -> Tensor:
        blank: Tensor = self._to_nan(self._results.value_of_each_group(groups))
        return blank

    def outcome(self, parts: slice, remarks: Remarks = Remarks.NONE) -> Outcome:
        outcome = self._results.outcome(parts)
        return Outcome(self._to_nan(outcome.result), lambda: self._to_nan(outcome.defined()))

    def precise_values(self, parts: slice, buckets: int, draws: Draws | None) -> Iterator[Any]:
        return itertools.repeat(self.outcome(parts).result, 1 + (buckets if draws is None else draws.resamples))


as_nan.register(SubsetResults, lambda results: _NanResults(results, as_nan))
contents.register(SubsetResults, lambda results: contents(results.outcome(slice(0, len(results.rows))).result))
