"""The mean of the groups' values. To whatever asks, it is a metric that has buckets and no groups."""

import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .._common.errors import some_of, warn
from .._composition.tree import Outcome, plain_outcome
from .._definitions.definition import Remarks
from .partition import Draws, Partition, SubsetResults


class AveragedResults(SubsetResults):
    """Its parts are the buckets, and only all of them together have a result."""

    scores_at_once = True

    def __init__(self, by_group: SubsetResults, partition: Partition) -> None:
        self._by_group, self._partition = by_group, partition
        self.left_out, self.extra_dims = by_group.left_out, by_group.extra_dims
        self._rows = by_group.row_counts.view(-1, partition.buckets)

    @functools.cached_property
    def rows(self) -> list[int]:  # type: ignore[override]
        return self._rows.sum(0).tolist()

    def before_averaging(self) -> SubsetResults:
        return self._by_group

    def _mean(self, values: Tensor, rows: Tensor) -> Tensor:
        """Over the first axis. `rows` has the first axes of the values."""
        weights = (rows if self._partition.average == "weighted" else rows > 0).to(values.device)
        weights = weights.view(*rows.shape, *[1] * (values.ndim - rows.ndim)) * (values == values)
        return (values.double().where(weights > 0, 0) * weights).sum(0) / weights.sum(0)

    def outcome(self, parts: slice, remarks: Remarks = Remarks.NONE) -> Outcome:
        values = self._by_group.value_of_each_group(len(self._rows))
        lacks_a_value = values.isnan().reshape(len(values), -1).any(1)
        if remarks is Remarks.ALL and lacks_a_value.any():
            names = [(self._partition.groups or ())[index] for index in lacks_a_value.nonzero()[:, 0].tolist()]
            warn(f"ByGroup, {some_of('group', names)}: a value is NaN, as for 0 / 0, and left out of the average.")
        return plain_outcome(self._mean(values, self._rows.sum(1)).to(torch.promote_types(values.dtype, torch.float32)))

    def numbers(self, parts: slice, groups: int, buckets: int, draws: Draws | None) -> Tensor:
        whole = self._rows.sum(1, keepdim=True)
        if draws is None:
            varied = whole - self._rows
        else:
            varied = torch.cat([self._rows.double() @ chunk.double().T for chunk in draws.in_chunks(256)], 1)
        values = self._by_group.numbers(self._partition.span(), len(whole), buckets, draws)
        return self._mean(values, torch.cat([whole, varied], 1))[None]

    def precise_values(self, parts: slice, buckets: int, draws: Draws | None) -> Iterator[Any]:
        return iter(self.numbers(parts, 1, buckets, draws)[0].unbind())
