"""The precision-recall curve."""

from typing_extensions import Unpack

from ..._engine import catalog
from ..._engine.dispatch import by_task, evaluate
from ..._types import Average, ClassPoints, Data, Keywords, Points, Task, Thresholds


def binary_precision_recall_curve(
    preds: Data,
    target: Data,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Points:
    """Precisions, recalls and their thresholds.

    >>> binary_precision_recall_curve([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], thresholds=[0.25, 0.5])
    (tensor([0.7500, 0.6667, 1.0000]), tensor([1.0000, 0.6667, 0.0000]), tensor([0.2500, 0.5000]))
    """
    return evaluate("binary_precision_recall_curve", catalog.PRECISION_RECALL_CURVE, "binary", locals())


def multiclass_precision_recall_curve(
    preds: Data,
    target: Data,
    num_classes: int,
    thresholds: Thresholds = None,
    average: Average = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> ClassPoints:
    """Precisions, recalls and their thresholds, for each class.

    >>> preds, target = [[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1]
    >>> multiclass_precision_recall_curve(preds, target, num_classes=2, thresholds=[0.25, 0.5])
    (tensor([[1.0000, 1.0000, 1.0000],
            [0.3333, 0.5000, 1.0000]]), tensor([[1.0000, 0.5000, 0.0000],
            [1.0000, 1.0000, 0.0000]]), tensor([0.2500, 0.5000]))
    """
    return evaluate("multiclass_precision_recall_curve", catalog.PRECISION_RECALL_CURVE, "multiclass", locals())


def multilabel_precision_recall_curve(
    preds: Data,
    target: Data,
    num_labels: int,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> ClassPoints:
    """Precisions, recalls and their thresholds, for each label.

    >>> preds, target = [[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]]
    >>> multilabel_precision_recall_curve(preds, target, num_labels=2, thresholds=[0.25, 0.5])
    (tensor([[0.3333, 0.5000, 1.0000],
            [1.0000, 1.0000, 1.0000]]), tensor([[1.0000, 1.0000, 0.0000],
            [1.0000, 0.5000, 0.0000]]), tensor([0.2500, 0.5000]))
    """
    return evaluate("multilabel_precision_recall_curve", catalog.PRECISION_RECALL_CURVE, "multilabel", locals())


def precision_recall_curve(
    preds: Data,
    target: Data,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> ClassPoints:
    """Precisions, recalls and their thresholds, for the given task.

    >>> precision_recall_curve([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", thresholds=[0.25, 0.5])
    (tensor([0.7500, 0.6667, 1.0000]), tensor([1.0000, 0.6667, 0.0000]), tensor([0.2500, 0.5000]))
    """
    return by_task(precision_recall_curve, locals())
