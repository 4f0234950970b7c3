"""A resampled metric's value, with its values when each bucket in turn is left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._common.nested import map_tensors, squeezed
from .._definitions import catalog
from .._partitions.states import BuiltInPartition, Partition
from .._presentation.groups import main_value
from ..metric import by_chosen_class
from ..wrappers import _partitioned as parted
from ..wrappers._partitioned import Parted

WITHOUT_INTERVAL = (
    catalog.STAT_SCORES,
    catalog.CONFUSION_MATRIX,
    catalog.REPORT,
    catalog.ROC,
    catalog.PRECISION_RECALL_CURVE,
    catalog.THRESHOLD_SWEEP,
)


@dataclass(frozen=True)
class Replicates:
    subject: str  # for messages
    value: Tensor  # float64 on the CPU: one number, or one for each class
    left_out: Tensor  # the same for each bucket, on a new first axis. Without an empty bucket it is the value.
    rows: list[int]  # of each bucket
    higher_is_better: bool | None
    partition: Partition  # with `parts`, where all this came from
    parts: slice
    of_a_group: bool
    classes: tuple[int, ...]  # of the values; none for one number
    position: int  # among the entries of one member, such as the classes that a ClasswiseWrapper names


def _has_interval(partition: Partition) -> bool:
    built_in = isinstance(partition, BuiltInPartition)
    return not (built_in and any(partition.scorer.definition is each for each in WITHOUT_INTERVAL))  # type: ignore[attr-defined]


def numbers_of(value: Any) -> Tensor | None:
    value = main_value(value)
    if isinstance(value, int | float) or (isinstance(value, Tensor) and value.ndim <= 1):
        return torch.as_tensor(value).detach().cpu().double()
    return None


def classes_in(metric: Any, numbers: Tensor) -> tuple[int, ...]:
    """The class of each of a metric's numbers. A lone number has none."""
    if numbers.ndim == 0:
        return ()
    by_class = by_chosen_class(metric, numbers)
    return tuple(by_class if isinstance(by_class, dict) else range(len(numbers)))


def replicates(metric: Parted[Any], partitions: Sequence[Partition], group: int | None) -> dict[str | None, Replicates]:
    """For one group or for all rows, by the keys of the metric's result. The key of a lone value is None."""
    parting, directions = metric.parting, parted.directions(metric)
    parts, buckets = parting.span(group), parting.buckets
    by_member = [
        list(one.precise_values(parts, buckets)) if _has_interval(one) else [None] * (1 + buckets) for one in partitions
    ]
    named = [parted.entries(metric, map_tensors(squeezed, list(values))) for values in zip(*by_member)]
    where = "" if group is None or parting.groups is None else f", group {parting.groups[group]!r}"
    found: dict[str | None, Replicates] = {}
    for column in zip(*named):
        (key, member, whole), numbers = column[0], [numbers_of(value) for _, _, value in column]
        if any(x is None or numbers[0] is None or x.shape != numbers[0].shape for x in numbers):
            continue
        stacked, rows = torch.stack(numbers), partitions[member].rows()[parts]  # type: ignore[arg-type]
        subject = f"Resampled({key or type(parted.template_of(metric)).__name__}){where}"
        by_bucket = [sum(rows[bucket::buckets]) for bucket in range(buckets)]
        better = True if main_value(whole) is not whole else directions[member]
        classes = classes_in(parted.members_of(parted.template_of(metric))[member], stacked[0])
        position = sum(earlier.partition is partitions[member] for earlier in found.values())
        found[key] = Replicates(
            subject,
            stacked[0],
            stacked[1:],
            by_bucket,
            better,
            partitions[member],
            parts,
            group is not None,
            classes,
            position,
        )
    if not found:
        raise ValueError("Resampled: curves, reports and tables of counts get no interval. Wrap a score of them.")
    return found
