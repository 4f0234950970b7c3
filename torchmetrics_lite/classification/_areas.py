"""Curves as one number."""

from typing import Self, Unpack

from torch import Tensor

from .._engine import catalog
from .._engine.dispatch import by_task
from .._types import Average, CurveOptions, Options, Task, Thresholds
from ._bases import AreaMetric, ByTask
from ._metric import ClassificationMetric
from ._signatures import (
    BinaryScoresBase,
    MulticlassAreaBase,
    MulticlassScoresBase,
    MultilabelAreaBase,
    MultilabelScoresBase,
)


class BinaryAUROC(AreaMetric, definition=catalog.AUROC, task="binary"):
    """The area under the ROC curve: the chance that a positive outscores a negative.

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
        super().__init__(locals())


class MulticlassAUROC(MulticlassAreaBase, AreaMetric, definition=catalog.AUROC):
    """The area under the ROC curve: the chance that a positive outscores a negative, by class or averaged.

    >>> metric = MulticlassAUROC(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(1.)
    """


class MultilabelAUROC(MultilabelAreaBase, AreaMetric, definition=catalog.AUROC):
    """The area under the ROC curve: the chance that a positive outscores a negative, by label or averaged.

    >>> metric = MultilabelAUROC(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(1.)
    """


class AUROC(ByTask, AreaMetric):
    """The area under the ROC curve: the chance that a positive outscores a negative, for the given task.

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
        **kwargs: Unpack[Options],
    ) -> Self:
        return by_task(cls, locals())


class BinaryAveragePrecision(BinaryScoresBase[Tensor], definition=catalog.AVERAGE_PRECISION):
    """The mean of the precision at each positive.

    >>> metric = BinaryAveragePrecision()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.9167)
    """


class MulticlassAveragePrecision(MulticlassAreaBase, definition=catalog.AVERAGE_PRECISION):
    """The mean of the precision at each positive, by class or averaged.

    >>> metric = MulticlassAveragePrecision(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(1.)
    """


class MultilabelAveragePrecision(MultilabelAreaBase, definition=catalog.AVERAGE_PRECISION):
    """The mean of the precision at each positive, by label or averaged.

    >>> metric = MultilabelAveragePrecision(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(1.)
    """


class AveragePrecision(ByTask, ClassificationMetric[Tensor]):
    """The mean of the precision at each positive, for the given task.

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
        **kwargs: Unpack[Options],
    ) -> Self:
        return by_task(cls, locals())


class BinaryLogAUC(ClassificationMetric[Tensor], definition=catalog.LOG_AUC, task="binary"):
    """The mean true positive rate over `fpr_range`, on a logarithmic axis.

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
        super().__init__(locals())


class MulticlassLogAUC(ClassificationMetric[Tensor], definition=catalog.LOG_AUC, task="multiclass"):
    """The mean true positive rate over `fpr_range`, on a logarithmic axis, by class or averaged.

    >>> metric = MulticlassLogAUC(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor([1., 1.])
    """

    def __init__(
        self,
        num_classes: int,
        fpr_range: tuple[float, float] = (0.001, 0.1),
        average: Average = None,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(locals())


class MultilabelLogAUC(ClassificationMetric[Tensor], definition=catalog.LOG_AUC, task="multilabel"):
    """The mean true positive rate over `fpr_range`, on a logarithmic axis, by label or averaged.

    >>> metric = MultilabelLogAUC(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor([1., 1.])
    """

    def __init__(
        self,
        num_labels: int,
        fpr_range: tuple[float, float] = (0.001, 0.1),
        average: Average = None,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(locals())


class LogAUC(ByTask, ClassificationMetric[Tensor]):
    """The mean true positive rate over `fpr_range`, on a logarithmic axis, for the given task.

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
        return by_task(cls, locals())


class BinaryEER(BinaryScoresBase[Tensor], definition=catalog.EER):
    """The error rate where the false positive and false negative rates are closest.

    >>> metric = BinaryEER()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.4167)
    """


class MulticlassEER(MulticlassScoresBase[Tensor], definition=catalog.EER):
    """The error rate where the false positive and false negative rates are closest, for each class.

    >>> metric = MulticlassEER(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor([0., 0.])
    """


class MultilabelEER(MultilabelScoresBase[Tensor], definition=catalog.EER):
    """The error rate where the false positive and false negative rates are closest, for each label.

    >>> metric = MultilabelEER(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor([0., 0.])
    """


class EER(ByTask, ClassificationMetric[Tensor]):
    """The error rate where the false positive and false negative rates are closest, for the given task.

    >>> metric = EER(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.4167)
    """

    def __new__(
        cls,
        task: Task,
        thresholds: Thresholds = None,
        num_classes: int | None = None,
        num_labels: int | None = None,
        average: Average = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> Self:
        return by_task(cls, locals())
