"""The equal error rate."""

from torch import Tensor
from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.types import Average, Options, Task, Thresholds
from .._definitions import catalog
from ._bases import ByTask
from ._metric import ClassificationMetric
from ._signatures import BinaryScoresBase, MulticlassScoresBase, MultilabelScoresBase


class BinaryEER(BinaryScoresBase[Tensor], definition=catalog.EER):
    """The error rate where the false positive and false negative rates are closest.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a scalar.

    >>> metric = BinaryEER()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.4167)
    """


class MulticlassEER(MulticlassScoresBase[Tensor], definition=catalog.EER):
    """The error rate where the false positive and false negative rates are closest, for each class.

    `update` takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. It also takes `sample_weight`.
    `compute` returns a scalar, or (C,) with `average=None`.

    Args:
        average: "macro" takes the mean of the classes' curves, "micro" pools their rows, and None keeps them apart.

    >>> metric = MulticlassEER(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor([0., 0.])
    """


class MultilabelEER(MultilabelScoresBase[Tensor], definition=catalog.EER):
    """The error rate where the false positive and false negative rates are closest, for each label.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns (L,).

    >>> metric = MultilabelEER(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor([0., 0.])
    """


class EER(ByTask, ClassificationMetric[Tensor]):
    """The error rate where the false positive and false negative rates are closest, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns a scalar, or (C,) or (L,) with
    `average=None`.

    Args:
        average: "macro" takes the mean of the classes' curves, "micro" pools their rows, and None keeps them apart.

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
        )
