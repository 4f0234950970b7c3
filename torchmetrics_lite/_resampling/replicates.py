"""A resampled metric's value, with its values when each bucket in turn is left out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from .._common.nested import squeezed
from .._formulas.intervals import Interval
from .._partitions.partition import Partition, SubsetResults
from .._presentation.description import Description, Kind, Leaf, leaves


@dataclass(frozen=True, eq=False)
class Replicates:
    subject: str  # for messages
    description: Description
    value: Tensor  # float64 on the CPU: one number, or one for each class
    left_out: Tensor  # the same for each bucket, on a new first axis. Without an empty bucket it is the value.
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
        value, left_out = self.value[place], self.left_out[:, place]
        return replace(self, value=value, left_out=left_out, places=(), among=(self, place), intervals={})


def _score_of(description: Description, value: Any) -> Leaf | None:
    """The number, or the vector of them, that a value comes to."""
    leaf = next(leaves(description, value), None)
    if leaf is None or leaf.keys or not (leaf.has_numbers and leaf.description.is_score and len(leaf.axes) <= 1):
        return None
    return leaf


def replicates_of(
    results: SubsetResults, description: Description, name: str, partition: Partition, group: int | None
) -> Any:
    """Of one member, for one group or for all rows: `Replicates`, None for what is no score, or a dict of those."""
    if not (description.is_score or description.kind is Kind.DICT):
        return None
    parts, buckets = partition.span(group), partition.buckets
    where = "" if group is None or partition.groups is None else f", group {partition.groups[group]!r}"
    own_rows = results.rows[parts]
    rows = [sum(own_rows[bucket::buckets]) for bucket in range(buckets)]

    def of_values(name: str, description: Description, values: Sequence[Any]) -> Replicates | None:
        scores = [_score_of(description, value) for value in values]
        numbers = [squeezed(torch.as_tensor(x.value).detach().cpu().double()) for x in scores if x is not None]
        if scores[0] is None or len(numbers) < len(values) or any(x.shape != numbers[0].shape for x in numbers):
            return None
        stacked = torch.stack(numbers)
        places = tuple(place[0] for place, _ in scores[0].numbers()) if stacked.ndim > 1 else ()
        return Replicates(
            f"Resampled({name}){where}", description, stacked[0], stacked[1:], rows, places, results, parts
        )

    values = list(results.precise_values(parts, buckets))
    if not isinstance(values[0], dict):
        return of_values(name, description, values)
    return {key: of_values(key, description.entry(key), [value.get(key) for value in values]) for key in values[0]}
