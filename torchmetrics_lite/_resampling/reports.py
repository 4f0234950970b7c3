"""A classification report with an interval in each cell: the one that the cell's own metric would get."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._definitions import catalog
from .._definitions.definition import Definition, Scorer
from .._formulas.counts import Counts, as_two_classes
from .._partitions.partition import Partition, SubsetResults
from .._partitions.stacked import StackedResults
from .._presentation.report import Ends, Report
from .estimates import interval_of
from .replicates import Method, Replicator

_COLUMNS = {"precision": catalog.PRECISION, "recall": catalog.RECALL, "f1": catalog.F_BETA}


def is_report(metric: Any) -> bool:
    return getattr(metric, "_built_in_definition", None) is catalog.REPORT


def _as_another_metric(
    results: StackedResults, definition: Definition, average: str | None, **changes: Any
) -> StackedResults:
    """The report's state holds the counts of each class, and for labels also sums over examples."""
    settings = replace(results.scorer.settings, average=average, **changes)
    if average == "harmonic_macro" and definition is not catalog.F_BETA:
        settings = replace(settings, average="macro")

    def view(readout: Any) -> Any:
        if not isinstance(readout, Counts):
            return readout[average == "samples"]
        return as_two_classes(readout) if settings.task == "binary" else readout

    shown = replace(settings, task="multiclass", num_classes=2) if settings.task == "binary" else settings
    scorer = Scorer(definition, shown, results.scorer.statistic)
    return StackedResults(scorer, results.subsets.through(view), results.partition, results.extra_dims)


def report_finder(
    results: SubsetResults, partition: Partition, method: Method, level: float
) -> Callable[[int | None], Any]:
    """From a group's index, or None for all rows, to its report."""
    replicators: dict[tuple[int, str | None], Replicator] = {}

    def ends_of(group: int | None, definition: Definition, average: str | None, **changes: Any) -> list[Any]:
        assert isinstance(results, StackedResults)
        if (key := (id(definition), average)) not in replicators:
            own = _as_another_metric(results, definition, average, **changes)
            replicators[key] = Replicator(own, own.scorer.describe(), own.scorer.settings.name, partition, method)
        interval = interval_of(replicators[key].of_group(group), level)
        return list(zip(np.ravel(interval.low).tolist(), np.ravel(interval.high).tolist()))

    def of_group(group: int | None) -> Any:
        report: Report = results.outcome(partition.span(group)).result
        if not isinstance(results, StackedResults):  # It is NaN, and a warning has said why.
            return report
        cells: dict[tuple[bool, str, str], tuple[float, float]] = {}
        for column, definition in _COLUMNS.items():
            cells |= {(False, name, column): x for name, x in zip(report.per_class, ends_of(group, definition, None))}
        for name, (column, definition) in itertools.product(report.averages, _COLUMNS.items()):
            (cells[True, name, column],) = ends_of(group, definition, name.removesuffix(" avg"))
        settings = results.scorer.settings
        of_all = {x.replace("f1", "f1_score"): cells[True, f"{settings.average or 'macro'} avg", x] for x in _COLUMNS}
        (right,) = ends_of(group, catalog.ACCURACY, "micro", chosen_classes=None)
        footer = {"accuracy": right, "label accuracy": right}
        if settings.task == "multilabel":
            (footer["exact match"],) = ends_of(group, catalog.EXACT_MATCH, "samples", chosen_classes=None)
        of_all["accuracy"] = footer.get("exact match", right)
        return report.with_intervals(Ends(cells, of_all, footer), level)

    return of_group
