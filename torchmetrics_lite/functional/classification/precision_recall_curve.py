"""The precision-recall curve."""

from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Average, ClassPoints, Data, Keywords, Points, Task, Thresholds
from ..._definitions import catalog


def binary_precision_recall_curve(
    preds: Data,
    target: Data,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Points:
    """Precisions, recalls and their thresholds.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns precisions, recalls and thresholds:
    (T + 1,), (T + 1,) and (T,).

    >>> binary_precision_recall_curve([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], thresholds=[0.25, 0.5])
    (tensor([0.7500, 0.6667, 1.0000]), tensor([1.0000, 0.6667, 0.0000]), tensor([0.2500, 0.5000]))
    """
    return evaluate(
        "binary_precision_recall_curve",
        catalog.PRECISION_RECALL_CURVE,
        "binary",
        (preds, target),
        kwargs,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_precision_recall_curve(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    thresholds: Thresholds = None,
    average: Average = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> ClassPoints:
    """Precisions, recalls and their thresholds, for each class.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. Returns precisions, recalls and thresholds:
    three lists with a tensor for each class, or with `thresholds` (C, T + 1), (C, T + 1) and (T,).

    Args:
        average: "macro" takes the mean of the classes' curves, "micro" pools their rows, and None keeps them apart.

    >>> preds, target = [[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1]
    >>> multiclass_precision_recall_curve(preds, target, num_classes=2, thresholds=[0.25, 0.5])
    (tensor([[1.0000, 1.0000, 1.0000],
            [0.3333, 0.5000, 1.0000]]), tensor([[1.0000, 0.5000, 0.0000],
            [1.0000, 1.0000, 0.0000]]), tensor([0.2500, 0.5000]))
    """
    return evaluate(
        "multiclass_precision_recall_curve",
        catalog.PRECISION_RECALL_CURVE,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        thresholds=thresholds,
        average=average,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_precision_recall_curve(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> ClassPoints:
    """Precisions, recalls and their thresholds, for each label.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns precisions, recalls and
    thresholds: three lists with a tensor for each label, or with `thresholds` (L, T + 1), (L, T + 1) and (T,).

    >>> preds, target = [[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]]
    >>> multilabel_precision_recall_curve(preds, target, num_labels=2, thresholds=[0.25, 0.5])
    (tensor([[0.3333, 0.5000, 1.0000],
            [1.0000, 1.0000, 1.0000]]), tensor([[1.0000, 1.0000, 0.0000],
            [1.0000, 0.5000, 0.0000]]), tensor([0.2500, 0.5000]))
    """
    return evaluate(
        "multilabel_precision_recall_curve",
        catalog.PRECISION_RECALL_CURVE,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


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

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns precisions, recalls and thresholds: one curve if binary, or else one for each class or label.

    Args:
        average: "macro" takes the mean of the classes' curves, "micro" pools their rows, and None keeps them apart.

    >>> precision_recall_curve([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", thresholds=[0.25, 0.5])
    (tensor([0.7500, 0.6667, 1.0000]), tensor([1.0000, 0.6667, 0.0000]), tensor([0.2500, 0.5000]))
    """
    return by_task(
        precision_recall_curve,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        thresholds=thresholds,
        num_classes=num_classes,
        num_labels=num_labels,
        average=average,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
