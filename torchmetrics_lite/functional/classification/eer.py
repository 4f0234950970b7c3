"""The equal error rate."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Average, Data, Keywords, Task, Thresholds
from ..._definitions import catalog


def binary_eer(
    preds: Data,
    target: Data,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The error rate where the false positive and false negative rates are closest.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns a scalar.

    >>> binary_eer([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.4167)
    """
    return evaluate(
        "binary_eer",
        catalog.EER,
        "binary",
        (preds, target),
        kwargs,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_eer(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    thresholds: Thresholds = None,
    average: Average = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The error rate where the false positive and false negative rates are closest, for each class.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. Returns a scalar, or (C,) with
    `average=None`.

    Args:
        average: "macro" takes the mean of the classes' curves, "micro" pools their rows, and None keeps them apart.

    >>> multiclass_eer([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2)
    tensor([0., 0.])
    """
    return evaluate(
        "multiclass_eer",
        catalog.EER,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        thresholds=thresholds,
        average=average,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_eer(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The error rate where the false positive and false negative rates are closest, for each label.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns (L,).

    >>> multilabel_eer([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor([0., 0.])
    """
    return evaluate(
        "multilabel_eer",
        catalog.EER,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def eer(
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
) -> Tensor:
    """The error rate where the false positive and false negative rates are closest, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns a scalar, or (C,) or (L,) with `average=None`.

    Args:
        average: "macro" takes the mean of the classes' curves, "micro" pools their rows, and None keeps them apart.

    >>> eer([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.4167)
    """
    return by_task(
        eer,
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
