"""The confusion matrix."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import CountKeywords, Data, Keywords, LabelThresholds, Normalize, Task, Threshold
from ..._definitions import catalog


def binary_confusion_matrix(
    preds: Data,
    target: Data,
    threshold: Threshold = 0.5,
    normalize: Normalize = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """The matrix [[TN, FP], [FN, TP]].

    Takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. Returns a matrix (2, 2).

    Args:
        normalize: Divides by the totals of the "true" classes, of the "pred" ones, or of "all". None gives counts.

    >>> binary_confusion_matrix([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor([[1, 1],
            [1, 2]])
    """
    return evaluate(
        "binary_confusion_matrix",
        catalog.CONFUSION_MATRIX,
        "binary",
        (preds, target),
        kwargs,
        threshold=threshold,
        normalize=normalize,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_confusion_matrix(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    normalize: Normalize = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """Counts with true classes in rows and predicted classes in columns.

    Takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. Returns a matrix
    (C, C).

    Args:
        normalize: Divides by the totals of the "true" classes, of the "pred" ones, or of "all". None gives counts.

    >>> multiclass_confusion_matrix([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3)
    tensor([[1, 0, 0],
            [0, 1, 1],
            [0, 0, 2]])
    """
    return evaluate(
        "multiclass_confusion_matrix",
        catalog.CONFUSION_MATRIX,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        normalize=normalize,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_confusion_matrix(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    threshold: LabelThresholds = 0.5,
    normalize: Normalize = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """The matrix [[TN, FP], [FN, TP]] of each label.

    Takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. Returns matrices (L, 2, 2).

    Args:
        normalize: Divides by the totals of the "true" classes, of the "pred" ones, or of "all". None gives counts.

    >>> multilabel_confusion_matrix([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor([[[1, 1],
             [0, 1]],
    <BLANKLINE>
            [[1, 0],
             [1, 1]]])
    """
    return evaluate(
        "multilabel_confusion_matrix",
        catalog.CONFUSION_MATRIX,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        threshold=threshold,
        normalize=normalize,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def confusion_matrix(
    preds: Data,
    target: Data,
    task: Task,
    threshold: LabelThresholds = 0.5,
    num_classes: int | None = None,
    num_labels: int | None = None,
    normalize: Normalize = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """Counts with true classes in rows and predicted classes in columns, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns (2, 2), (C, C) or (L, 2, 2).

    Args:
        normalize: Divides by the totals of the "true" classes, of the "pred" ones, or of "all". None gives counts.

    >>> confusion_matrix([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor([[1, 1],
            [1, 2]])
    """
    return by_task(
        confusion_matrix,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        threshold=threshold,
        num_classes=num_classes,
        num_labels=num_labels,
        normalize=normalize,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
