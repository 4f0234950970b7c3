"""The area under the ROC curve."""

from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.types import Average, Classes, MultiClass, Options, Task, Thresholds
from .._definitions import catalog
from ._bases import AreaMetric, ByTask
from ._signatures import MultilabelAreaBase


class BinaryAUROC(AreaMetric, definition=catalog.AUROC, task="binary"):
    """The area under the ROC curve: the chance that a positive outscores a negative.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a scalar.

    Args:
        max_fpr: Gives the partial area up to this false positive rate, with McClish's correction.

    >>> metric = BinaryAUROC()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.8333)
    """

    def __init__(
        self,
        max_fpr: float | None = None,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs, max_fpr=max_fpr, thresholds=thresholds, ignore_index=ignore_index, validate_args=validate_args
        )


class MulticlassAUROC(AreaMetric, definition=catalog.AUROC, task="multiclass"):
    """The area under the ROC curve: the chance that a positive outscores a negative, by class or averaged.

    `update` takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. It also takes `sample_weight`.
    `compute` returns a scalar, or (C,) with `average=None`.

    >>> metric = MulticlassAUROC(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(1.)
    """

    def __init__(
        self,
        num_classes: int | None = None,
        average: Average = "macro",
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        classes: Classes = None,
        multi_class: MultiClass = "ovr",
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs,
            num_classes=num_classes,
            average=average,
            thresholds=thresholds,
            ignore_index=ignore_index,
            validate_args=validate_args,
            classes=classes,
            multi_class=multi_class,
        )


class MultilabelAUROC(MultilabelAreaBase, AreaMetric, definition=catalog.AUROC):
    """The area under the ROC curve: the chance that a positive outscores a negative, by label or averaged.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a scalar, or (L,) with `average=None`.

    >>> metric = MultilabelAUROC(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(1.)
    """


class AUROC(ByTask, AreaMetric):
    """The area under the ROC curve: the chance that a positive outscores a negative, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns a scalar, or (C,) or (L,) with
    `average=None`.

    Args:
        max_fpr: Binary only: the partial area up to this false positive rate, with McClish's correction.

    >>> metric = AUROC(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.8333)
    """

    def __new__(
        cls,
        task: Task,
        thresholds: Thresholds = None,
        num_classes: int | None = None,
        num_labels: int | None = None,
        average: Average = "macro",
        max_fpr: float | None = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        classes: Classes = None,
        multi_class: MultiClass = "ovr",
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
            max_fpr=max_fpr,
            ignore_index=ignore_index,
            validate_args=validate_args,
            classes=classes,
            multi_class=multi_class,
        )
