"""How samples are divided into parts, and what a metric's state in parts can be asked."""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor

from .._common.nested import map_tensors
from .._common.withholding import Deferred, as_nan, contents
from .._composition.tree import Outcome


class Partition(NamedTuple):
    """The samples of group `g` and bucket `b` are part `g * buckets + b`."""

    groups: tuple[Any, ...] | None  # their names
    buckets: int = 1
    seed: int = 0

    @property
    def parts(self) -> int:
        return len(self.groups or [None]) * self.buckets

    def span(self, group: int | None = None) -> slice:
        """The parts of one group, or of all."""
        return slice(0, self.parts) if group is None else slice(group * self.buckets, (group + 1) * self.buckets)

    def labelling(self) -> tuple[Any, ...]:
        """As checkpoints and ranks compare it."""
        return None if self.groups is None else tuple(map(str, self.groups)), self.buckets, self.seed


class SubsetResults(Deferred):
    """One metric's result for any range of the parts."""

    rows: list[int]  # of each part

    @abstractmethod
    def outcome(self, parts: slice, subject: str | None = None) -> Outcome:
        """The metric on these parts' rows. Its doubts are warned of under the name `subject`, if that is given."""

    @abstractmethod
    def precise_values(self, parts: slice, buckets: int) -> Iterator[Any]:
        """In float64 where possible: the value of these parts, and then that without each bucket in turn."""

    def with_each_tensor(self, change: Callable[[Tensor], Tensor]) -> "SubsetResults":
        return _Withheld(self, partial(map_tensors, change))


class _Withheld(SubsetResults):
    def __init__(self, results: SubsetResults, withhold: Callable[[Any], Any]) -> None:
        self._results, self._withhold = results, withhold

    @property
    def rows(self) -> list[int]:  # type: ignore[override]
        return self._results.rows

    def outcome(self, parts: slice, subject: str | None = None) -> Outcome:
        outcome = self._results.outcome(parts)
        return Outcome(self._withhold(outcome.result), lambda: self._withhold(outcome.defined()))

    def precise_values(self, parts: slice, buckets: int) -> Iterator[Any]:
        return itertools.repeat(self.outcome(parts).result, 1 + buckets)


as_nan.register(SubsetResults, lambda results: _Withheld(results, as_nan))
contents.register(SubsetResults, lambda results: contents(results.outcome(slice(0, len(results.rows))).result))
