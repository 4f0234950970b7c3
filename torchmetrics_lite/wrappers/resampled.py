"""A confidence interval for any metric, also where rows come in clusters."""

import operator
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from .._common.errors import InvalidInputError
from .._common.help import changed_settings, defaults_of, joined
from .._kernels.screening import read_labels
from .._partitions.states import Parting, Partition
from .._presentation.groups import Groups
from .._resampling import buckets as bucketing
from .._resampling.jackknife import interval_of
from .._resampling.replicates import replicates
from ..collections import MetricCollection
from ..metric import Metric
from . import _partitioned as parted
from ._partitioned import Parted
from .by_group import ByGroup, group_indices, result_by_group, rows_by_group, shown_groups

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._presentation.plots import Picture


def _samples(args: Sequence[Any], kwargs: Mapping[str, Any]) -> int:
    """By the target if there is one, as one sample's scores may come without an axis for it."""
    if len(args) == 2 and isinstance(args[1], Tensor):
        return args[1].shape[0] if args[1].ndim else 1
    given = [*args, *kwargs.values()]
    sized = kwargs.get("target", args[1] if len(args) == 2 else given[0] if given else None)
    return len(sized) if isinstance(sized, list | tuple) or getattr(sized, "shape", None) else 1


class Resampled(Parted[Any]):
    """A metric or a collection with a confidence interval, also where rows are not independent.

    Each cluster of rows, such as one patient's images, is hashed into a bucket. The interval comes from how the value
    moves when one bucket is left out.

    Args:
        metric: What to measure; also a `ByGroup`. An empty copy of it is used.
        buckets: How many copies of the state are kept. More give a steadier interval.
        seed: Chooses the hash.

    `update` takes the metric's arguments and `cluster`, of shape (N,): each sample's id, as an integer or as text.
    Without it each sample, with all its pixels or tokens, is its own cluster. `compute` gives the metric's own result.

    >>> import torch
    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> metric = Resampled(BinaryAccuracy())
    >>> patient = torch.arange(600) // 6
    >>> metric.update(patient % 5 > 0, torch.ones(600), cluster=patient)
    >>> metric.compute()
    tensor(0.8000)
    >>> print(f"{metric.confidence_interval():.1f}")
    0.8 [0.7, 0.9]
    """

    def __init__(self, metric: Metric | MetricCollection, buckets: int = 64, seed: int = 0) -> None:
        if isinstance(buckets, bool) or not hasattr(buckets, "__index__") or not 2 <= buckets <= 4096:
            raise ValueError(f"Resampled: buckets must be an integer from 2 to 4096, but is {buckets!r}.")
        if not hasattr(seed, "__index__"):
            raise ValueError(f"Resampled: seed must be an integer, but is {seed!r}.")
        template, groups = parted.emptied_copy("Resampled", metric), None
        if isinstance(template, ByGroup):
            template, groups = parted.template_of(template), template.parting.groups
        super().__init__(template, Parting(groups, operator.index(buckets), operator.index(seed)))
        self.add_state("samples_seen", [], None)  # Plain integers, as reading a tensor would wait for its device.

    def __repr__(self) -> str:
        parting, metric = self.parting, repr(parted.template_of(self))
        if parting.groups is not None:
            metric = f"ByGroup({metric}, {shown_groups(parting)})"
        settings = changed_settings({"buckets": parting.buckets, "seed": parting.seed}, defaults_of(Resampled.__init__))
        return f"{type(self).__name__}({joined(metric, settings)})"

    def _parts_of(self, args: Sequence[Any], cluster: Any, kwargs: dict[str, Any]) -> tuple[Tensor, str]:
        """Each sample's part, and a remark on any unknown groups. It takes `groups` out of `kwargs`."""
        names, buckets, seed = self.parting
        device = parted.batch_device(self, args, kwargs)
        groups = None if names is None else kwargs.pop("groups", None)
        if cluster is None:
            first = sum(self._ledger.store.values["samples_seen"])
            parts = bucketing.of_positions(first, _samples(args, kwargs), buckets, seed, device)
        else:
            parts = bucketing.of_clusters("Resampled", cluster, buckets, seed, device)
        if names is None:
            return parts, ""
        indices, remark = group_indices("Resampled", names, groups, device)
        if len(indices) != len(parts):
            raise InvalidInputError(f"Resampled: there are {len(indices)} groups, but {len(parts)} samples.")
        indices, known = read_labels(indices, len(names))
        return (indices * buckets + parts).where(known, -1), remark

    def _move_past(self, parts: Tensor) -> None:
        """A compiled step keeps the position in a tensor, as each new integer would recompile it."""
        seen = self._ledger.store.values["samples_seen"]
        position: int | Tensor = sum(seen) + parts.numel()
        if torch.compiler.is_compiling() and isinstance(position, int):
            position = torch.full((), position, dtype=torch.int64, device=parts.device)
        seen.clear()
        seen.append(position)

    def update(self, *args: Any, cluster: Any = None, **kwargs: Any) -> None:
        """Adds a batch, with each sample's cluster. Around a `ByGroup` it also takes `groups`."""
        parts, remark = self._parts_of(args, cluster, kwargs)
        parted.hand_on(self.parts.update, args, parts, kwargs, remark)
        if cluster is None:
            self._move_past(parts)

    def forward(self, *args: Any, cluster: Any = None, **kwargs: Any) -> Any:
        """Adds a batch, and returns the metric's result for that batch alone."""
        parts, remark = self._parts_of(args, cluster, kwargs)
        by_member = parted.hand_on(self.parts, args, parts, kwargs, remark)
        if cluster is None:
            self._move_past(parts)
        return self._step(by_member)

    def _result_of(self, partitions: Sequence[Partition], final: bool) -> Any:
        if self.parting.groups is not None:
            return result_by_group(self, partitions, final)
        span = self.parting.span()
        values = [one.value(span, "" if final and any(one.rows()) else None) for one in partitions]
        return parted.assembled(parted.entries(self, values))

    def merge_state(self, incoming_state: Any) -> None:
        """Adds the state of another `Resampled`, of the same metric and with the same buckets and seed."""
        super().merge_state(incoming_state)
        self.samples_seen.extend(list(incoming_state.samples_seen))

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws the value, or around a `ByGroup` each group with its interval."""
        from .._presentation.plots import draw_groups

        if self.parting.groups is None:
            return super().plot(val, ax, label=label)
        name = type(parted.template_of(self)).__name__
        return draw_groups(self.confidence_interval() if val is None else val, ax, name, label)

    def confidence_interval(self, level: float = 0.95) -> Any:
        """An `Interval` for new clusters of the same kind, with lists for a value per class.

        A collection gets a dict of them, without its curves and tables of counts. A `ByGroup` gets `Groups` of them.
        """
        if not 0 < level < 1:
            raise ValueError(f"Resampled: the confidence level must lie between 0 and 1, but is {level!r}.")
        partitions = parted.partitions_of(self)

        def intervals(group: int | None) -> Any:
            found = replicates(self, partitions, group)
            return parted.assembled([(key, 0, interval_of(one, level)) for key, one in found.items()])

        if self.parting.groups is None:
            return intervals(None)
        better = {key: one.higher_is_better for key, one in replicates(self, partitions, None).items()}
        groups = {name: intervals(index) for index, name in enumerate(self.parting.groups)}
        return Groups(intervals(None), groups, rows_by_group(self.parting, partitions[0]), better)
