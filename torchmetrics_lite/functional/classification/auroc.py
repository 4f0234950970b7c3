"""The area under the ROC curve."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Average, Classes, Data, Keywords, MultiClass, Task, Thresholds
from ..._definitions import catalog


def binary_auroc(
    preds: Data,
    target: Data,
    max_fpr: float | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The area under the ROC curve: the chance that a positive outscores a negative.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns a scalar.

    Args:
        max_fpr: Gives the partial area up to this false positive rate, with McClish's correction.

    >>> binary_auroc([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.8333)
    """
    return evaluate(
        "binary_auroc",
        catalog.AUROC,
        "binary",
        (preds, target),
        kwargs,
        max_fpr=max_fpr,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_auroc(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    classes: Classes = None,
    multi_class: MultiClass = "ovr",
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The area under the ROC curve: the chance that a positive outscores a negative, by class or averaged.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. Returns a scalar, or (C,) with
    `average=None`.

    >>> multiclass_auroc([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2)
    tensor(1.)
    """
    return evaluate(
        "multiclass_auroc",
        catalog.AUROC,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        average=average,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
        classes=classes,
        multi_class=multi_class,
    )


def multilabel_auroc(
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
    """The area under the ROC curve: the chance that a positive outscores a negative, by label or averaged.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns a scalar, or (L,) with
    `average=None`.

    >>> multilabel_auroc([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(1.)
    """
    return evaluate(
        "multilabel_auroc",
        catalog.AUROC,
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


def auroc(
    preds: Data,
    target: Data,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = "macro",
    max_fpr: float | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    classes: Classes = None,
    multi_class: MultiClass = "ovr",
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The area under the ROC curve: the chance that a positive outscores a negative, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns a scalar, or (C,) or (L,) with `average=None`.

    Args:
        max_fpr: Binary only: the partial area up to this false positive rate, with McClish's correction.

    >>> auroc([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.8333)
    """
    return by_task(
        auroc,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        thresholds=thresholds,
        num_classes=num_classes,
        num_labels=num_labels,
        average=average,
        max_fpr=max_fpr,
        ignore_index=ignore_index,
        validate_args=validate_args,
        classes=classes,
        multi_class=multi_class,
    )
