"""The precision-recall curve."""

from .._common.types import ClassPoints, Points
from .._definitions import catalog
from ._bases import CurveMetric
from ._signatures import BinaryScoresBase, CurveByTask, MulticlassScoresBase, MultilabelScoresBase


class BinaryPrecisionRecallCurve(
    BinaryScoresBase[Points], CurveMetric[Points], definition=catalog.PRECISION_RECALL_CURVE
):
    """Precisions, recalls and their thresholds.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns precisions, recalls and thresholds: (T + 1,), (T + 1,) and (T,).

    >>> metric = BinaryPrecisionRecallCurve(thresholds=[0.25, 0.5])
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    (tensor([0.7500, 0.6667, 1.0000]), tensor([1.0000, 0.6667, 0.0000]), tensor([0.2500, 0.5000]))
    """


class MulticlassPrecisionRecallCurve(
    MulticlassScoresBase[ClassPoints], CurveMetric[ClassPoints], definition=catalog.PRECISION_RECALL_CURVE
):
    """Precisions, recalls and their thresholds, for each class.

    `update` takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. It also takes `sample_weight`.
    `compute` returns precisions, recalls and thresholds: three lists with a tensor for each class, or with `thresholds`
    (C, T + 1), (C, T + 1) and (T,).

    Args:
        average: "macro" takes the mean of the classes' curves, "micro" pools their rows, and None keeps them apart.

    >>> metric = MulticlassPrecisionRecallCurve(num_classes=2, thresholds=[0.25, 0.5])
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    (tensor([[1.0000, 1.0000, 1.0000],
            [0.3333, 0.5000, 1.0000]]), tensor([[1.0000, 0.5000, 0.0000],
            [1.0000, 1.0000, 0.0000]]), tensor([0.2500, 0.5000]))
    """


class MultilabelPrecisionRecallCurve(
    MultilabelScoresBase[ClassPoints], CurveMetric[ClassPoints], definition=catalog.PRECISION_RECALL_CURVE
):
    """Precisions, recalls and their thresholds, for each label.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns precisions, recalls and thresholds: three lists with a tensor for each label, or with `thresholds`
    (L, T + 1), (L, T + 1) and (T,).

    >>> metric = MultilabelPrecisionRecallCurve(num_labels=2, thresholds=[0.25, 0.5])
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    (tensor([[0.3333, 0.5000, 1.0000],
            [1.0000, 1.0000, 1.0000]]), tensor([[1.0000, 1.0000, 0.0000],
            [1.0000, 0.5000, 0.0000]]), tensor([0.2500, 0.5000]))
    """


class PrecisionRecallCurve(CurveByTask):
    """Precisions, recalls and their thresholds, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns precisions, recalls and thresholds: one
    curve if binary, or else one for each class or label.

    Args:
        average: "macro" takes the mean of the classes' curves, "micro" pools their rows, and None keeps them apart.

    >>> metric = PrecisionRecallCurve(task="binary", thresholds=[0.25, 0.5])
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    (tensor([0.7500, 0.6667, 1.0000]), tensor([1.0000, 0.6667, 0.0000]), tensor([0.2500, 0.5000]))
    """
