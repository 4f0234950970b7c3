"""The best precision at a given recall."""

from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.types import Options, Task, Thresholds
from .._definitions import catalog
from ._bases import ByTask, OperatingPointMetric


class BinaryPrecisionAtFixedRecall(OperatingPointMetric, definition=catalog.PRECISION_AT_FIXED_RECALL, task="binary"):
    """The highest precision at `min_recall` or more, and its threshold.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns the precision and its threshold: two scalars.

    Args:
        min_recall: The least recall that a threshold must reach, from 0 to 1.

    >>> metric = BinaryPrecisionAtFixedRecall(min_recall=0.9)
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    (tensor(0.7500), tensor(0.4000, dtype=torch.float64))
    """

    def __init__(
        self,
        min_recall: float,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs, min_recall=min_recall, thresholds=thresholds, ignore_index=ignore_index, validate_args=validate_args
        )


class MulticlassPrecisionAtFixedRecall(
    OperatingPointMetric, definition=catalog.PRECISION_AT_FIXED_RECALL, task="multiclass"
):
    """The highest precision at `min_recall` or more, and its threshold, for each class.

    `update` takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. It also takes `sample_weight`.
    `compute` returns the precision and its threshold: two tensors (C,).

    Args:
        min_recall: The least recall that a threshold must reach, from 0 to 1.

    >>> metric = MulticlassPrecisionAtFixedRecall(num_classes=2, min_recall=0.9)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    (tensor([1., 1.]), tensor([0.4000, 0.8000], dtype=torch.float64))
    """

    def __init__(
        self,
        num_classes: int | None = None,
        min_recall: float | None = None,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs,
            num_classes=num_classes,
            min_recall=min_recall,
            thresholds=thresholds,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )


class MultilabelPrecisionAtFixedRecall(
    OperatingPointMetric, definition=catalog.PRECISION_AT_FIXED_RECALL, task="multilabel"
):
    """The highest precision at `min_recall` or more, and its threshold, for each label.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns the precision and its threshold: two tensors (L,).

    Args:
        min_recall: The least recall that a threshold must reach, from 0 to 1.

    >>> metric = MultilabelPrecisionAtFixedRecall(num_labels=2, min_recall=0.9)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    (tensor([1., 1.]), tensor([0.9000, 0.4000], dtype=torch.float64))
    """

    def __init__(
        self,
        num_labels: int | None = None,
        min_recall: float | None = None,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs,
            num_labels=num_labels,
            min_recall=min_recall,
            thresholds=thresholds,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )


class PrecisionAtFixedRecall(ByTask, OperatingPointMetric):
    """The highest precision at `min_recall` or more, and its threshold, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns the precision and its threshold: two
    scalars if binary, or else two tensors (C,) or (L,).

    Args:
        min_recall: The least recall that a threshold must reach, from 0 to 1.

    >>> metric = PrecisionAtFixedRecall(task="binary", min_recall=0.9)
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    (tensor(0.7500), tensor(0.4000, dtype=torch.float64))
    """

    def __new__(
        cls,
        task: Task,
        min_recall: float,
        thresholds: Thresholds = None,
        num_classes: int | None = None,
        num_labels: int | None = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> Self:
        return by_task(
            cls,
            kwargs,
            task=task,
            min_recall=min_recall,
            thresholds=thresholds,
            num_classes=num_classes,
            num_labels=num_labels,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )
