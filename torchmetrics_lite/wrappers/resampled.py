"""A confidence interval for any metric, also where rows come in clusters."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from typing_extensions import Unpack

from .._common.errors import InvalidInputError, for_each_group
from .._common.help import changed_settings, defaults_of, joined
from .._common.types import BaseOptions
from .._composition import tree
from .._formulas.comparison import Differences
from .._formulas.intervals import Interval
from .._interop import torchmetrics_compat
from .._kernels.screening import read_labels
from .._metric_state.transaction import Transaction
from .._partitions.naming import cluster_ids
from .._partitions.partition import Partition, SubsetResults
from .._partitions.stacked import StackedParts
from .._presentation.description import Description, Kind
from .._presentation.groups import Groups
from .._resampling import buckets as bucketing
from .._resampling.estimates import gap_between, interval_of
from .._resampling.replicates import Method, MethodName, Replicates, Replicator, method_of
from .._resampling.reports import is_report, report_finder
from .._statistics.columns import length_of
from ..collections import MetricCollection
from ..metric import Metric
from ._checks import metrics_of, refuse_cuda_graph
from ._curves import draw_curves_of, has_curve
from ._partitioned import PartitionedWrapper, assembled, counting_metric, emptied_copy
from .by_group import ByGroup, shown_groups

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._presentation.plots import Picture

__all__ = ["Resampled"]


class Resampled(PartitionedWrapper[Any]):
    """A metric or a collection with a confidence interval, also where rows are not independent.

    Each cluster of rows, such as one patient's images, is hashed into a bucket. The interval comes from how the value
    moves when one bucket is left out.

    Args:
        metric: What to measure; also a `ByGroup`. An empty copy of it is used.
        buckets: How many buckets the clusters are spread over. An interval then varies a little with `seed`, most for
            few clusters. Pass the list of all cluster ids to give each its own bucket, which removes that.
        seed: Chooses the hash, and the draws of a bootstrap.
        **kwargs: The options of `Metric`, which are set on that copy.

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

    _fixed_settings = ("metric", "buckets", "seed")

    def __init__(
        self,
        metric: Metric | MetricCollection,
        buckets: int | Iterable[Any] = 64,
        seed: int = 0,
        **kwargs: Unpack[BaseOptions],
    ) -> None:
        clusters = cluster_ids(buckets)
        count: Any = buckets if clusters is None else len(clusters)
        if clusters is None and (isinstance(count, bool) or not hasattr(count, "__index__") or not 2 <= count <= 4096):
            raise ValueError(f"Resampled: buckets must be an integer from 2 to 4096, or ids, but is {buckets!r}.")
        if not hasattr(seed, "__index__"):
            raise ValueError(f"Resampled: seed must be an integer, but is {seed!r}.")
        template, partition = emptied_copy("Resampled", metric), Partition(None)
        if isinstance(template, ByGroup):
            template, partition = template.as_configured(), template.partition
        partition = partition._replace(buckets=operator.index(count), seed=operator.index(seed), clusters=clusters)
        super().__init__(template, partition, kwargs)
        # Plain integers, as reading a tensor would wait for its device.
        self.add_state("samples_seen", [], None, any(map(torchmetrics_compat.is_persistent, self.parts.values())))

    def _hold(self, in_parts: Sequence[Metric]) -> None:
        super()._hold(in_parts)
        self._own_keywords = frozenset({"cluster"} if self.partition.groups is None else {"cluster", "groups"})
        self._metric_state.stays_local = True

    def __repr__(self) -> str:
        partition, metric = self.partition, repr(self.template)
        if partition.groups is not None:
            metric = f"ByGroup({metric}, {shown_groups(partition)})"
        settings = changed_settings(
            {"buckets": partition.clusters or partition.buckets, "seed": partition.seed},
            defaults_of(Resampled.__init__),
        )
        return f"{type(self).__name__}({joined(metric, settings)})"

    @property
    def _has_targets(self) -> bool:
        """The second argument of a mean is its weight, which may be one number."""
        return "weight" not in (self._lone_keywords or tree.keywords_of(self.template) or ())

    def _count_samples(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> int:
        """By a built-in metric's target, as one sample's scores may come without an axis for it."""
        target = args[1] if len(args) == 2 and self._has_targets else kwargs.get("target")
        if (length := length_of(target)) is not None:
            return length
        if target is not None and any(isinstance(member, StackedParts) for member in self.parts.values()):
            return 1
        return next((n for n in map(length_of, (*args, *kwargs.values())) if n is not None), 1)

    def _buckets_of(self, work: Transaction, cluster: Any, samples: int, device: torch.device) -> Tensor:
        """Out of range for an id that is not listed."""
        buckets, seed, clusters = self.partition.buckets, self.partition.seed, self.partition.clusters
        if clusters is not None:
            return self._indexes["cluster"].indices("Resampled", cluster, device)
        if cluster is not None:
            return bucketing.of_clusters("Resampled", cluster, buckets, seed, device)
        refuse_cuda_graph(self, device, "move on to new buckets without `cluster`")
        seen = self._metric_state.store.values["samples_seen"]
        work.commits.append((_move_past, seen, samples, device))
        return bucketing.of_positions(sum(seen), samples, buckets, seed, device)

    def _parts_of(self, work: Transaction, args: Sequence[Any], kwargs: dict[str, Any]) -> Tensor:
        index, cluster, count = self._indexes.get("groups"), kwargs.pop("cluster", None), self.partition.buckets
        groups = None if index is None else kwargs.pop("groups", None)
        device, samples = self._batch_device(args, kwargs), self._count_samples(args, kwargs) if cluster is None else 0
        buckets = self._buckets_of(work, cluster, samples, device)
        if index is None:
            return buckets
        indices, is_known = index.known_indices("Resampled", groups, device)
        if len(indices) != len(buckets):
            raise InvalidInputError(f"Resampled: there are {len(indices)} groups, but {len(buckets)} samples.")
        buckets, is_listed = read_labels(buckets, count)
        return (indices * count + buckets).where(is_known & is_listed, -1)

    def update(self, *args: Any, cluster: Any = None, **kwargs: Any) -> None:
        """Adds a batch, with each sample's cluster. Around a `ByGroup` it also takes `groups`."""
        kwargs["cluster"] = cluster
        tree.add_batch(self, args, kwargs, False)

    def forward(self, *args: Any, cluster: Any = None, **kwargs: Any) -> Any:
        """Adds a batch, and returns the metric's result for that batch alone."""
        return super().forward(*args, cluster=cluster, **kwargs)

    def _tree_merge(self, work: Transaction, other: Any) -> None:
        super()._tree_merge(work, other)
        work.commits.append((list.extend, self.samples_seen, list(other.samples_seen)))

    def _tree_continue_from(self, earlier: Any) -> None:
        self._metric_state.store.values["samples_seen"].append(sum(earlier.samples_seen))

    def _tree_describe(self) -> Description:
        """Within a collection too, its values have their intervals."""
        description, intervals = super()._tree_describe(), functools.cache(self.confidence_interval)

        def with_interval(own: Description, key: str | None) -> Description:
            return own._replace(interval=functools.partial(_interval_at, intervals, key))

        each = description.inner if description.kind is Kind.GROUPS and description.inner else description
        if each.kind is Kind.DICT:
            each = each._replace(entries={key: with_interval(x, key) for key, x in (each.entries or {}).items()})
        else:
            each = with_interval(each, None)
        return description._replace(inner=each) if description.kind is Kind.GROUPS else each

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws a curve with its pointwise 95% band, the metric's result, or each group with its interval."""
        from .._presentation.plots import draw_groups

        if val is None and has_curve(self):
            return draw_curves_of(self, ax, label)
        if self.partition.shown.groups is None:
            return self._plot_without_groups(val, ax, label)
        return draw_groups(self.confidence_interval() if val is None else val, ax, type(self.template).__name__, label)

    def _plot_without_groups(self, val: Any, ax: "Axes | None", label: str | None) -> "Picture":
        from .._presentation.plots import draw_intervals, draw_report

        if is_report(self.template):
            return draw_report(self.confidence_interval() if val is None else val, ax, label)
        description = tree.describe(self)
        each = list((description.entries or {"": description}).values())
        if val is None and all(own.is_score and own.kind is not Kind.UNKNOWN and len(own.axes) < 2 for own in each):
            val = self.confidence_interval()
        if isinstance(next(iter(val.values()), None) if isinstance(val, dict) else val, Interval):
            return draw_intervals(description, val, ax, label)
        return super().plot(val, ax, label=label)

    def confidence_interval(
        self, level: float = 0.95, *, method: MethodName = "jackknife", resamples: int = 2000
    ) -> Any:
        """An `Interval` for new clusters of the same kind, with lists for a value per class.

        A collection gets a dict of them, without its curves and tables of counts. A `ByGroup` gets `Groups` of them.
        A `ClassificationReport` gets a report with one in each cell.
        `method="bootstrap"` takes the percentiles of `resamples` draws of the buckets.
        """
        chosen, members = method_of("Resampled", level, method, resamples), self.subset_results_of_distinct_rows()
        intervals, groups = self._interval_finder(members, chosen, level), self.partition.shown.groups
        overall = intervals(None)
        if groups is None:
            return overall
        return with_values(self.groups_of(members), overall, for_each_group(groups, intervals))

    def _interval_finder(
        self, members: Sequence[SubsetResults], method: Method, level: float
    ) -> Callable[[int | None], Any]:
        """From a group's index, or None for all rows, to its intervals."""
        if is_report(self.template):
            return report_finder(members[0], self.partition, method, level)
        of_group = replicator(self, members, method)
        return lambda group: assembled([(key, 0, interval_of(one, level)) for key, one in of_group(group).items()])

    def difference(
        self, a: Any, b: Any, level: float = 0.95, *, method: MethodName = "jackknife", resamples: int = 2000
    ) -> Any:
        """Around a `ByGroup`: group a less group b, as a `Difference`. A collection or a value per class gives a dict.

        A cluster may have rows in both groups.
        """
        names, chosen = self.partition.shown.groups or (), method_of("Resampled", level, method, resamples)
        if a not in names or b not in names or a == b:
            wanted = (
                f"two of the groups {list(names)!r:.200}" if names else "two groups of a ByGroup without an average"
            )
            raise ValueError(f"Resampled: difference takes {wanted}, but got {a!r} and {b!r}.")
        of_group = replicator(self, self.subset_results_of_distinct_rows(), chosen, every_group=False)
        ours, theirs = (of_group(names.index(name)) for name in (a, b))
        by_key = Differences({key: gap_between(ours[key], theirs[key], level) for key in ours})
        return by_key.get(None, by_key)


def _move_past(seen: list[Any], samples: int, device: torch.device) -> None:
    """A compiled step keeps the position in a tensor, as each new integer would recompile it."""
    position: int | Tensor = sum(seen) + samples
    if torch.compiler.is_compiling() and isinstance(position, int):
        position = torch.full((), position, dtype=torch.int64, device=device)
    seen.clear()
    seen.append(position)


def _interval_at(intervals: Any, key: str | None, level: float, group: Any) -> Interval:
    found = intervals(level)
    if isinstance(found, Groups):
        found = found.overall if group is None else found[group]
    if not isinstance(found := found.get(key) if isinstance(found, dict) else found, Interval):
        raise ValueError("It has no interval.")
    return found


def with_values(model: Groups, overall: Any, groups: dict[Any, Any]) -> Groups:
    """Intervals or differences in place of a result's values. Some members may have none."""
    keys = overall if isinstance(overall, dict) and None not in model.higher_is_better else [None]
    better = {key: model.higher_is_better[key] for key in keys}
    return dataclasses.replace(model, overall=overall, groups=groups, higher_is_better=better)


def replicator(
    metric: Resampled, members: Sequence[SubsetResults], method: Method, every_group: bool = True
) -> Callable[[int | None], dict[str | None, Replicates]]:
    """From a group's index, or None for all rows, to replicates by the keys of the result. A lone value's is None."""
    template, partition = metric.template, metric.partition.shown
    names = template.keys() if isinstance(template, MetricCollection) else [type(template).__name__]
    each = [
        (member, Replicator(results, tree.describe(counting_metric(member)), name, partition, method, every_group))
        for name, member, results in zip(names, metrics_of(template), members)
    ]

    def of_group(group: int | None) -> dict[str | None, Replicates]:
        by_member = []
        for member, own in each:
            found = own.of_group(group)
            if counting_metric(member) is not member and isinstance(found, Replicates):
                keys = tree.presented(member, tree.plain_outcome(found.value)).result
                found = {key: found.of_class(place) for place, key in enumerate(keys)}
            by_member.append(found)
        if not (by_key := {key: one for key, _, one in metric.keyed(by_member) if one is not None}):
            problem = "curves, tables of counts and values on several axes get no interval, and a report only alone"
            raise ValueError(f"Resampled: {problem}. Wrap a score.")
        return by_key

    return of_group
