"""The best precision at a given recall."""

from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Data, Keywords, Pair, Task, Thresholds
from ..._definitions import catalog


def binary_precision_at_fixed_recall(
    preds: Data,
    target: Data,
    min_recall: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest precision at `min_recall` or more, and its threshold.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns the precision and its threshold: two
    scalars.

    Args:
        min_recall: The least recall that a threshold must reach, from 0 to 1.

    >>> binary_precision_at_fixed_recall([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], min_recall=0.9)
    (tensor(0.7500), tensor(0.4000, dtype=torch.float64))
    """
    return evaluate(
        "binary_precision_at_fixed_recall",
        catalog.PRECISION_AT_FIXED_RECALL,
        "binary",
        (preds, target),
        kwargs,
        min_recall=min_recall,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_precision_at_fixed_recall(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    min_recall: float | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest precision at `min_recall` or more, and its threshold, for each class.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. Returns the precision and its threshold: two
    tensors (C,).

    Args:
        min_recall: The least recall that a threshold must reach, from 0 to 1.

    >>> preds, target = [[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1]
    >>> multiclass_precision_at_fixed_recall(preds, target, num_classes=2, min_recall=0.9)
    (tensor([1., 1.]), tensor([0.4000, 0.8000], dtype=torch.float64))
    """
    return evaluate(
        "multiclass_precision_at_fixed_recall",
        catalog.PRECISION_AT_FIXED_RECALL,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        min_recall=min_recall,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_precision_at_fixed_recall(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    min_recall: float | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest precision at `min_recall` or more, and its threshold, for each label.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns the precision and its threshold:
    two tensors (L,).

    Args:
        min_recall: The least recall that a threshold must reach, from 0 to 1.

    >>> preds, target = [[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]]
    >>> multilabel_precision_at_fixed_recall(preds, target, num_labels=2, min_recall=0.9)
    (tensor([1., 1.]), tensor([0.9000, 0.4000], dtype=torch.float64))
    """
    return evaluate(
        "multilabel_precision_at_fixed_recall",
        catalog.PRECISION_AT_FIXED_RECALL,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        min_recall=min_recall,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def precision_at_fixed_recall(
    preds: Data,
    target: Data,
    task: Task,
    min_recall: float,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest precision at `min_recall` or more, and its threshold, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns the precision and its threshold: two scalars if binary, or else two tensors (C,) or (L,).

    Args:
        min_recall: The least recall that a threshold must reach, from 0 to 1.

    >>> precision_at_fixed_recall([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", min_recall=0.9)
    (tensor(0.7500), tensor(0.4000, dtype=torch.float64))
    """
    return by_task(
        precision_at_fixed_recall,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        min_recall=min_recall,
        thresholds=thresholds,
        num_classes=num_classes,
        num_labels=num_labels,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
