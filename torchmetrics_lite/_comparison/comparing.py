"""Paired tests of any metric, between two checkpoints or between two methods."""

import math
from collections.abc import Sequence
from typing import Any

from .._common.errors import for_each_group, warn
from .._formulas.comparison import Difference, Differences
from .._formulas.distributions import t_p_value, t_quantile
from .._formulas.margins import unseen_rows
from .._resampling.estimates import NO_SPREAD, bootstrap_difference
from .._resampling.jackknife import jackknife_variance
from .._resampling.replicates import Method, MethodName, method_of
from ..wrappers.resampled import Resampled, with_values
from .runs import Run, Sample, listed, refuse_repeats, refuse_unpaired, run_of, samples_of

_ROUNDING = 1e-12  # Values that are closer than this, relative to their size, are equal.
_FEW_BUCKETS = 10


def _variance_between_runs(a: Sample, b: Sample) -> tuple[float, float]:
    """With Welch's degrees of freedom, as two methods may differ in their scatter and in their number of runs."""
    sides = [(side.variance_between_runs(), side.runs - 1) for side in (a, b)]
    variance = sum(own for own, _ in sides)
    if not variance > 0:
        return variance, math.inf
    return variance, 1 / sum((own / variance) ** 2 / degrees for own, degrees in sides if own)


def _method(a: Sample, b: Sample, name: str = "jackknife") -> str:
    return f"paired {name}" + (f", {a.runs} vs {b.runs} runs" if a.runs + b.runs > 2 else "")


def _margin_without_spread(sample: Sample, level: float) -> float:
    """How far a few unseen buckets could part two models that agree in all of these. NaN if there is no limit."""
    span, filled = sample.limits[1] - sample.limits[0], sum(rows > 0 for rows in sample.rows)
    return span * min(unseen_rows(level) / (filled + 1), 1) if math.isfinite(span) else math.nan


def difference_of(a: Sample, b: Sample, level: float) -> tuple[Difference, str | None]:
    """A t test whose variance is that from the rows plus that between runs, and any doubt about it."""
    mean_a, mean_b = float(a.values.mean()), float(b.values.mean())
    difference, varied = mean_a - mean_b, a.varied.mean(1) - b.varied.mean(1)
    rounding = _ROUNDING * max(abs(mean_a), abs(mean_b))

    # A bucket that leaves the difference as it is, such as one without positives for recall, says nothing of spread.
    telling = int(((varied - difference).abs() > rounding).sum())
    jackknifed, bucket_degrees = jackknife_variance(varied, a.rows)
    from_rows = float((jackknifed - a.unshared_variance() - b.unshared_variance()).clamp(min=0))
    row_degrees = max(min(float(bucket_degrees), telling - 1), 1)
    from_runs, run_degrees = _variance_between_runs(a, b)
    variance = from_rows + from_runs

    doubt = None
    if math.sqrt(variance) > rounding:
        # Each part counts by its share. Satterthwaite squares the shares, which trusts a few runs that chance to agree.
        degrees = variance / (from_rows / row_degrees + from_runs / run_degrees)
        if a.runs + b.runs == 3:  # Two runs may agree by chance, however much runs differ.
            degrees = 1
        statistic = difference / math.sqrt(variance)
        margin, p_value = float(t_quantile(level, degrees)) * math.sqrt(variance), t_p_value(statistic, degrees)
        if telling < _FEW_BUCKETS:
            doubt = "too few rows or clusters bear on the difference, so its interval and p-value are rough"
    elif abs(difference) <= rounding and not math.isnan(variance):
        statistic, margin, p_value = 0.0, _margin_without_spread(a, level), 1.0
        if math.isnan(margin):
            doubt = "the models score alike in every bucket, which sets no bound on new rows, so the interval is NaN"
    else:
        statistic = margin = p_value = math.nan
        if not math.isnan(difference):
            doubt = "the rows give the difference no variance, so its interval and p-value are NaN"
    low, high = difference - margin, difference + margin
    return Difference(mean_a, mean_b, difference, low, high, statistic, p_value, _method(a, b)), doubt


def _by_bootstrap(a: Sample, b: Sample, level: float) -> tuple[Difference, str | None]:
    if a.runs + b.runs == 3:
        raise ValueError("compare: two runs are too few to be drawn again. Add runs, or use method='jackknife'.")
    means = float(a.values.mean()), float(b.values.mean())
    found = bootstrap_difference(*means, a.redrawn_means(0) - b.redrawn_means(1), level, _method(a, b, "bootstrap"))
    return found, NO_SPREAD if math.isnan(found.low) and any(a.rows) else None


def differences_of(
    owner: str, a: list[Run], b: list[Run], group: int | None, key: str | None, level: float
) -> dict[int | None, Difference]:
    """By class, or under None for a metric that gives one number. Each doubt is one warning, for all classes."""
    ours, theirs = samples_of(a, group, key), samples_of(b, group, key)
    test = _by_bootstrap if a[0].found[group][key].method.name == "bootstrap" else difference_of
    found = {index: test(ours[index], theirs[index], level) for index in ours}
    for doubt in dict.fromkeys(doubt for _, doubt in found.values() if doubt):
        classes = [index for index, (_, own) in found.items() if own == doubt]
        where = "" if classes == [None] else f", classes {classes!r:.80}"
        warn(f"{owner}: {a[0].found[group][key].subject}{where}: {doubt}.")
    return {index: difference for index, (difference, _) in found.items()}


def _named_runs(name: str, given: Any, method: Method) -> list[tuple[str, Run]]:
    metrics, runs = listed("compare", name, given), []
    for index, metric in enumerate(metrics):
        own = name if len(metrics) == 1 else f"{name}[{index}]"
        if not isinstance(metric, Resampled):
            advice = "Wrap the metric as Resampled(metric) before its updates, and pass that."
            raise ValueError(f"compare: {own} must be a Resampled, but is a {type(metric).__name__}. {advice}")
        runs.append((own, run_of("compare", own, metric, method)))
    return runs


def compare(
    a: Resampled | Sequence[Resampled],
    b: Resampled | Sequence[Resampled],
    level: float = 0.95,
    *,
    method: MethodName = "jackknife",
    resamples: int = 2000,
) -> Any:
    """Whether two models differ in any metric: a - b with its interval, and a paired test.

    Args:
        a: A `Resampled` for one checkpoint, or a list with one for each training run of a method. Only lists add the
            variance between runs, and so say something of the method. They may differ in length.
        b: The same for the other model. All must have the same buckets and seed, and must have seen the same rows:
            with the same `cluster` ids, or without those in the same order.
        level: Of the interval.
        method: "bootstrap" draws the buckets and the runs again, and takes percentiles.
        resamples: How often it does.

    The result is a `Difference`. A collection gives a dict of them by member, a value per class a dict by class, and a
    `ByGroup` gives `Groups` of them. The p-values are not adjusted for their number; `table` does that.

    >>> import torch
    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> row, target = torch.arange(640), torch.ones(640)
    >>> a, b = Resampled(BinaryAccuracy()), Resampled(BinaryAccuracy())
    >>> a.update(row % 10 > 0, target)
    >>> b.update(row % 5 > 0, target)
    >>> result = compare(a, b)
    >>> print(f"{result:+.1f}", result.p_value < 0.001)
    +0.1 [+0.1, +0.1] True
    """
    chosen = method_of("compare", level, method, resamples)
    refuse_repeats("compare", [a, b])
    named_a, named_b = _named_runs("a", a, chosen), _named_runs("b", b, chosen)
    refuse_unpaired("compare", named_a + named_b)
    first_name, first = named_a[0]
    for name, run in named_a + named_b:
        if run.classes() != first.classes() or set(run.found[None]) != set(first.found[None]):
            found = f"but their values have the names and classes {first.classes()!r:.200} and {run.classes()!r:.200}"
            raise ValueError(f"compare: {first_name} and {name} must wrap the same metrics, {found}.")
    runs_a, runs_b = [run for _, run in named_a], [run for _, run in named_b]

    def of_group(group: int | None) -> Any:
        by_key = Differences()
        for key in first.found[group]:
            by_class = differences_of("compare", runs_a, runs_b, group, key, level)
            by_key[key] = by_class[None] if None in by_class else Differences(by_class)
        return by_key.get(None, by_key)

    if first.by_group is None:
        return of_group(None)
    return with_values(first.by_group, of_group(None), for_each_group(first.by_group, of_group))
