"""The area under the ROC curve on a logarithmic axis."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Average, Data, Keywords, Task, Thresholds
from ..._definitions import catalog


def binary_logauc(
    preds: Data,
    target: Data,
    fpr_range: tuple[float, float] = (0.001, 0.1),
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean true positive rate over `fpr_range`, on a logarithmic axis.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns a scalar.

    Args:
        fpr_range: The lowest and the highest false positive rate of the area.

    >>> binary_logauc([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.6667)
    """
    return evaluate(
        "binary_logauc",
        catalog.LOG_AUC,
        "binary",
        (preds, target),
        kwargs,
        fpr_range=fpr_range,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_logauc(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    fpr_range: tuple[float, float] = (0.001, 0.1),
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean true positive rate over `fpr_range`, on a logarithmic axis, by class or averaged.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. Returns a scalar, or (C,) with
    `average=None`.

    Args:
        fpr_range: The lowest and the highest false positive rate of the area.
        average: "macro" is the mean, "weighted" weights it by support, and None gives one value for each.

    >>> multiclass_logauc([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2)
    tensor(1.)
    """
    return evaluate(
        "multiclass_logauc",
        catalog.LOG_AUC,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        fpr_range=fpr_range,
        average=average,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_logauc(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    fpr_range: tuple[float, float] = (0.001, 0.1),
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean true positive rate over `fpr_range`, on a logarithmic axis, by label or averaged.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns a scalar, or (L,) with
    `average=None`.

    Args:
        fpr_range: The lowest and the highest false positive rate of the area.
        average: "macro" is the mean, "weighted" weights it by support, and None gives one value for each.

    >>> multilabel_logauc([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(1.)
    """
    return evaluate(
        "multilabel_logauc",
        catalog.LOG_AUC,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        fpr_range=fpr_range,
        average=average,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def logauc(
    preds: Data,
    target: Data,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    fpr_range: tuple[float, float] = (0.001, 0.1),
    average: Average = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean true positive rate over `fpr_range`, on a logarithmic axis, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns a scalar, or (C,) or (L,) with `average=None`.

    Args:
        fpr_range: The lowest and the highest false positive rate of the area.
        average: "macro" is the mean, "weighted" weights it by support, and None gives one value for each.

    >>> logauc([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.6667)
    """
    return by_task(
        logauc,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        thresholds=thresholds,
        num_classes=num_classes,
        num_labels=num_labels,
        fpr_range=fpr_range,
        average=average,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
