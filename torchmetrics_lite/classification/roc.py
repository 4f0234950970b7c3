"""The ROC curve."""

from .._common.types import ClassPoints, Points
from .._definitions import catalog
from ._bases import CurveMetric
from ._signatures import BinaryScoresBase, CurveByTask, MulticlassScoresBase, MultilabelScoresBase


class BinaryROC(BinaryScoresBase[Points], CurveMetric[Points], definition=catalog.ROC):
    """False positive rates, true positive rates and their thresholds.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns false positive rates, true positive rates and thresholds: (T,), (T,) and (T,).

    >>> metric = BinaryROC(thresholds=3)
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    (tensor([0.0000, 0.5000, 1.0000]), tensor([0.0000, 0.6667, 1.0000]), tensor([1.0000, 0.5000, 0.0000]))
    """


class MulticlassROC(MulticlassScoresBase[ClassPoints], CurveMetric[ClassPoints], definition=catalog.ROC):
    """False positive rates, true positive rates and their thresholds, for each class.

    `update` takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. It also takes `sample_weight`.
    `compute` returns false positive rates, true positive rates and thresholds: three lists with a tensor for each
    class, or with `thresholds` (C, T), (C, T) and (T,).

    Args:
        average: "macro" takes the mean of the classes' curves, "micro" pools their rows, and None keeps them apart.

    >>> metric = MulticlassROC(num_classes=2, thresholds=3)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    (tensor([[0.0000, 0.0000, 1.0000],
            [0.0000, 0.5000, 1.0000]]), tensor([[0.0000, 0.5000, 1.0000],
            [0.0000, 1.0000, 1.0000]]), tensor([1.0000, 0.5000, 0.0000]))
    """


class MultilabelROC(MultilabelScoresBase[ClassPoints], CurveMetric[ClassPoints], definition=catalog.ROC):
    """False positive rates, true positive rates and their thresholds, for each label.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns false positive rates, true positive rates and thresholds: three lists with a tensor for each
    label, or with `thresholds` (L, T), (L, T) and (T,).

    >>> metric = MultilabelROC(num_labels=2, thresholds=3)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    (tensor([[0.0000, 0.5000, 1.0000],
            [0.0000, 0.0000, 1.0000]]), tensor([[0.0000, 1.0000, 1.0000],
            [0.0000, 0.5000, 1.0000]]), tensor([1.0000, 0.5000, 0.0000]))
    """


class ROC(CurveByTask):
    """False positive rates, true positive rates and their thresholds, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns false positive rates, true positive
    rates and thresholds: one curve if binary, or else one for each class or label.

    Args:
        average: "macro" takes the mean of the classes' curves, "micro" pools their rows, and None keeps them apart.

    >>> metric = ROC(task="binary", thresholds=3)
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    (tensor([0.0000, 0.5000, 1.0000]), tensor([0.0000, 0.6667, 1.0000]), tensor([1.0000, 0.5000, 0.0000]))
    """
