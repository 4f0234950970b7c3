"""Average precision."""

from torch import Tensor
from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.types import Average, Classes, Options, Task, Thresholds
from .._definitions import catalog
from ._bases import AreaMetric, ByTask
from ._signatures import BinaryScoresBase, MulticlassAreaBase, MultilabelAreaBase


class BinaryAveragePrecision(BinaryScoresBase[Tensor], AreaMetric, definition=catalog.AVERAGE_PRECISION):
    """The mean of the precision at each positive.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a scalar.

    >>> metric = BinaryAveragePrecision()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.9167)
    """


class MulticlassAveragePrecision(MulticlassAreaBase, AreaMetric, definition=catalog.AVERAGE_PRECISION):
    """The mean of the precision at each positive, by class or averaged.

    `update` takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. It also takes `sample_weight`.
    `compute` returns a scalar, or (C,) with `average=None`.

    >>> metric = MulticlassAveragePrecision(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(1.)
    """


class MultilabelAveragePrecision(MultilabelAreaBase, AreaMetric, definition=catalog.AVERAGE_PRECISION):
    """The mean of the precision at each positive, by label or averaged.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a scalar, or (L,) with `average=None`.

    >>> metric = MultilabelAveragePrecision(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(1.)
    """


class AveragePrecision(ByTask, AreaMetric):
    """The mean of the precision at each positive, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns a scalar, or (C,) or (L,) with
    `average=None`.

    >>> metric = AveragePrecision(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.9167)
    """

    def __new__(
        cls,
        task: Task,
        thresholds: Thresholds = None,
        num_classes: int | None = None,
        num_labels: int | None = None,
        average: Average = "macro",
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        classes: Classes = None,
        **kwargs: Unpack[Options],
    ) -> Self:
        return by_task(
            cls,
            kwargs,
            task=task,
            thresholds=thresholds,
            num_classes=num_classes,
            num_labels=num_labels,
            average=average,
            ignore_index=ignore_index,
            validate_args=validate_args,
            classes=classes,
        )
