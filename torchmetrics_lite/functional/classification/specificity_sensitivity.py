"""The best specificity at a given sensitivity."""

from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Data, Keywords, Pair, Task, Thresholds
from ..._definitions import catalog


def binary_specificity_at_sensitivity(
    preds: Data,
    target: Data,
    min_sensitivity: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest specificity at `min_sensitivity` or more, and its threshold.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns the specificity and its threshold: two
    scalars.

    Args:
        min_sensitivity: The least sensitivity that a threshold must reach, from 0 to 1.

    >>> binary_specificity_at_sensitivity([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], min_sensitivity=0.9)
    (tensor(0.5000), tensor(0.4000, dtype=torch.float64))
    """
    return evaluate(
        "binary_specificity_at_sensitivity",
        catalog.SPECIFICITY_AT_SENSITIVITY,
        "binary",
        (preds, target),
        kwargs,
        min_sensitivity=min_sensitivity,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_specificity_at_sensitivity(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    min_sensitivity: float | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest specificity at `min_sensitivity` or more, and its threshold, for each class.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. Returns the specificity and its threshold:
    two tensors (C,).

    Args:
        min_sensitivity: The least sensitivity that a threshold must reach, from 0 to 1.

    >>> preds, target = [[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1]
    >>> multiclass_specificity_at_sensitivity(preds, target, num_classes=2, min_sensitivity=0.9)
    (tensor([1., 1.]), tensor([0.4000, 0.8000], dtype=torch.float64))
    """
    return evaluate(
        "multiclass_specificity_at_sensitivity",
        catalog.SPECIFICITY_AT_SENSITIVITY,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        min_sensitivity=min_sensitivity,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_specificity_at_sensitivity(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    min_sensitivity: float | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest specificity at `min_sensitivity` or more, and its threshold, for each label.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns the specificity and its threshold:
    two tensors (L,).

    Args:
        min_sensitivity: The least sensitivity that a threshold must reach, from 0 to 1.

    >>> preds, target = [[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]]
    >>> multilabel_specificity_at_sensitivity(preds, target, num_labels=2, min_sensitivity=0.9)
    (tensor([1., 1.]), tensor([0.9000, 0.4000], dtype=torch.float64))
    """
    return evaluate(
        "multilabel_specificity_at_sensitivity",
        catalog.SPECIFICITY_AT_SENSITIVITY,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        min_sensitivity=min_sensitivity,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def specificity_at_sensitivity(
    preds: Data,
    target: Data,
    task: Task,
    min_sensitivity: float,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest specificity at `min_sensitivity` or more, and its threshold, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns the specificity and its threshold: two scalars if binary, or else two tensors (C,) or (L,).

    Args:
        min_sensitivity: The least sensitivity that a threshold must reach, from 0 to 1.

    >>> specificity_at_sensitivity([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", min_sensitivity=0.9)
    (tensor(0.5000), tensor(0.4000, dtype=torch.float64))
    """
    return by_task(
        specificity_at_sensitivity,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        min_sensitivity=min_sensitivity,
        thresholds=thresholds,
        num_classes=num_classes,
        num_labels=num_labels,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
