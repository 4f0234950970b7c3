"""A resampled metric's value, with its values on variations of the data: without each bucket, or redrawn."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, get_args

import torch
from torch import Tensor

from .._common.errors import warn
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


def _rows_by_bucket(results: SubsetResults, parts: slice, buckets: int) -> list[int]:
    own = results.rows[parts]
    return [sum(own[bucket::buckets]) for bucket in range(buckets)]


def draws_for(results: SubsetResults, partition: Partition, resamples: int) -> Draws | None:
    """Of all buckets that have rows, in any group. None if there is nothing to draw."""
    is_filled = [rows > 0 for rows in _rows_by_bucket(results, partition.span(), partition.buckets)]
    return Draws(is_filled, resamples, partition.seed) if resamples and any(is_filled) else None


@dataclass(frozen=True, eq=False)
class Replicates:
    subject: str  # for messages
    description: Description
    value: Tensor  # float64 on the CPU: one number, or one for each class
    varied: Tensor  # the same for each variation, on a new first axis. Without an empty bucket it is the value.
    method: Method
    rows: list[int]  # of each bucket
    places: tuple[tuple[str, Any], ...]  # of the values: the kind of their axis and their names; none for one number
    results: SubsetResults  # with `parts`, where all this came from
    parts: slice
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


def replicates_of(
    results: SubsetResults, description: Description, name: str, partition: Partition, group: int | None, method: Method
) -> Any:
    """Of one member, for one group or for all rows: `Replicates`, None for what is no score, or a dict of those."""
    if not (description.is_score or description.kind is Kind.DICT):
        return None
    parts, buckets = partition.span(group), partition.buckets
    rows = _rows_by_bucket(results, parts, buckets)

    def of_values(name: str, description: Description, values: Sequence[Any]) -> Replicates | None:
        scores = [_score_of(description, value) for value in values]
        tensors = [squeezed(torch.as_tensor(x.value).detach().cpu().double()) for x in scores if x is not None]
        if scores[0] is None or len(tensors) < len(values) or any(x.shape != tensors[0].shape for x in tensors):
            return None
        stacked = torch.stack(tensors)
        if any(rows) and stacked[0].isnan().any():
            warn(f"Resampled({name}): a value is 0 / 0 or NaN, so it and its interval are NaN.")
        places = tuple(place[0] for place, _ in scores[0].numbers()) if stacked.ndim > 1 else ()
        return Replicates(
            f"Resampled({name})",
            description.as_observed(),
            stacked[0],
            stacked[1:],
            method,
            rows,
            places,
            results,
            parts,
        )

    values = list(results.precise_values(parts, buckets, draws_for(results, partition, method.resamples)))
    if not isinstance(values[0], dict):
        return of_values(name, description, values)
    return {key: of_values(key, description.entry(key), [value.get(key) for value in values]) for key in values[0]}
