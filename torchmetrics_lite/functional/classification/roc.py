"""The ROC curve."""

from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Average, ClassPoints, Data, Keywords, Points, Task, Thresholds
from ..._definitions import catalog


def binary_roc(
    preds: Data,
    target: Data,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Points:
    """False positive rates, true positive rates and their thresholds.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns false positive rates, true positive
    rates and thresholds: (T,), (T,) and (T,).

    >>> binary_roc([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], thresholds=3)
    (tensor([0.0000, 0.5000, 1.0000]), tensor([0.0000, 0.6667, 1.0000]), tensor([1.0000, 0.5000, 0.0000]))
    """
    return evaluate(
        "binary_roc",
        catalog.ROC,
        "binary",
        (preds, target),
        kwargs,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_roc(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    thresholds: Thresholds = None,
    average: Average = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> ClassPoints:
    """False positive rates, true positive rates and their thresholds, for each class.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. Returns false positive rates, true positive
    rates and thresholds: three lists with a tensor for each class, or with `thresholds` (C, T), (C, T) and (T,).

    Args:
        average: "macro" takes the mean of the classes' curves, "micro" pools their rows, and None keeps them apart.

    >>> multiclass_roc([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2, thresholds=3)
    (tensor([[0.0000, 0.0000, 1.0000],
            [0.0000, 0.5000, 1.0000]]), tensor([[0.0000, 0.5000, 1.0000],
            [0.0000, 1.0000, 1.0000]]), tensor([1.0000, 0.5000, 0.0000]))
    """
    return evaluate(
        "multiclass_roc",
        catalog.ROC,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        thresholds=thresholds,
        average=average,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_roc(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> ClassPoints:
    """False positive rates, true positive rates and their thresholds, for each label.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns false positive rates, true
    positive rates and thresholds: three lists with a tensor for each label, or with `thresholds` (L, T), (L, T) and
    (T,).

    >>> multilabel_roc([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2, thresholds=3)
    (tensor([[0.0000, 0.5000, 1.0000],
            [0.0000, 0.0000, 1.0000]]), tensor([[0.0000, 1.0000, 1.0000],
            [0.0000, 0.5000, 1.0000]]), tensor([1.0000, 0.5000, 0.0000]))
    """
    return evaluate(
        "multilabel_roc",
        catalog.ROC,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def roc(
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
    """False positive rates, true positive rates and their thresholds, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns false positive rates, true positive rates and thresholds: one curve if binary, or else one for
    each class or label.

    Args:
        average: "macro" takes the mean of the classes' curves, "micro" pools their rows, and None keeps them apart.

    >>> roc([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", thresholds=3)
    (tensor([0.0000, 0.5000, 1.0000]), tensor([0.0000, 0.6667, 1.0000]), tensor([1.0000, 0.5000, 0.0000]))
    """
    return by_task(
        roc,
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
