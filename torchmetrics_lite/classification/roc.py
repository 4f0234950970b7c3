"""The ROC curve."""

from .._engine import catalog
from .._types import ClassPoints, Points
from ._bases import CurveMetric
from ._signatures import BinaryScoresBase, CurveByTask, MulticlassScoresBase, MultilabelScoresBase


class BinaryROC(BinaryScoresBase[Points], CurveMetric[Points], definition=catalog.ROC):
    """False positive rates, true positive rates and their thresholds.

    >>> metric = BinaryROC(thresholds=3)
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    (tensor([0.0000, 0.5000, 1.0000]), tensor([0.0000, 0.6667, 1.0000]), tensor([1.0000, 0.5000, 0.0000]))
    """


class MulticlassROC(MulticlassScoresBase[ClassPoints], CurveMetric[ClassPoints], definition=catalog.ROC):
    """False positive rates, true positive rates and their thresholds, for each class.

    >>> metric = MulticlassROC(num_classes=2, thresholds=3)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    (tensor([[0.0000, 0.0000, 1.0000],
            [0.0000, 0.5000, 1.0000]]), tensor([[0.0000, 0.5000, 1.0000],
            [0.0000, 1.0000, 1.0000]]), tensor([1.0000, 0.5000, 0.0000]))
    """


class MultilabelROC(MultilabelScoresBase[ClassPoints], CurveMetric[ClassPoints], definition=catalog.ROC):
    """False positive rates, true positive rates and their thresholds, for each label.

    >>> metric = MultilabelROC(num_labels=2, thresholds=3)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    (tensor([[0.0000, 0.5000, 1.0000],
            [0.0000, 0.0000, 1.0000]]), tensor([[0.0000, 1.0000, 1.0000],
            [0.0000, 0.5000, 1.0000]]), tensor([1.0000, 0.5000, 0.0000]))
    """


class ROC(CurveByTask):
    """False positive rates, true positive rates and their thresholds, for the given task.

    >>> metric = ROC(task="binary", thresholds=3)
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    (tensor([0.0000, 0.5000, 1.0000]), tensor([0.0000, 0.6667, 1.0000]), tensor([1.0000, 0.5000, 0.0000]))
    """
