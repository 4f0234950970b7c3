"""A resampled metric's value, with its values on variations of the data: without each bucket, or redrawn."""

import functools
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

import torch
from torch import Tensor

from .._common.errors import warn
from .._common.nan_results import has_nan
from .._common.nested import squeezed
from .._formulas.intervals import Interval
from .._partitions.partition import Draws, Partition, SubsetResults
from .._presentation.description import Description, Kind, Leaf, leaves

MethodName = Literal["jackknife", "bootstrap"]
_MOST_RESAMPLES = 1_000_000


class Method(NamedTuple):
    name: str = "jackknife"
    resamples: int = 0


def method_of(owner: str, level: float, method: str, resamples: int) -> Method:
    """Checks the arguments of whatever gives an interval."""
    if not 0 < level < 1:
        raise ValueError(f"{owner}: the confidence level must lie between 0 and 1, but is {level!r}.")
    if method not in get_args(MethodName):
        raise ValueError(f"{owner}: method must be 'jackknife' or 'bootstrap', but is {method!r}.")
    if not (isinstance(resamples, numbers.Integral) and 2 <= resamples <= _MOST_RESAMPLES):
        raise ValueError(f"{owner}: resamples must be an integer from 2 to {_MOST_RESAMPLES:,}, but is {resamples!r}.")
    return Method(method, int(resamples) if method == "bootstrap" else 0)


def draws_for(results: SubsetResults, partition: Partition, resamples: int) -> Draws | None:
    """Of all buckets that have rows, in any group. None if there is nothing to draw."""
    is_filled = results.row_counts.view(-1, partition.buckets).any(0).tolist()
    return Draws(is_filled, resamples, partition.seed) if resamples and any(is_filled) else None


@dataclass(frozen=True, eq=False)
class Stack:
    """The replicates of one or more groups that were found together, and whose intervals are too."""

    description: Description
    values: Tensor  # (groups, ...)
    varied: Tensor  # (groups, variations, ...)
    rows: Tensor  # (groups, buckets)
    results: SubsetResults  # with `parts`, where all this came from
    parts: slice
    ends: dict[float, Any] = field(default_factory=dict)  # those found so far, by level


@dataclass(frozen=True, eq=False)
class Replicates:
    subject: str  # for messages
    description: Description
    value: Tensor  # float64 on the CPU: one number, or one for each class
    varied: Tensor  # the same for each variation, on a new first axis. Without an empty bucket it is the value.
    method: Method
    rows: list[int]  # of each bucket
    places: tuple[tuple[str, Any], ...]  # of the values: the kind of their axis and their names; none for one number
    stack: Stack
    index: int  # of its group in that
    # For one class that is shown under a key of its own: those of all classes, and its place among them.
    among: "tuple[Replicates, int] | None" = None
    intervals: dict[float, Interval] = field(default_factory=dict)  # those found so far, by level

    def of_class(self, place: int) -> "Replicates":
        if not self.value.ndim:
            return self
        value, varied = self.value[place], self.varied[:, place]
        return replace(self, value=value, varied=varied, places=(), among=(self, place), intervals={})


def _score_of(description: Description, value: Any) -> Leaf | None:
    """The number, or the vector of them, that a value comes to."""
    leaf = next(leaves(description, value), None)
    if leaf is None or leaf.keys or not (leaf.has_numbers and leaf.description.is_score and len(leaf.axes) <= 1):
        return None
    return leaf


class Replicator:
    """Finds one member's replicates. With `every_group`, those of all groups are found at once."""

    def __init__(
        self,
        results: SubsetResults,
        description: Description,
        name: str,
        partition: Partition,
        method: Method,
        every_group: bool = True,
    ) -> None:
        self._results, self._description, self._name = results, description, name
        self._partition, self._method, self._every_group = partition, method, every_group
        self._draws = draws_for(results, partition, method.resamples)

    def of_group(self, group: int | None) -> Any:
        """For one group or for all rows: `Replicates`, None for what is no score, or a dict of those."""
        description, parts = self._description, self._partition.span(group)
        if not (description.is_score or description.kind is Kind.DICT):
            return None
        if self._results.scores_at_once and group is not None and self._every_group:
            return self._one_of(self._of_every_group, group, self._name)
        if self._results.scores_at_once:
            return self._one_of(self._at_once(parts, 1), 0, self._name)
        values = list(self._results.precise_values(parts, self._partition.buckets, self._draws))
        if not isinstance(values[0], dict):
            return self._of_values(self._name, description, values, parts)
        return {
            key: self._of_values(key, description.entry(key), [value.get(key) for value in values], parts)
            for key in values[0]
        }

    def _stack(self, description: Description, numbers: Tensor, parts: slice) -> Stack:
        rows = self._results.row_counts[parts].view(len(numbers), -1, self._partition.buckets).sum(1)
        return Stack(description.as_observed(), numbers[:, 0], numbers[:, 1:], rows, self._results, parts)

    def _at_once(self, parts: slice, groups: int) -> Stack:
        numbers = self._results.numbers(parts, groups, self._partition.buckets, self._draws)
        return self._stack(self._description, numbers, parts)

    @functools.cached_property
    def _of_every_group(self) -> Stack:
        return self._at_once(self._partition.span(), len(self._partition.groups or ()))

    def _of_values(self, name: str, description: Description, values: Sequence[Any], parts: slice) -> Replicates | None:
        scores = [_score_of(description, value) for value in values]
        tensors = [squeezed(torch.as_tensor(x.value).detach().cpu().double()) for x in scores if x is not None]
        if scores[0] is None or len(tensors) < len(values) or any(x.shape != tensors[0].shape for x in tensors):
            return None
        return self._one_of(self._stack(description, torch.stack(tensors)[None], parts), 0, name)

    def _one_of(self, stack: Stack, index: int, name: str) -> Replicates:
        subject, value, rows = f"Resampled({name})", stack.values[index], stack.rows[index].tolist()
        if any(rows) and has_nan(value):
            warn(f"{subject}: a value is 0 / 0 or NaN, so it and its interval are NaN.")
        places = (
            tuple(place[0] for place, _ in Leaf((), None, value, stack.description).numbers()) if value.ndim else ()
        )
        return Replicates(
            subject, stack.description, value, stack.varied[index], self._method, rows, places, stack, index
        )
