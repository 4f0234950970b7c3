"""Average precision."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Average, Classes, Data, Keywords, Task, Thresholds
from ..._definitions import catalog


def binary_average_precision(
    preds: Data,
    target: Data,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of the precision at each positive.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns a scalar.

    >>> binary_average_precision([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.9167)
    """
    return evaluate(
        "binary_average_precision",
        catalog.AVERAGE_PRECISION,
        "binary",
        (preds, target),
        kwargs,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_average_precision(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    classes: Classes = None,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of the precision at each positive, by class or averaged.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. Returns a scalar, or (C,) with
    `average=None`.

    >>> multiclass_average_precision([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2)
    tensor(1.)
    """
    return evaluate(
        "multiclass_average_precision",
        catalog.AVERAGE_PRECISION,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        average=average,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
        classes=classes,
    )


def multilabel_average_precision(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    classes: Classes = None,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of the precision at each positive, by label or averaged.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns a scalar, or (L,) with
    `average=None`.

    >>> multilabel_average_precision([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(1.)
    """
    return evaluate(
        "multilabel_average_precision",
        catalog.AVERAGE_PRECISION,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        average=average,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
        classes=classes,
    )


def average_precision(
    preds: Data,
    target: Data,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = "macro",
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    classes: Classes = None,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of the precision at each positive, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns a scalar, or (C,) or (L,) with `average=None`.

    >>> average_precision([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.9167)
    """
    return by_task(
        average_precision,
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
        classes=classes,
    )
