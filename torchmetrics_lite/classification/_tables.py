"""Tables of counts, and the report."""

from collections.abc import Sequence
from typing import Self, Unpack

from .._engine import catalog
from .._engine.dispatch import by_task, report_scope
from .._types import Average, CountOptions, LabelThresholds, Normalize, Options, RatioOptions, Task, Threshold
from ._bases import ByTask, MatrixMetric, ReportMetric
from ._signatures import BinaryCountsBase, CountsByTask, MulticlassCountsBase, MultilabelCountsBase


class BinaryStatScores(BinaryCountsBase, definition=catalog.STAT_SCORES):
    """The counts [TP, FP, TN, FN, support].

    >>> metric = BinaryStatScores()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor([2, 1, 1, 1, 3])
    """


class MulticlassStatScores(MulticlassCountsBase, definition=catalog.STAT_SCORES):
    """The counts [TP, FP, TN, FN, support], by class or averaged.

    >>> metric = MulticlassStatScores(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor([1.3333, 0.3333, 3.0000, 0.3333, 1.6667])
    """


class MultilabelStatScores(MultilabelCountsBase, definition=catalog.STAT_SCORES):
    """The counts [TP, FP, TN, FN, support], by label or averaged.

    >>> metric = MultilabelStatScores(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor([1.0000, 0.5000, 1.0000, 0.5000, 1.5000])
    """


class StatScores(CountsByTask):
    """The counts [TP, FP, TN, FN, support], for the given task.

    >>> metric = StatScores(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor([2, 1, 1, 1, 3])
    """


class BinaryConfusionMatrix(MatrixMetric, definition=catalog.CONFUSION_MATRIX, task="binary"):
    """The matrix [[TN, FP], [FN, TP]].

    >>> metric = BinaryConfusionMatrix()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor([[1, 1],
            [1, 2]])
    """

    def __init__(
        self,
        threshold: Threshold = 0.5,
        ignore_index: int | None = None,
        normalize: Normalize = None,
        validate_args: bool = True,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(locals())


class MulticlassConfusionMatrix(MatrixMetric, definition=catalog.CONFUSION_MATRIX, task="multiclass"):
    """Counts with true classes in rows and predicted classes in columns.

    >>> metric = MulticlassConfusionMatrix(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor([[1, 0, 0],
            [0, 1, 1],
            [0, 0, 2]])
    """

    def __init__(
        self,
        num_classes: int,
        ignore_index: int | None = None,
        normalize: Normalize = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(locals())


class MultilabelConfusionMatrix(MatrixMetric, definition=catalog.CONFUSION_MATRIX, task="multilabel"):
    """The matrix [[TN, FP], [FN, TP]] of each label.

    >>> metric = MultilabelConfusionMatrix(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor([[[1, 1],
             [0, 1]],
    <BLANKLINE>
            [[1, 0],
             [1, 1]]])
    """

    def __init__(
        self,
        num_labels: int,
        threshold: LabelThresholds = 0.5,
        ignore_index: int | None = None,
        normalize: Normalize = None,
        validate_args: bool = True,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(locals())


class ConfusionMatrix(ByTask, MatrixMetric):
    """Counts with true classes in rows and predicted classes in columns, for the given task.

    >>> metric = ConfusionMatrix(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor([[1, 1],
            [1, 2]])
    """

    def __new__(
        cls,
        task: Task,
        threshold: LabelThresholds = 0.5,
        num_classes: int | None = None,
        num_labels: int | None = None,
        normalize: Normalize = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[CountOptions],
    ) -> Self:
        return by_task(cls, locals())


class ClassificationReport(ReportMetric, definition=catalog.REPORT):
    """Precision, recall and F1 for each class, with their averages and accuracy. `average` chooses what `one_class`
    holds.

    >>> metric = ClassificationReport("multiclass", num_classes=3, class_names=["mammal", "fish", "bird"])
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> print(metric.compute())
                  precision     recall         f1    support
    mammal           1.0000     1.0000     1.0000          1
    fish             1.0000     0.5000     0.6667          2
    bird             0.6667     1.0000     0.8000          2
    <BLANKLINE>
    micro avg        0.8000     0.8000     0.8000          5
    macro avg        0.8889     0.8333     0.8222          5
    weighted avg     0.8667     0.8000     0.7867          5
    <BLANKLINE>
    accuracy         0.8000 (majority baseline 0.4000)
    """

    def __init__(
        self,
        task: Task,
        num_classes: int | None = None,
        num_labels: int | None = None,
        *,
        class_names: Sequence[str] | None = None,
        threshold: LabelThresholds = 0.5,
        average: Average = "macro",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        self._task, scope = report_scope(type(self).__name__, locals())
        super().__init__(scope)
