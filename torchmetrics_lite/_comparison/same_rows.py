"""Whether two metrics have seen the same rows, as far as their states show: by their number, and by their targets."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._accumulation.evaluator import evaluator_of
from .._accumulation.statistic_evaluator import StatisticEvaluator
from .._composition import tree
from .._definitions.definition import Scorer
from .._formulas.agreement import Matrix
from .._formulas.counts import Counts
from .._formulas.curves import Ranking
from .._formulas.regression import Moments, RankedPairs
from .._kernels.batch import TARGETS
from .._kernels.moments.columns import TARGET_MEAN
from .._kernels.tally import BAD, COUNTED, NAN
from .._partitions.partition import Partition, SubsetResults
from .._partitions.stacked import StackedResults
from .._statistics.variations import Fixed
from ..wrappers._checks import metrics_of
from ..wrappers._partitioned import PartitionedWrapper


class Rows(NamedTuple):
    total: int  # with those that were left out
    targets: Tensor | None  # what the state shows of them, such as the rows of each class; with buckets, in each
    slack: float = 0  # by how much these may be off in all, as rows were left out


Seen = dict[tuple[Any, ...], Rows]  # by what a member's rows depend on


def _task_of(scorer: Scorer) -> tuple[Any, ...]:
    settings, statistic = scorer.settings, scorer.statistic
    form = statistic.keeps_targets, statistic.grows and settings.task == "agreement"
    return settings.task, settings.classes, settings.ignore_index, settings.num_outputs, form


def _spans_tokenizers(scorer: Scorer) -> bool:
    """Bits per byte are for comparing models that cut the same text into other tokens."""
    return scorer.settings.token_bytes is not None


def rows_to_pair(members: Sequence[SubsetResults]) -> list[int]:
    """Of each part, as far as another model must have as many."""

    def of_member(member: SubsetResults) -> list[int]:
        is_any_number = isinstance(member, StackedResults) and _spans_tokenizers(member.scorer)
        return [min(rows, 1) for rows in member.rows] if is_any_number else member.rows

    return [max(counts) for counts in zip(*(of_member(member.before_averaging()) for member in members))]


def _targets_of(readout: Any) -> Tensor | None:
    """A loss does not keep them."""
    if isinstance(readout, Counts):
        return readout.tp + readout.fn
    if isinstance(readout, Matrix):
        return readout.cells.sum(-1).double()
    if isinstance(readout, Moments):
        return readout.column(TARGET_MEAN)
    if isinstance(readout, RankedPairs):
        return readout.target.where(readout.counts, 0).sum(-1)
    return readout.positives if isinstance(readout, Ranking) else None


def _slack(readout: Any, left_out: int) -> float:
    """A row that is left out takes 1 from a count, and anything from a sum of weights or numbers."""
    is_count = isinstance(readout, Counts | Ranking) and not readout.weighted
    is_count = is_count or (isinstance(readout, Matrix) and not readout.cells.is_floating_point())
    return left_out if is_count or not left_out else math.inf


def _rows_in_parts(results: StackedResults, partition: Partition) -> Rows:
    subsets, total = results.subsets, sum(results.entries) + results.left_out
    if (checksum := subsets.values.get(TARGETS)) is not None:
        return Rows(total, checksum[1].cpu() if checksum[0] == total else None)
    span, settings = partition.span(), results.precise_settings
    if _targets_of(whole := subsets.union(span, settings)) is None:
        return Rows(total, None)
    found = subsets.scored(
        lambda x, _: torch.as_tensor(_targets_of(x)), span, 1, partition.buckets, Fixed.EACH_BUCKET, settings
    )[0]
    return Rows(total, found.cpu(), _slack(whole, results.left_out))


def seen_in_parts(members: Sequence[SubsetResults], partition: Partition) -> Seen:
    seen: Seen = {}
    for results in (member.before_averaging() for member in members):
        if isinstance(results, StackedResults) and not _spans_tokenizers(results.scorer):
            task = _task_of(results.scorer)
            if task not in seen or seen[task].targets is None:
                seen[task] = _rows_in_parts(results, partition)
    return seen


def seen_by(metric: Any) -> Seen:
    """Of a metric or a collection that is not resampled."""
    seen: Seen = {}
    for member in map(tree.inner, metrics_of(metric)):
        if isinstance(member, PartitionedWrapper):
            seen |= seen_in_parts(member.subset_results(), member.partition)
        elif isinstance(evaluator := evaluator_of(member), StatisticEvaluator):
            # A loss may have a value for each step, not for each row.
            if evaluator.scorer.settings.task == "values" or _spans_tokenizers(evaluator.scorer):
                continue
            snapshot, task = evaluator.snapshot(), _task_of(evaluator.scorer)
            left_out = snapshot.tally[BAD] + snapshot.tally[NAN]  # by one model, perhaps, and not by another
            targets = _targets_of(readout := evaluator.scorer.readout(snapshot))
            if targets is not None or task not in seen:
                targets = None if targets is None else targets.cpu()
                seen[task] = Rows(snapshot.tally[COUNTED] + left_out, targets, _slack(readout, left_out))
    return seen


def other_rows(both: str, found: str) -> ValueError:
    return ValueError(
        f"{both} must see the same rows, but saw {found}. Give both the same data and cluster, or the same order. "
        'For folds, use table with spread="sd", or pool them by updating one metric with every fold.'
    )


def _have_other_targets(ours: Rows, theirs: Rows) -> bool:
    if ours.targets is None or theirs.targets is None or ours.targets.shape != theirs.targets.shape:
        return False
    # Targets that were cast to a narrower float on the way are the same ones.
    rounding = 0 if not ours.targets.is_floating_point() or (ours.targets.frac() == 0).all() else 1e-6
    apart = ((ours.targets - theirs.targets).abs() - rounding * ours.targets.abs().max()).clamp(min=0)
    return bool(apart.sum() > ours.slack + theirs.slack)


def refuse_other_rows(both: str, ours: Seen, theirs: Seen) -> None:
    for task in (task for task in ours if task in theirs):
        if ours[task].total != theirs[task].total:
            raise other_rows(both, f"{ours[task].total:,} and {theirs[task].total:,} rows")
        if _have_other_targets(ours[task], theirs[task]):
            raise other_rows(both, f"{ours[task].total:,} rows each, with other targets")
