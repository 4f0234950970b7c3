"""The Matthews correlation coefficient."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import CountKeywords, Data, Keywords, LabelThresholds, Task, Threshold
from ..._definitions import catalog


def binary_matthews_corrcoef(
    preds: Data,
    target: Data,
    threshold: Threshold = 0.5,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """The correlation of predictions and target, from -1 to 1. A constant prediction gives 0.

    Takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. Returns a scalar.

    >>> binary_matthews_corrcoef([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.1667)
    """
    return evaluate(
        "binary_matthews_corrcoef",
        catalog.MATTHEWS_CORRCOEF,
        "binary",
        (preds, target),
        kwargs,
        threshold=threshold,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_matthews_corrcoef(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The correlation of predictions and target, from -1 to 1. A constant prediction gives 0.

    Takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. Returns a scalar.

    >>> multiclass_matthews_corrcoef([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3)
    tensor(0.7350)
    """
    return evaluate(
        "multiclass_matthews_corrcoef",
        catalog.MATTHEWS_CORRCOEF,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_matthews_corrcoef(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    threshold: LabelThresholds = 0.5,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """The correlation of predictions and target, from -1 to 1. A constant prediction gives 0.

    Takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. Returns a scalar.

    >>> multilabel_matthews_corrcoef([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(0.3333)
    """
    return evaluate(
        "multilabel_matthews_corrcoef",
        catalog.MATTHEWS_CORRCOEF,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        threshold=threshold,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def matthews_corrcoef(
    preds: Data,
    target: Data,
    task: Task,
    threshold: LabelThresholds = 0.5,
    num_classes: int | None = None,
    num_labels: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """The correlation of predictions and target, from -1 to 1. A constant prediction gives 0. `task` picks the form.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns a scalar.

    >>> matthews_corrcoef([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.1667)
    """
    return by_task(
        matthews_corrcoef,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        threshold=threshold,
        num_classes=num_classes,
        num_labels=num_labels,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
