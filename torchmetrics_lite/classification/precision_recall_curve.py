"""The precision-recall curve."""

from .._engine import catalog
from .._types import ClassPoints, Points
from ._bases import CurveMetric
from ._signatures import BinaryScoresBase, CurveByTask, MulticlassScoresBase, MultilabelScoresBase


class BinaryPrecisionRecallCurve(
    BinaryScoresBase[Points], CurveMetric[Points], definition=catalog.PRECISION_RECALL_CURVE
):
    """Precisions, recalls and their thresholds.

    >>> metric = BinaryPrecisionRecallCurve(thresholds=[0.25, 0.5])
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    (tensor([0.7500, 0.6667, 1.0000]), tensor([1.0000, 0.6667, 0.0000]), tensor([0.2500, 0.5000]))
    """


class MulticlassPrecisionRecallCurve(
    MulticlassScoresBase[ClassPoints], CurveMetric[ClassPoints], definition=catalog.PRECISION_RECALL_CURVE
):
    """Precisions, recalls and their thresholds, for each class.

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

    >>> metric = MultilabelPrecisionRecallCurve(num_labels=2, thresholds=[0.25, 0.5])
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    (tensor([[0.3333, 0.5000, 1.0000],
            [1.0000, 1.0000, 1.0000]]), tensor([[1.0000, 1.0000, 0.0000],
            [1.0000, 0.5000, 0.0000]]), tensor([0.2500, 0.5000]))
    """


class PrecisionRecallCurve(CurveByTask):
    """Precisions, recalls and their thresholds, for the given task.

    >>> metric = PrecisionRecallCurve(task="binary", thresholds=[0.25, 0.5])
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    (tensor([0.7500, 0.6667, 1.0000]), tensor([1.0000, 0.6667, 0.0000]), tensor([0.2500, 0.5000]))
    """
