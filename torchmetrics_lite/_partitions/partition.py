"""How samples are divided into parts, and what a metric's state in parts can be asked."""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._common.nan_results import Deferred, as_nan, contents
from .._common.nested import map_tensors
from .._composition.tree import Outcome
from .._definitions.definition import Remarks
from .._formulas.bootstrap import redraw
from .._statistics.columns import hashed


class Partition(NamedTuple):
    """The samples of group `g` and bucket `b` are part `g * buckets + b`."""

    groups: tuple[Any, ...] | None  # their names
    buckets: int = 1
    seed: int = 0
    factors: tuple[str, ...] | None = None  # what the groups cross, if each is named by a tuple
    clusters: tuple[Any, ...] | None = None  # the id of each bucket's only cluster, if none is hashed

    @property
    def parts(self) -> int:
        return len(self.groups or [None]) * self.buckets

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

    def each(self) -> Iterator[Tensor]:
        """How often each bucket is drawn."""
        rng, filled = np.random.default_rng(self.seed % 2**64), np.array(self.is_filled, np.int64)
        return (torch.from_numpy(redraw(filled, rng, 1)[0]) for _ in range(self.resamples))


class SubsetResults(Deferred):
    """One metric's result for any range of the parts."""

    rows: list[int]  # of each part
    left_out = 0  # bad or NaN rows, as far as they are known
    extra_dims = False  # whether a sample is known to hold several rows

    @abstractmethod
    def outcome(self, parts: slice, remarks: Remarks = Remarks.NONE) -> Outcome:
        """The metric on these parts' rows."""

    @abstractmethod
    def precise_values(self, parts: slice, buckets: int, draws: Draws | None) -> Iterator[Any]:
        """The value of these parts, then that of each draw, or without each bucket.

        They are float64 where possible, and NaN for 0 / 0.
        """

    def with_each_tensor(self, change: Callable[[Tensor], Tensor]) -> "SubsetResults":
        return _NanResults(self, partial(map_tensors, change))


class _NanResults(SubsetResults):
    def __init__(self, results: SubsetResults, to_nan: Callable[[Any], Any]) -> None:
        self._results, self._to_nan = results, to_nan

    @property
    def rows(self) -> list[int]:  # type: ignore[override]
        return self._results.rows

    def outcome(self, parts: slice, remarks: Remarks = Remarks.NONE) -> Outcome:
        outcome = self._results.outcome(parts)
        return Outcome(self._to_nan(outcome.result), lambda: self._to_nan(outcome.defined()))

    def precise_values(self, parts: slice, buckets: int, draws: Draws | None) -> Iterator[Any]:
        return itertools.repeat(self.outcome(parts).result, 1 + (buckets if draws is None else draws.resamples))


as_nan.register(SubsetResults, lambda results: _NanResults(results, as_nan))
contents.register(SubsetResults, lambda results: contents(results.outcome(slice(0, len(results.rows))).result))
