"""The best recall at a given precision."""

from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Data, Keywords, Pair, Task, Thresholds
from ..._definitions import catalog


def binary_recall_at_fixed_precision(
    preds: Data,
    target: Data,
    min_precision: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest recall at `min_precision` or more, and its threshold.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns the recall and its threshold: two
    scalars.

    Args:
        min_precision: The least precision that a threshold must reach, from 0 to 1.

    >>> binary_recall_at_fixed_precision([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], min_precision=0.6)
    (tensor(1.), tensor(0.4000, dtype=torch.float64))
    """
    return evaluate(
        "binary_recall_at_fixed_precision",
        catalog.RECALL_AT_FIXED_PRECISION,
        "binary",
        (preds, target),
        kwargs,
        min_precision=min_precision,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_recall_at_fixed_precision(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    min_precision: float | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest recall at `min_precision` or more, and its threshold, for each class.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. Returns the recall and its threshold: two
    tensors (C,).

    Args:
        min_precision: The least precision that a threshold must reach, from 0 to 1.

    >>> preds, target = [[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1]
    >>> multiclass_recall_at_fixed_precision(preds, target, num_classes=2, min_precision=0.6)
    (tensor([1., 1.]), tensor([0.4000, 0.8000], dtype=torch.float64))
    """
    return evaluate(
        "multiclass_recall_at_fixed_precision",
        catalog.RECALL_AT_FIXED_PRECISION,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        min_precision=min_precision,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_recall_at_fixed_precision(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    min_precision: float | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest recall at `min_precision` or more, and its threshold, for each label.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns the recall and its threshold: two
    tensors (L,).

    Args:
        min_precision: The least precision that a threshold must reach, from 0 to 1.

    >>> preds, target = [[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]]
    >>> multilabel_recall_at_fixed_precision(preds, target, num_labels=2, min_precision=0.6)
    (tensor([1., 1.]), tensor([0.9000, 0.4000], dtype=torch.float64))
    """
    return evaluate(
        "multilabel_recall_at_fixed_precision",
        catalog.RECALL_AT_FIXED_PRECISION,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        min_precision=min_precision,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def recall_at_fixed_precision(
    preds: Data,
    target: Data,
    task: Task,
    min_precision: float,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest recall at `min_precision` or more, and its threshold, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns the recall and its threshold: two scalars if binary, or else two tensors (C,) or (L,).

    Args:
        min_precision: The least precision that a threshold must reach, from 0 to 1.

    >>> recall_at_fixed_precision([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", min_precision=0.6)
    (tensor(1.), tensor(0.4000, dtype=torch.float64))
    """
    return by_task(
        recall_at_fixed_precision,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        min_precision=min_precision,
        thresholds=thresholds,
        num_classes=num_classes,
        num_labels=num_labels,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
