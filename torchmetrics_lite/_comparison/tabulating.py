"""From models' metrics to the results table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._common.errors import warn
from .._composition import tree
from .._formulas.comparison import Difference, holm
from .._formulas.intervals import Interval
from .._formulas.student import t_quantile
from .._presentation.description import Leaf, leaves
from .._presentation.flat import key_of
from .._resampling.jackknife import interval_of, jackknife_variance
from .._resampling.replicates import Replicates
from ..collections import MetricCollection
from ..metric import Metric
from ..wrappers.resampled import Resampled
from .comparing import differences_of
from .runs import Run, Sample, listed, refuse_repeats, refuse_unpaired, run_of, samples_of
from .summary import Entry, Table


class _Estimate(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan
    limits: tuple[float, float] = (-math.inf, math.inf)


def _column(metric: str, group: Any, place: Iterable[tuple[str, Any]] = ()) -> str:
    parts = [metric]
    if group is not None:
        parts.append(group if isinstance(group, str) else f"group {group}")
    return ", ".join([*parts, *(f"{axis} {name}" for axis, name in place)])


def _add_columns(
    found: dict[str, _Estimate], columns: Sequence[str], limits: tuple[float, float], *figures: Any
) -> None:
    """From the value and any ends: each a number, or a list with one for each column."""
    for column, own in zip(columns, zip(*(np.ravel(figure).tolist() for figure in figures))):
        if column in found:
            raise ValueError(f"table: two values would share the column {column!r}. Rename a member or a group.")
        found[column] = _Estimate(*own)._replace(limits=limits)


def _sources(run: Run) -> dict[tuple[str, Any], tuple[int | None, str | None]]:
    """For each metric's and group's name, where it is in `run.found`."""
    groups = [(None, None), *enumerate(run.partition.groups or ())]
    return {(key or run.metric, name): (index, key) for key in run.found[None] for index, name in groups}


def _columns_of(one: Replicates, metric: str, group: Any) -> list[str]:
    return [_column(metric, group, [place]) for place in one.places] or [_column(metric, group)]


def _resampled_estimates(run: Run, level: float) -> dict[str, _Estimate]:
    found: dict[str, _Estimate] = {}
    for (metric, name), (group, key) in _sources(run).items():
        one = run.found[group][key]
        interval = interval_of(one, level) if any(one.rows) else None
        figures = [one.value.tolist()] if interval is None else [interval.value, interval.low, interval.high]
        _add_columns(found, _columns_of(one, metric, name), one.description.limits, *figures)
    return found


def _own_interval(leaf: Leaf, level: float) -> Interval | None:
    try:
        return None if leaf.description.interval is None else leaf.description.interval(level, leaf.group)
    except ValueError:
        return None


def _plain_estimates(metric: Any, level: float) -> dict[str, _Estimate]:
    """With the metric's own interval, where it has one. A metric's groups follow each other."""
    description = tree.describe(metric)
    found: dict[str, _Estimate] = {}
    by_metric: dict[str, list[Leaf]] = {}
    for leaf in leaves(description, metric.compute()):
        if leaf.has_numbers and leaf.description.is_score and all(axis.kind != "row" for axis in leaf.axes):
            by_metric.setdefault(key_of(*leaf.keys) or description.name, []).append(leaf)
    for name, own in by_metric.items():
        for leaf in own:
            by_place = dict(leaf.numbers())
            interval = _own_interval(leaf, level)
            figures = [list(by_place.values())] if interval is None else [interval.value, interval.low, interval.high]
            _add_columns(
                found, [_column(name, leaf.group, place) for place in by_place], leaf.description.limits, *figures
            )
    return found


def _shared_fraction(sample: Sample) -> float:
    """How much of one run's variance from the rows is common to all runs, and so stays in their mean."""
    of_each = float(jackknife_variance(sample.left_out, sample.rows)[0].mean())
    return max(1 - sample.runs * sample.unshared_variance() / of_each, 0) if of_each > 0 else 1.0


def _mean_of_runs(estimates: list[_Estimate], shared: float, level: float) -> _Estimate:
    """The runs' own margins and that of their scatter add in squares, as variances do."""
    if len(estimates) == 1:
        return estimates[0]
    values, lows, highs = np.array([estimate[:3] for estimate in estimates]).T
    value, runs = float(values.mean()), len(values)
    scatter = t_quantile(level, runs - 1) * values.std(ddof=1) / math.sqrt(runs)
    low = value - math.hypot(math.sqrt(shared) * (values - lows).mean(), scatter)
    high = value + math.hypot(math.sqrt(shared) * (highs - values).mean(), scatter)
    lowest, highest = estimates[0].limits
    return _Estimate(value, float(np.clip(low, lowest, None)), float(np.clip(high, None, highest)))


class _Model(NamedTuple):
    entries: dict[str, Entry]  # by column
    runs: list[Run]  # none for plain metrics


def _model_of(name: str, given: Any, level: float) -> _Model:
    metrics = listed("table", repr(name), given)
    for metric in metrics:
        if not (tree.is_metric(metric)):
            kind = type(metric).__name__
            raise ValueError(f"table: {name!r} must be a metric, a collection or a list of them, but has a {kind}.")
    runs = [run_of("table", repr(name), metric) for metric in metrics if isinstance(metric, Resampled)]
    if 0 < len(runs) < len(metrics):
        raise ValueError(f"table: only some of the runs of {name!r} are Resampled. Wrap them all.")
    by_run = [_resampled_estimates(x, level) for x in runs] or [_plain_estimates(x, level) for x in metrics]
    if not by_run[0]:
        raise ValueError(f"table: {name!r} has no score. Curves, reports, counts and values per sample are left out.")
    if (other := next((own for own in by_run if set(own) != set(by_run[0])), None)) is not None:
        found = f"{list(by_run[0])!r:.200} and {list(other)!r:.200}"
        raise ValueError(f"table: the runs of {name!r} must have the same metrics, but have {found}.")
    shared: dict[Any, Any] = {}
    if len(runs) > 1:
        refuse_unpaired("table", [(f"{name!r}[{index}]", run) for index, run in enumerate(runs)])
        for (metric, group), source in _sources(runs[0]).items():
            columns = _columns_of(runs[0].found[source[0]][source[1]], metric, group)
            shared.update(zip(columns, map(_shared_fraction, samples_of(runs, *source).values())))
    entries = {}
    for column in by_run[0]:
        mean = _mean_of_runs([own[column] for own in by_run], shared.get(column, 1.0), level)
        entries[column] = Entry(name, column, len(metrics), *mean[:3])
    return _Model(entries, runs)


def _differences(name: str, model: _Model, against: str, base: _Model, level: float) -> dict[str, Difference]:
    """By column, for those that both have. Only `Resampled` metrics get an interval and a test."""
    found, nan = {}, math.nan
    for column in model.entries.keys() & base.entries.keys():
        a, b = model.entries[column].value, base.entries[column].value
        found[column] = Difference(a, b, a - b, nan, nan, nan, nan, "no test")
    if not found:
        warn(f"table: {name!r} and {against!r} have no metric of the same name, so nothing is compared.")
    if not (found and model.runs and base.runs):
        return found
    ours, theirs = model.runs[0], base.runs[0]
    refuse_unpaired("table", [(repr(name), ours), (repr(against), theirs)])
    our_classes, their_classes = ours.classes(), theirs.classes()
    for (metric, group), source in _sources(ours).items():
        if our_classes[metric] == their_classes.get(metric):
            by_class = differences_of(f"table, {name!r}", model.runs, base.runs, *source, level)
            found.update(zip(_columns_of(ours.found[source[0]][source[1]], metric, group), by_class.values()))
    return found


def table(
    models: Mapping[str, Metric | MetricCollection | Sequence[Metric | MetricCollection]],
    against: str | None = None,
    level: float = 0.95,
) -> Table:
    """A `Table` with a row for each model and a column for each metric, group and class, with intervals.

    Args:
        models: By name, a metric or a collection that has seen the test data, or a list with one for each training run.
            A `Resampled` always has an interval. A plain metric has its own, if any, and gets no p-value.
        against: A model's name. The others are set against it as by `compare`, and the p-values are adjusted by Holm's
            method for all tests in the table.
        level: Of the intervals.

    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> ours, baseline = BinaryAccuracy(), BinaryAccuracy()
    >>> ours.update([1] * 40 + [0] * 60, [1] * 50 + [0] * 50)
    >>> baseline.update([1] * 25 + [0] * 75, [1] * 50 + [0] * 50)
    >>> print(table({"ours": ours, "baseline": baseline}, against="baseline"))
    model                  BinaryAccuracy
    ours             0.900 [0.826, 0.945]
    baseline         0.750 [0.657, 0.825]
    ours - baseline                +0.150
    <BLANKLINE>
    Brackets hold 95% intervals.
    """
    if not isinstance(models, Mapping) or not models:
        raise ValueError(f"table: models must be a dict from names to their metrics, but is {models!r:.80}.")
    if len({str(name) for name in models}) < len(models):
        raise ValueError(f"table: the models' names must differ as text, but are {list(models)}.")
    if against is not None and against not in models:
        raise ValueError(f"table: against must be one of {list(models)}, but is {against!r}.")
    if not 0 < level < 1:
        raise ValueError(f"table: the confidence level must lie between 0 and 1, but is {level!r}.")
    refuse_repeats("table", models.values())
    found = {str(name): _model_of(str(name), given, level) for name, given in models.items()}
    against, entries = None if against is None else str(against), []
    for name, model in found.items():
        gaps = {} if against is None or name == against else _differences(name, model, against, found[against], level)
        entries += [replace(entry, difference=gaps.get(column)) for column, entry in model.entries.items()]
    adjusted = holm([entry.difference.p_value if entry.difference else math.nan for entry in entries])
    return Table(tuple(replace(entry, p_holm=p) for entry, p in zip(entries, adjusted)), against, level)
