"""Shares of right and wrong predictions."""

from typing import Self, Unpack

from torch import Tensor

from .._engine import catalog
from .._engine.dispatch import by_task
from .._types import LabelThresholds, MultidimAverage, RatioOptions, Task, Threshold
from ._bases import ByTask, CountMetric
from ._metric import ClassificationMetric
from ._signatures import BinaryCountsBase, CountsByTask, MulticlassCountsBase, MultilabelCountsBase


class BinaryAccuracy(BinaryCountsBase, definition=catalog.ACCURACY):
    """The share of predictions that are right.

    >>> metric = BinaryAccuracy()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.6000)
    """


class MulticlassAccuracy(MulticlassCountsBase, definition=catalog.ACCURACY):
    """The share of predictions that are right, by class or averaged.

    >>> metric = MulticlassAccuracy(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor(0.8333)
    """


class MultilabelAccuracy(MultilabelCountsBase, definition=catalog.ACCURACY):
    """The share of predictions that are right, by label or averaged.

    >>> metric = MultilabelAccuracy(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.6667)
    """


class Accuracy(CountsByTask):
    """The share of predictions that are right, for the given task.

    >>> metric = Accuracy(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.6000)
    """


class BinaryBalancedAccuracy(CountMetric[Tensor], definition=catalog.BALANCED_ACCURACY, task="binary"):
    """The mean recall of the classes present, which a skewed target does not flatter.

    >>> metric = BinaryBalancedAccuracy()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.5833)
    """

    def __init__(
        self,
        threshold: Threshold = 0.5,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        super().__init__(locals())


class MulticlassBalancedAccuracy(CountMetric[Tensor], definition=catalog.BALANCED_ACCURACY, task="multiclass"):
    """The mean recall of the classes present, which a skewed target does not flatter.

    >>> metric = MulticlassBalancedAccuracy(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor(0.8333)
    """

    def __init__(
        self,
        num_classes: int,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        super().__init__(locals())


class BinaryHammingDistance(BinaryCountsBase, definition=catalog.HAMMING_DISTANCE):
    """The share of predictions that are wrong.

    >>> metric = BinaryHammingDistance()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.4000)
    """


class MulticlassHammingDistance(MulticlassCountsBase, definition=catalog.HAMMING_DISTANCE):
    """The share of predictions that are wrong, by class or averaged.

    >>> metric = MulticlassHammingDistance(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor(0.1667)
    """


class MultilabelHammingDistance(MultilabelCountsBase, definition=catalog.HAMMING_DISTANCE):
    """The share of predictions that are wrong, by label or averaged.

    >>> metric = MultilabelHammingDistance(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.3333)
    """


class HammingDistance(CountsByTask):
    """The share of predictions that are wrong, for the given task.

    >>> metric = HammingDistance(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.4000)
    """


class MulticlassExactMatch(ClassificationMetric[Tensor], definition=catalog.EXACT_MATCH, task="multiclass"):
    """The share of samples that are right at every position.

    >>> metric = MulticlassExactMatch(num_classes=3)
    >>> metric.update([[0, 1], [2, 2]], [[0, 1], [2, 0]])
    >>> metric.compute()
    tensor(0.5000)
    """

    def __init__(
        self,
        num_classes: int,
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        super().__init__(locals())


class MultilabelExactMatch(ClassificationMetric[Tensor], definition=catalog.EXACT_MATCH, task="multilabel"):
    """The share of examples whose labels are all right.

    >>> metric = MultilabelExactMatch(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.3333)
    """

    def __init__(
        self,
        num_labels: int,
        threshold: LabelThresholds = 0.5,
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        super().__init__(locals())


class ExactMatch(ByTask, ClassificationMetric[Tensor]):
    """The share of samples without any mistake, for the given task.

    >>> metric = ExactMatch(task="multilabel", num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.3333)
    """

    def __new__(
        cls,
        task: Task,
        threshold: LabelThresholds = 0.5,
        num_classes: int | None = None,
        num_labels: int | None = None,
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[RatioOptions],
    ) -> Self:
        return by_task(cls, locals())
