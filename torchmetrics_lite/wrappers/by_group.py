"""Any metric for each group of the samples."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from .._common.devices import transfer
from .._common.errors import InvalidInputError
from .._common.help import changed_settings
from .._common.nested import map_tensors
from .._partitions.states import Parting, Partition
from .._presentation.groups import Groups, main_value
from ..collections import MetricCollection
from ..metric import Metric
from . import _partitioned as parted
from ._partitioned import Parted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._presentation.plots import Picture


def group_names(owner: str, groups: Any) -> tuple[Any, ...]:
    if isinstance(groups, int | np.integer) and not isinstance(groups, bool):
        names: list[Any] = list(range(groups))
    elif isinstance(groups, str | set | frozenset) or not hasattr(groups, "__iter__"):
        names = []
    else:
        names = [name.item() if isinstance(name, Tensor | np.generic) else name for name in groups]
    if not names or len(set(names)) < len(names) or not all(isinstance(name, str | int) for name in names):
        raise ValueError(f"{owner}: groups must be their number, or a list of distinct names, but is {groups!r:.80}.")
    return tuple(names)


def shown_groups(parting: Parting) -> str:
    """The argument `groups`, for a repr."""
    names = parting.groups or ()
    return changed_settings({"groups": len(names) if names == tuple(range(len(names))) else names}, {})


def _numbers_are_indices(names: tuple[Any, ...]) -> bool:
    return names == tuple(range(len(names))) or not all(isinstance(name, int) for name in names)


def group_indices(owner: str, names: tuple[Any, ...], groups: Any, device: torch.device) -> tuple[Tensor, str]:
    """Each sample's group by its index, which may be out of range, and a remark on any unknown names."""
    if groups is None:
        raise InvalidInputError(f"{owner} needs each sample's group: pass groups=.")
    if (items := parted.as_text(groups)) is not None:
        index_of = {name: index for index, name in enumerate(names)}
        unknown = [item for item in items if item not in index_of]
        remark = f" {unknown[0]!r:.40} is not among the groups." if unknown else ""
        return parted.one_per_sample(owner, "groups", [index_of.get(item, -1) for item in items], device), remark
    given = parted.one_per_sample(owner, "groups", groups, device)
    if _numbers_are_indices(names):
        return given, ""
    matches = given[:, None] == transfer(torch.tensor(names, device="cpu"), device)  # Numbers are the names.
    return matches.max(1).indices.where(matches.any(1), -1), f" The groups are {list(names)!r:.80}."


def _without_rows(value: Any) -> Any:
    if is_dataclass(value) or not isinstance(value, Tensor | tuple | list | dict):
        return torch.tensor(math.nan)
    return map_tensors(
        lambda x: torch.full_like(x, math.nan, dtype=None if x.is_floating_point() else torch.float32), value
    )


def rows_by_group(parting: Parting, partition: Partition) -> dict[Any, int]:
    rows = partition.rows()
    return {name: sum(rows[parting.span(index)]) for index, name in enumerate(parting.groups or ())}


def result_by_group(metric: Parted[Any], partitions: Sequence[Partition], final: bool) -> Groups:
    parting = metric.parting
    rows = [rows_by_group(parting, partition) for partition in partitions]
    whole = [
        one.value(parting.span(), "" if final and any(own.values()) else None) for one, own in zip(partitions, rows)
    ]
    groups = {}
    for index, name in enumerate(parting.groups or ()):
        subject = f", group {name!r}" if final else None
        values = [
            partition.value(parting.span(index), subject) if own[name] else _without_rows(overall)
            for partition, own, overall in zip(partitions, rows, whole)
        ]
        groups[name] = parted.assembled(parted.entries(metric, values))
    found, directions = parted.entries(metric, whole), parted.directions(metric)
    # An operating point has no direction as a pair, but its value has.
    better = {key: True if main_value(value) is not value else directions[member] for key, member, value in found}
    return Groups(parted.assembled(found), groups, {name: max(own[name] for own in rows) for name in groups}, better)


class ByGroup(Parted[Groups]):
    """A metric or a collection for each group of the samples, and for all of them.

    Args:
        metric: What to measure. An empty copy of it is used.
        groups: The groups' names, or their number.

    `update` takes the metric's arguments and `groups`, of shape (N,): each sample's index into the names, or in a list
    or an array its name. If the names are numbers, numbers are always taken for names. `compute` gives `Groups`.

    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> metric = ByGroup(BinaryAccuracy(), groups=["north", "south"])
    >>> metric.update([0.9, 0.2, 0.8, 0.7], [1, 0, 1, 0], groups=["north", "north", "south", "south"])
    >>> metric.compute().worst()
    ('south', tensor(0.5000))
    >>> print(metric.compute())
    group    rows   value
    north       2  1.0000
    south       2  0.5000
    overall     4  0.7500
    """

    def __init__(self, metric: Metric | MetricCollection, groups: int | Sequence[str] | Sequence[int]) -> None:
        template, names = parted.emptied_copy("ByGroup", metric), group_names("ByGroup", groups)
        super().__init__(template, Parting(names))
        self._numbers_are_indices = _numbers_are_indices(names)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({parted.template_of(self)!r}, {shown_groups(self.parting)})"

    def _indexed(
        self, args: Sequence[Any], groups: Any, kwargs: Mapping[str, Any]
    ) -> tuple[Sequence[Any], Tensor, str]:
        """The metric's own arguments, and then as `group_indices`."""
        if groups is None and len(args) == 3:
            *args, groups = args
        device = parted.batch_device(self, args, kwargs)
        return args, *group_indices("ByGroup", self.parting.groups or (), groups, device)

    def update(self, *args: Any, groups: Any = None, **kwargs: Any) -> None:
        """Adds a batch, with each sample's group. A sample of an unknown group is a bad row."""
        own, indices, remark = self._indexed(args, groups, kwargs)
        parted.hand_on(self.parts.update, own, indices, kwargs, remark)

    def forward(self, *args: Any, groups: Any = None, **kwargs: Any) -> Groups:
        """Adds a batch, and returns its own result. It waits for the device, to count each group's rows."""
        own, indices, remark = self._indexed(args, groups, kwargs)
        return self._step(parted.hand_on(self.parts, own, indices, kwargs, remark))

    def _result_of(self, partitions: Sequence[Partition], final: bool) -> Groups:
        return result_by_group(self, partitions, final)

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws the groups against the overall value."""
        from .._presentation.plots import draw_groups

        return draw_groups(self.compute() if val is None else val, ax, type(parted.template_of(self)).__name__, label)
