"""The area under the ROC curve on a logarithmic axis."""

from torch import Tensor
from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.types import Average, CurveOptions, Options, Task, Thresholds
from .._definitions import catalog
from ._bases import ByTask
from ._metric import ClassificationMetric


class BinaryLogAUC(ClassificationMetric[Tensor], definition=catalog.LOG_AUC, task="binary"):
    """The mean true positive rate over `fpr_range`, on a logarithmic axis.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a scalar.

    Args:
        fpr_range: The lowest and the highest false positive rate of the area.

    >>> metric = BinaryLogAUC()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.6667)
    """

    def __init__(
        self,
        fpr_range: tuple[float, float] = (0.001, 0.1),
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = False,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs, fpr_range=fpr_range, thresholds=thresholds, ignore_index=ignore_index, validate_args=validate_args
        )


class MulticlassLogAUC(ClassificationMetric[Tensor], definition=catalog.LOG_AUC, task="multiclass"):
    """The mean true positive rate over `fpr_range`, on a logarithmic axis, by class or averaged.

    `update` takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. It also takes `sample_weight`.
    `compute` returns a scalar, or (C,) with `average=None`.

    Args:
        fpr_range: The lowest and the highest false positive rate of the area.
        average: "macro" is the mean, "weighted" weights it by support, and None gives one value for each.

    >>> metric = MulticlassLogAUC(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor([1., 1.])
    """

    def __init__(
        self,
        num_classes: int | None = None,
        fpr_range: tuple[float, float] = (0.001, 0.1),
        average: Average = None,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs,
            num_classes=num_classes,
            fpr_range=fpr_range,
            average=average,
            thresholds=thresholds,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )


class MultilabelLogAUC(ClassificationMetric[Tensor], definition=catalog.LOG_AUC, task="multilabel"):
    """The mean true positive rate over `fpr_range`, on a logarithmic axis, by label or averaged.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a scalar, or (L,) with `average=None`.

    Args:
        fpr_range: The lowest and the highest false positive rate of the area.
        average: "macro" is the mean, "weighted" weights it by support, and None gives one value for each.

    >>> metric = MultilabelLogAUC(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor([1., 1.])
    """

    def __init__(
        self,
        num_labels: int | None = None,
        fpr_range: tuple[float, float] = (0.001, 0.1),
        average: Average = None,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs,
            num_labels=num_labels,
            fpr_range=fpr_range,
            average=average,
            thresholds=thresholds,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )


class LogAUC(ByTask, ClassificationMetric[Tensor]):
    """The mean true positive rate over `fpr_range`, on a logarithmic axis, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns a scalar.

    Args:
        fpr_range: The lowest and the highest false positive rate of the area.

    >>> metric = LogAUC(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.6667)
    """

    def __new__(
        cls,
        task: Task,
        thresholds: Thresholds = None,
        fpr_range: tuple[float, float] = (0.001, 0.1),
        num_classes: int | None = None,
        num_labels: int | None = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[CurveOptions],
    ) -> Self:
        return by_task(
            cls,
            kwargs,
            task=task,
            thresholds=thresholds,
            fpr_range=fpr_range,
            num_classes=num_classes,
            num_labels=num_labels,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )
