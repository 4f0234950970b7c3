"""From models' metrics to the results table."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from .._common.errors import InvalidInputError, for_each_group, warn
from .._common.progress import with_progress
from .._composition import tree
from .._formulas.comparison import Difference, holm
from .._formulas.distributions import t_quantile
from .._formulas.intervals import Interval
from .._presentation.description import Description, Leaf, leaves
from .._presentation.flat import key_of
from .._presentation.groups import group_text
from .._resampling.estimates import interval_of, percentile_ends
from .._resampling.jackknife import jackknife_variance
from .._resampling.replicates import Method, MethodName, Replicates, method_of
from ..collections import MetricCollection
from ..metric import Metric
from ..wrappers.resampled import Resampled
from .comparing import differences_of
from .ranks import best_first, ranks_of
from .runs import Run, Sample, listed, refuse_repeats, refuse_unpaired, run_of, samples_of
from .same_rows import refuse_other_rows, seen_by
from .summary import Entry, Table

_Metrics: TypeAlias = Metric | MetricCollection | Mapping[str, Any]


class _Estimate(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan
    description: Description = Description("")


class _Request(NamedTuple):
    level: float
    method: Method
    of_folds: bool  # whether a list's metrics may have seen different rows, and so get no interval


def _column(metric: str, group: Any, place: Iterable[tuple[str, Any]] = ()) -> str:
    parts = [metric]
    if group is not None:
        parts.append(group_text(group) if isinstance(group, str | tuple) else f"group {group}")
    return ", ".join([*parts, *(f"{axis} {name}" for axis, name in place)])


def _add_columns(found: dict[str, _Estimate], columns: Sequence[str], description: Description, *figures: Any) -> None:
    """From the value and any ends: each a number, or a list with one for each column."""
    for column, own in zip(columns, zip(*(np.ravel(figure).tolist() for figure in figures))):
        if column in found:
            raise ValueError(f"table: two values would share the column {column!r}. Rename a member or a group.")
        found[column] = _Estimate(*own)._replace(description=description)


def _sources(run: Run) -> dict[tuple[str, Any], tuple[int | None, str | None]]:
    """For each metric's and group's name, where it is in `run.found`."""
    groups = [(None, None), *enumerate(run.partition.shown.groups or ())]
    return {(key or run.metric, name): (index, key) for key in run.found[None] for index, name in groups}


def _columns_of(one: Replicates, metric: str, group: Any) -> list[str]:
    return [_column(metric, group, [place]) for place in one.places] or [_column(metric, group)]


def _resampled_estimates(run: Run, level: float) -> dict[str, _Estimate]:

    def intervals(group: int | None) -> dict[str | None, Interval]:
        return {key: interval_of(one, level) for key, one in run.found[group].items() if any(one.rows)}

    found: dict[str, _Estimate] = {}
    by_group = {None: intervals(None), **for_each_group(run.partition.shown.groups or (), intervals)}
    for (metric, name), (group, key) in _sources(run).items():
        one, interval = run.found[group][key], by_group[name].get(key)
        figures = [one.value.tolist()] if interval is None else [interval.value, interval.low, interval.high]
        _add_columns(found, _columns_of(one, metric, name), one.description, *figures)
    return found


def _own_interval(leaf: Leaf, level: float | None) -> Interval | None:
    try:
        return (
            None if level is None or leaf.description.interval is None else leaf.description.interval(level, leaf.group)
        )
    except InvalidInputError:
        raise
    except ValueError:
        return None


def _plain_estimates(metric: Any, label: str | None, level: float | None) -> dict[str, _Estimate]:
    """With the metric's own interval, where it has one and a level is given. A metric's groups follow each other."""
    description = tree.describe(metric)
    found: dict[str, _Estimate] = {}
    by_metric: dict[str, list[Leaf]] = {}
    for leaf in leaves(description, tree.defined_result(metric, "table")):
        if leaf.has_numbers and leaf.description.is_score and all(axis.kind != "row" for axis in leaf.axes):
            by_metric.setdefault(key_of(*leaf.keys) or label or description.name, []).append(leaf)
    for name, own in by_metric.items():
        for leaf in own:
            by_place = dict(leaf.numbers())
            interval = _own_interval(leaf, level)
            figures = [values := np.array(list(by_place.values()))]
            if interval is not None:
                figures = [np.where(np.isnan(values), np.nan, x) for x in (interval.value, interval.low, interval.high)]
            _add_columns(
                found,
                [_column(name, leaf.group, place) for place in by_place],
                leaf.description.as_observed(),
                *figures,
            )
    return found


def _shared_fraction(sample: Sample) -> float:
    """How much of one run's variance from the rows is common to all runs, and so stays in their mean."""
    of_each = float(jackknife_variance(sample.varied, sample.rows)[0].mean())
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
    lowest, highest = estimates[0].description.limits
    return _Estimate(value, float(np.clip(low, lowest, None)), float(np.clip(high, None, highest)))


class _Part(NamedTuple):
    """One metric or collection of a model, over its runs."""

    entries: dict[str, Entry]  # by column
    runs: list[Run]  # none for plain metrics


def _samples_by_column(runs: list[Run]) -> dict[str, Sample]:
    samples: dict[str, Sample] = {}
    for (metric, group), source in _sources(runs[0]).items():
        columns = _columns_of(runs[0].found[source[0]][source[1]], metric, group)
        samples.update(zip(columns, samples_of(runs, *source).values()))
    return samples


def _mean(estimates: list[_Estimate], sample: Sample | None, request: _Request) -> _Estimate:
    if len(estimates) == 1:
        return estimates[0]
    value = float(np.mean([estimate.value for estimate in estimates]))
    if request.of_folds:
        return _Estimate(value)
    if sample is not None and request.method.name == "bootstrap":
        low, high = percentile_ends(sample.redrawn_means(0), request.level)
        return _Estimate(value, float(low), float(high))
    return _mean_of_runs(estimates, 1.0 if sample is None else _shared_fraction(sample), request.level)


def _with_a_value(estimates: list[_Estimate], subject: str) -> list[_Estimate]:
    known = [estimate for estimate in estimates if not math.isnan(estimate.value)]
    if 0 < len(known) < len(estimates):
        warn(f"table: {subject} is 0 / 0 or NaN in some runs or folds, which are left out of its mean.")
    return known or estimates


def _runs_of(name: str, label: str | None, metrics: list[Any], request: _Request) -> list[Run]:
    """Empty unless they are `Resampled`. It raises unless they are runs on the same rows."""
    names = [f"{name!r}[{index}]" for index in range(len(metrics))]
    runs = [run_of("table", repr(name), x, request.method, label) for x in metrics if isinstance(x, Resampled)]
    if 0 < len(runs) < len(metrics):
        raise ValueError(f"table: only some of the runs of {name!r} are Resampled. Wrap them all.")
    if runs:
        refuse_unpaired("table", list(zip(names, runs)))
    elif request.method.name == "bootstrap":
        raise ValueError(
            f"table: method='bootstrap' draws buckets, so {name!r} must be a Resampled, or a dict of them."
        )
    elif len(metrics) > 1:
        first, *others = map(seen_by, metrics)
        for other_name, other in zip(names[1:], others):
            refuse_other_rows(f"table: {names[0]} and {other_name}", first, other)
    return runs


def _part_of(name: str, label: str | None, given: Any, request: _Request) -> _Part:
    metrics = listed("table", repr(name), given)
    for metric in metrics:
        if not tree.is_metric(metric):
            wanted = "a metric, a collection, or a dict or a list of them"
            raise ValueError(f"table: {name!r} must be {wanted}, but has a {type(metric).__name__}.")
    runs, level = ([], None) if request.of_folds else (_runs_of(name, label, metrics, request), request.level)
    by_run = [_resampled_estimates(x, request.level) for x in runs] or [
        _plain_estimates(x, label, level) for x in metrics
    ]
    if not by_run[0]:
        raise ValueError(f"table: {name!r} has no score. Curves, reports, counts and values per sample are left out.")
    if (other := next((own for own in by_run if set(own) != set(by_run[0])), None)) is not None:
        found = f"{list(by_run[0])!r:.200} and {list(other)!r:.200}"
        raise ValueError(f"table: the runs of {name!r} must have the same metrics, but have {found}.")
    samples, entries = _samples_by_column(runs) if len(runs) > 1 else {}, {}
    for column, (*_, description) in by_run[0].items():
        estimates = _with_a_value([own[column] for own in by_run], f"{name!r}, {column}")
        sd = float(np.std([own.value for own in estimates], ddof=1)) if len(estimates) > 1 else math.nan
        is_share = description.limits[0] >= -1 and description.limits[1] == 1
        mean = _mean(estimates, samples.get(column), request)
        entries[column] = Entry(
            name,
            column,
            len(metrics),
            *mean[:3],
            sd=sd,
            higher_is_better=description.higher_is_better,
            is_share=is_share,
        )
    return _Part(entries, runs)


def _is_dict(given: Any) -> bool:
    return isinstance(given, Mapping) and not tree.is_metric(given)


def _labelled(name: str, given: Any) -> dict[str | None, Any]:
    """A model's metrics, or lists of them, by their keys in any dicts."""
    if isinstance(given, list | tuple) and given and all(map(_is_dict, given)):
        if any(run.keys() != given[0].keys() for run in given):
            raise ValueError(f"table: the runs of {name!r} must have the same keys.")
        given = {key: [run[key] for run in given] for key in given[0]}
    return {str(key): own for key, own in given.items()} if _is_dict(given) and given else {None: given}


def _entries_of(name: str, parts: list[_Part]) -> dict[str, Entry]:
    columns = Counter(column for part in parts for column in part.entries)
    for column in (column for column, count in columns.items() if count > 1):
        raise ValueError(f"table: two values of {name!r} would share the column {column!r}. Rename a member.")
    return {column: entry for part in parts for column, entry in part.entries.items()}


def _differences(name: str, model: _Part, against: str, base: _Part, level: float) -> dict[str, Difference]:
    """By column, for those that both have. Only `Resampled` metrics get an interval and a test."""
    found, nan = {}, math.nan
    for column in model.entries.keys() & base.entries.keys():
        a, b = model.entries[column].value, base.entries[column].value
        found[column] = Difference(a, b, a - b, nan, nan, nan, nan, "no test")
    if not (found and model.runs and base.runs):
        return found
    ours, theirs = model.runs[0], base.runs[0]
    refuse_unpaired("table", [(repr(name), ours), (repr(against), theirs)])
    our_classes, their_classes, their_sources = ours.classes(), theirs.classes(), _sources(theirs)
    for (metric, group), source in _sources(ours).items():
        if our_classes[metric] == their_classes.get(metric) and source == their_sources[metric, group]:
            by_class = differences_of(f"table, {name!r}", model.runs, base.runs, *source, level)
            found.update(zip(_columns_of(ours.found[source[0]][source[1]], metric, group), by_class.values()))
    return found


def _against(name: str, against: str, parts: Mapping[str, list[_Part]], level: float) -> dict[str, Difference]:
    found: dict[str, Difference] = {}
    for ours, theirs in itertools.product(parts[name], parts[against]):
        found |= _differences(name, ours, against, theirs, level)
    if not found:
        warn(f"table: {name!r} and {against!r} have no metric of the same name, so nothing is compared.")
    return found


def _ranked(entries: list[Entry], parts: Mapping[str, list[_Part]], level: float) -> list[Entry]:
    for name in (name for name, own in parts.items() if not all(part.runs for part in own)):
        raise ValueError(f"table: ranks come from paired tests, so {name!r} must be a Resampled, and spread not 'sd'.")
    pairs: dict[str, dict[tuple[str, str], Difference]] = {entry.metric: {} for entry in entries}
    for a, b in with_progress(itertools.combinations(parts, 2), math.comb(len(parts), 2), "pairs of models"):
        for column, gap in _against(a, b, parts, level).items():
            pairs[column][a, b] = gap
    columns: dict[str, list[Entry]] = {}
    for entry in entries:
        columns.setdefault(entry.metric, []).append(entry)
    ranks = {column: ranks_of(own, pairs[column], level) for column, own in columns.items()}
    return best_first([replace(entry, ranks=ranks[entry.metric].get(entry.model)) for entry in entries])


def table(
    models: Mapping[str, _Metrics | Sequence[_Metrics]],
    against: str | None = None,
    level: float = 0.95,
    *,
    spread: Literal["interval", "sd"] = "interval",
    method: MethodName = "jackknife",
    resamples: int = 2000,
    ranks: bool = False,
) -> Table:
    """A `Table` with a row for each model and a column for each metric, group and class, with intervals.

    Args:
        models: By name, a metric, a collection or a dict of those that has seen the test data, or a list with one for
            each training run on the same rows. A `Resampled` always has an interval. A plain metric has its own, if
            any, and gets no p-value.
        against: A model's name. The others are set against it as by `compare`, and the p-values are adjusted by Holm's
            method for all tests in the table.
        level: Of the intervals.
        spread: "sd" shows the mean and the sample standard deviation of each list, and no p-values. Its metrics may
            have seen different rows, as folds do.
        method: "bootstrap" draws the buckets and the runs again, and takes percentiles.
        resamples: How often it does.
        ranks: True sorts the models by the first column, and gives each entry the ranks that paired tests allow, such
            as "2-4". They are adjusted by Holm's method over all pairs of a column. It needs `Resampled` metrics.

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
    if spread not in ("interval", "sd"):
        raise ValueError(f"table: spread must be 'interval' or 'sd', but is {spread!r}.")
    request = _Request(level, method_of("table", level, method, resamples), spread == "sd")
    labelled = {str(name): _labelled(str(name), given) for name, given in models.items()}
    refuse_repeats("table", [given for own in labelled.values() for given in own.values()])
    parts = {name: [_part_of(name, *item, request) for item in own.items()] for name, own in labelled.items()}
    against, entries = None if against is None else str(against), []
    for name, own in parts.items():
        gaps = {} if against is None or name == against else _against(name, against, parts, level)
        entries += [replace(entry, difference=gaps.get(column)) for column, entry in _entries_of(name, own).items()]
    entries = _ranked(entries, parts, level) if ranks else entries
    adjusted = holm([entry.difference.p_value if entry.difference else math.nan for entry in entries])
    return Table(tuple(replace(entry, p_holm=p) for entry, p in zip(entries, adjusted)), against, level, spread)
