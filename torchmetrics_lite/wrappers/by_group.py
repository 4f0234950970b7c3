"""Any metric for each group of the samples."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from torch import Tensor
from typing_extensions import Unpack

from .._common.help import changed_settings, joined
from .._common.types import BaseOptions
from .._composition import tree
from .._metric_state.transaction import Transaction
from .._partitions.naming import partition_by
from .._partitions.partition import Partition
from .._presentation.groups import Groups
from ..collections import MetricCollection
from ..metric import Metric
from ._checks import metrics_of
from ._curves import draw_curves_of, has_curve
from ._partitioned import PartitionedWrapper, counting_metric, emptied_copy

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._presentation.plots import Picture

__all__ = ["ByGroup"]


def shown_groups(partition: Partition) -> str:
    """The arguments `groups` and `average`, for a repr."""
    names, average = partition.groups or (), changed_settings({"average": partition.average}, {"average": None})
    if partition.factors:
        levels = {factor: list(dict.fromkeys(own)) for factor, own in zip(partition.factors, zip(*names))}
        return joined(f"groups={levels}", average)
    return joined(changed_settings({"groups": len(names) if names == tuple(range(len(names))) else names}, {}), average)


def _require_averageable(template: Any, average: Any) -> None:
    if average not in ("macro", "weighted"):
        raise ValueError(f"ByGroup: average must be 'macro', 'weighted' or None, but is {average!r}.")
    for member in map(counting_metric, metrics_of(template)):
        if not tree.describe(member).is_score:
            raise ValueError(f"ByGroup: only scores have an average, and {type(member).__name__} gives none.")


class ByGroup(PartitionedWrapper[Any]):
    """A metric or a collection for each group of the samples, and for all of them.

    Args:
        metric: What to measure. An empty copy of it is used.
        groups: The groups' names, or their number. A dict of such lists crosses them: each group is then named by a
            tuple, and `update` takes a dict or a DataFrame with those columns.
        average: "macro" makes the result the mean of the groups' values, and "weighted" weighs each by its rows. Groups
            without a value are left out. `by_group()` then gives the groups' own values.
        **kwargs: The options of `Metric`, which are set on that copy.

    `update` takes the metric's arguments and `groups`, of shape (N,): each sample's index into the names, or in a list
    or an array its name. If any name is a number, numbers are always taken for names. `compute` gives `Groups`,
    unless there is an `average`.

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

    _own_keywords = frozenset({"groups"})

    _fixed_settings = ("metric", "groups", "average")

    def __init__(
        self,
        metric: Metric | MetricCollection,
        groups: int | Sequence[str] | Sequence[int] | Mapping[str, Sequence[Any]],
        average: Literal["macro", "weighted"] | None = None,
        **kwargs: Unpack[BaseOptions],
    ) -> None:
        template = emptied_copy("ByGroup", metric)
        if average is not None:
            _require_averageable(template, average)
        super().__init__(template, partition_by(groups)._replace(average=average), kwargs)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.template!r}, {shown_groups(self.partition)})"

    def _tree_stage(self, work: Transaction, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tree.StepOutcome:
        if len(args) == 3 and kwargs.get("groups") is None:
            args, kwargs = args[:2], {**kwargs, "groups": args[2]}
        return super()._tree_stage(work, args, kwargs)

    def _parts_of(self, work: Transaction, args: Sequence[Any], kwargs: dict[str, Any]) -> Tensor:
        groups = kwargs.pop("groups", None)
        return self._indexes["groups"].indices("ByGroup", groups, self._batch_device(args, kwargs))

    def update(self, *args: Any, groups: Any = None, **kwargs: Any) -> None:
        """Adds a batch, with each sample's group. A sample of an unknown group is a bad row."""
        kwargs["groups"] = groups
        tree.add_batch(self, args, kwargs, False)

    def forward(self, *args: Any, groups: Any = None, **kwargs: Any) -> Any:
        """Adds a batch, and returns its own result. It waits for the device, to count each group's rows."""
        return super().forward(*args, groups=groups, **kwargs)

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws the groups against the overall value, or the curve or reliability diagram of each."""
        from .._presentation.plots import draw_groups

        if val is None and has_curve(self):
            return draw_curves_of(self, ax, label)
        if val is None:
            val = tree.defined_result(self) if self.partition.average is None else self.by_group()
        if not isinstance(val, Groups):
            return super().plot(val, ax, label=label)
        return draw_groups(val, ax, type(self.template).__name__, label)
