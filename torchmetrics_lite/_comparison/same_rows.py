"""Whether two metrics have seen the same rows, as far as their states show: by their number, and by their targets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._accumulation.evaluator import evaluator_of
from .._accumulation.statistic_evaluator import StatisticEvaluator
from .._common.settings import Settings
from .._composition import tree
from .._formulas.agreement import Matrix
from .._formulas.counts import Counts
from .._formulas.curves import Ranking
from .._kernels.tally import BAD, COUNTED, NAN
from .._partitions.partition import Partition, SubsetResults
from .._partitions.stacked import StackedResults
from ..wrappers._checks import metrics_of
from ..wrappers._partitioned import PartitionedWrapper


class Rows(NamedTuple):
    total: int
    classes: Tensor | None  # the rows of each true class, or the positives of each label; with buckets, in each


Seen = dict[tuple[Any, ...], Rows]  # by what a member's rows depend on


def _task_of(settings: Settings) -> tuple[Any, ...]:
    return settings.task, settings.classes, settings.ignore_index, settings.num_outputs


def _true_classes(readout: Any) -> Tensor | None:
    """A loss does not keep them."""
    if isinstance(readout, Counts):
        return readout.tp + readout.fn
    if isinstance(readout, Matrix):
        return readout.cells.sum(-1).double()
    return readout.positives if isinstance(readout, Ranking) else None


def seen_in_parts(members: Sequence[SubsetResults], partition: Partition) -> Seen:
    seen: Seen = {}
    for results in members:
        if isinstance(results, StackedResults):
            task, subsets = _task_of(results.scorer.settings), results.subsets
            if task not in seen or seen[task].classes is None:
                buckets = subsets.each_alone(partition.span(), partition.buckets, results.precise_settings)
                found = [classes for classes in map(_true_classes, buckets) if classes is not None]
                seen[task] = Rows(sum(results.rows), torch.stack(found).cpu() if found else None)
    return seen


def seen_by(metric: Any) -> Seen:
    """Of a metric or a collection that is not resampled."""
    seen: Seen = {}
    for member in map(tree.inner, metrics_of(metric)):
        if isinstance(member, PartitionedWrapper):
            seen |= seen_in_parts(member.subset_results(), member.partition)
        elif isinstance(evaluator := evaluator_of(member), StatisticEvaluator):
            if evaluator.scorer.settings.task == "values":  # A loss may have a value for each step, not for each row.
                continue
            snapshot, task = evaluator.snapshot(), _task_of(evaluator.scorer.settings)
            left_out = snapshot.tally[BAD] + snapshot.tally[NAN]  # by one model, perhaps, and not by another
            classes = None if left_out else _true_classes(evaluator.scorer.readout(snapshot))
            if classes is not None or task not in seen:
                seen[task] = Rows(snapshot.tally[COUNTED] + left_out, None if classes is None else classes.cpu())
    return seen


def other_rows(both: str, found: str) -> ValueError:
    return ValueError(
        f"{both} must see the same rows, but saw {found}. Give both the same data and cluster, or the same order. "
        'For folds, use table with spread="sd", or pool them by updating one metric with every fold.'
    )


def refuse_other_rows(both: str, ours: Seen, theirs: Seen) -> None:
    for (our_count, our_classes), (their_count, their_classes) in ((ours[x], theirs[x]) for x in ours if x in theirs):
        if our_count != their_count:
            raise other_rows(both, f"{our_count:,} and {their_count:,} rows")
        if our_classes is None or their_classes is None or our_classes.shape != their_classes.shape:
            continue
        if not torch.allclose(our_classes, their_classes, rtol=1e-9, atol=0):
            raise other_rows(both, f"{our_count:,} rows each, with other targets")
