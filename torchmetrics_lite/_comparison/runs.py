"""A model's metrics: one for a checkpoint, or one for each training run of a method."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._common.errors import for_each_group, warn
from .._formulas.bootstrap import redraw
from .._partitions.partition import Partition
from .._presentation.groups import Groups
from .._resampling.jackknife import jackknife_variance
from .._resampling.replicates import Method, Replicates
from ..wrappers.resampled import Resampled, replicator
from .same_rows import Seen, other_rows, refuse_other_rows, rows_to_pair, seen_in_parts


@dataclass(frozen=True)
class Run:
    """What one `Resampled` has measured."""

    partition: Partition
    metric: str  # the class of what it wraps
    rows: list[int]  # of each part
    found: dict[int | None, dict[str | None, Replicates]]  # by the group's index, None for all rows, and by key
    by_group: Groups | None  # its result, if it has groups
    seen: Seen
    left_out: int  # bad or NaN rows, which another model may have counted

    def classes(self) -> dict[str, tuple[Any, ...]]:
        """Of its values, by name."""
        return {key or self.metric: tuple(name for _, name in one.places) for key, one in self.found[None].items()}


def listed(owner: str, name: str, given: Any) -> list[Any]:
    if not isinstance(given, list | tuple):
        return [given]
    if not given:
        raise ValueError(f"{owner}: {name} is an empty list. It needs a metric for each training run.")
    if len(given) == 1:
        warn(f"{owner}: {name} has one run, so it stands for that checkpoint and not for its method. Add runs.")
    return list(given)


def refuse_repeats(owner: str, models: Iterable[Any]) -> None:
    """Each is a metric, or a list of them."""
    metrics = [metric for given in models for metric in (given if isinstance(given, list | tuple) else [given])]
    if len(set(map(id, metrics))) < len(metrics):
        raise ValueError(f"{owner}: the same metric is there twice. Make a new one for each model and each run.")


def _blank_without_rows(one: Replicates) -> Replicates:
    return one if any(one.rows) else replace(one, value=one.value * math.nan)


def run_of(owner: str, name: str, metric: Resampled, method: Method, label: str | None = None) -> Run:
    """`label` names a lone metric, in place of its class."""
    members = metric.subset_results_of_distinct_rows()
    rows = rows_to_pair(members)
    if not any(rows):
        raise ValueError(f"{owner}: {name} has seen no rows. Update it first, and do not reset it.")

    replicates, shown = replicator(metric, members, method), metric.partition.shown

    def of_group(group: int | None) -> dict[str | None, Replicates]:
        return {key: _blank_without_rows(one) for key, one in replicates(group).items()}

    by_group = for_each_group(shown.groups or (), of_group).values()
    found: dict[int | None, dict[str | None, Replicates]] = dict([(None, of_group(None)), *enumerate(by_group)])
    return Run(
        metric.partition,
        label or type(metric.template).__name__,
        rows,
        found,
        metric.groups_of(members) if shown.groups else None,
        seen_in_parts(members, metric.partition),
        max(member.left_out for member in members),
    )


def refuse_unpaired(owner: str, runs: list[tuple[str, Run]]) -> None:
    """Buckets pair only if they hold the same rows. The runs come with their names."""
    (first_name, first), *others = runs
    for name, run in others:
        both = f"{owner}: {first_name} and {name}"
        for setting, ours, theirs in zip(Partition._fields, first.partition, run.partition):
            if ours != theirs:
                raise ValueError(f"{both} must have the same {setting}, but have {ours!r:.80} and {theirs!r:.80}.")
        if sum(abs(ours - theirs) for ours, theirs in zip(run.rows, first.rows)) > run.left_out + first.left_out:
            counts = f"{sum(first.rows):,} and {sum(run.rows):,} rows"
            if sum(first.rows) == sum(run.rows):
                counts = f"{sum(run.rows):,} rows each, but in other clusters or groups"
            raise other_rows(both, counts)
        refuse_other_rows(both, first.seen, run.seen)


@dataclass(frozen=True)
class Sample:
    """One number, such as one class's F1 score in one group, in each run of a model."""

    values: Tensor  # (runs,)
    varied: Tensor  # (buckets or resamples, runs)
    rows: list[int]  # of each bucket
    limits: tuple[float, float]

    @property
    def runs(self) -> int:
        return len(self.values)

    def redrawn_means(self, seed: int) -> Tensor:
        """For a bootstrap: the mean in each resample, over runs that are drawn again too."""
        drawn = redraw(np.ones(self.runs), np.random.default_rng(seed), len(self.varied))
        return (self.varied * torch.from_numpy(drawn)).sum(1) / self.runs

    def variance_between_runs(self) -> float:
        """Of the runs' mean, as their scatter shows it. A lone checkpoint has none."""
        return float(self.values.var()) / self.runs if self.runs > 1 else 0.0

    def unshared_variance(self) -> float:
        """The part of the mean's jackknife variance that comes from runs which err on different rows.

        That also scatters the runs' values, so the variance between runs holds it already.
        """
        if self.runs == 1:
            return 0.0
        apart, _ = jackknife_variance(self.varied - self.varied.mean(1, keepdim=True), self.rows)
        return float(apart.sum()) / (self.runs * (self.runs - 1))


def samples_of(runs: list[Run], group: int | None, key: str | None) -> dict[int | None, Sample]:
    """By class, or under None for a metric that gives one number."""
    found = [run.found[group][key] for run in runs]
    values = torch.stack([one.value for one in found], -1)
    varied = torch.stack([one.varied for one in found], -1)
    rows, limits = found[0].rows, found[0].description.limits
    if values.ndim == 1:
        return {None: Sample(values, varied, rows, limits)}
    return {c: Sample(values[index], varied[:, index], rows, limits) for index, (_, c) in enumerate(found[0].places)}
