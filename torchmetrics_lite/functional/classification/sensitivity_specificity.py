"""The best sensitivity at a given specificity."""

from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Data, Keywords, Pair, Task, Thresholds
from ..._definitions import catalog


def binary_sensitivity_at_specificity(
    preds: Data,
    target: Data,
    min_specificity: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest sensitivity at `min_specificity` or more, and its threshold.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns the sensitivity and its threshold: two
    scalars.

    Args:
        min_specificity: The least specificity that a threshold must reach, from 0 to 1.

    >>> binary_sensitivity_at_specificity([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], min_specificity=0.5)
    (tensor(1.), tensor(0.4000, dtype=torch.float64))
    """
    return evaluate(
        "binary_sensitivity_at_specificity",
        catalog.SENSITIVITY_AT_SPECIFICITY,
        "binary",
        (preds, target),
        kwargs,
        min_specificity=min_specificity,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_sensitivity_at_specificity(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    min_specificity: float | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest sensitivity at `min_specificity` or more, and its threshold, for each class.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. Returns the sensitivity and its threshold:
    two tensors (C,).

    Args:
        min_specificity: The least specificity that a threshold must reach, from 0 to 1.

    >>> preds, target = [[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1]
    >>> multiclass_sensitivity_at_specificity(preds, target, num_classes=2, min_specificity=0.5)
    (tensor([1., 1.]), tensor([0.4000, 0.8000], dtype=torch.float64))
    """
    return evaluate(
        "multiclass_sensitivity_at_specificity",
        catalog.SENSITIVITY_AT_SPECIFICITY,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        min_specificity=min_specificity,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_sensitivity_at_specificity(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    min_specificity: float | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest sensitivity at `min_specificity` or more, and its threshold, for each label.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns the sensitivity and its threshold:
    two tensors (L,).

    Args:
        min_specificity: The least specificity that a threshold must reach, from 0 to 1.

    >>> preds, target = [[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]]
    >>> multilabel_sensitivity_at_specificity(preds, target, num_labels=2, min_specificity=0.5)
    (tensor([1., 1.]), tensor([0.9000, 0.4000], dtype=torch.float64))
    """
    return evaluate(
        "multilabel_sensitivity_at_specificity",
        catalog.SENSITIVITY_AT_SPECIFICITY,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        min_specificity=min_specificity,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def sensitivity_at_specificity(
    preds: Data,
    target: Data,
    task: Task,
    min_specificity: float,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest sensitivity at `min_specificity` or more, and its threshold, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns the sensitivity and its threshold: two scalars if binary, or else two tensors (C,) or (L,).

    Args:
        min_specificity: The least specificity that a threshold must reach, from 0 to 1.

    >>> sensitivity_at_specificity([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", min_specificity=0.5)
    (tensor(1.), tensor(0.4000, dtype=torch.float64))
    """
    return by_task(
        sensitivity_at_specificity,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        min_specificity=min_specificity,
        thresholds=thresholds,
        num_classes=num_classes,
        num_labels=num_labels,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
