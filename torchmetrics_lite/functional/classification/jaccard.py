"""The Jaccard index, or intersection over union."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import (
    Average,
    Classes,
    CountKeywords,
    Data,
    Keywords,
    LabelThresholds,
    MultidimAverage,
    Task,
    Threshold,
)
from ..._definitions import catalog


def binary_jaccard_index(
    preds: Data,
    target: Data,
    threshold: Threshold = 0.5,
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0.0,
    *,
    multidim_average: MultidimAverage = "global",
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """TP / (TP + FP + FN): intersection over union.

    Takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. Returns a scalar.

    >>> binary_jaccard_index([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.5000)
    """
    return evaluate(
        "binary_jaccard_index",
        catalog.JACCARD_INDEX,
        "binary",
        (preds, target),
        kwargs,
        threshold=threshold,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
        multidim_average=multidim_average,
    )


def multiclass_jaccard_index(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    average: Average = "macro",
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0.0,
    *,
    classes: Classes = None,
    multidim_average: MultidimAverage = "global",
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """TP / (TP + FP + FN): intersection over union, by class or averaged.

    Takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. Returns a scalar, or
    (C,) with `average=None`.

    >>> multiclass_jaccard_index([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3)
    tensor(0.7222)
    """
    return evaluate(
        "multiclass_jaccard_index",
        catalog.JACCARD_INDEX,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        average=average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
        classes=classes,
        multidim_average=multidim_average,
    )


def multilabel_jaccard_index(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    threshold: LabelThresholds = 0.5,
    average: Average = "macro",
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0.0,
    *,
    classes: Classes = None,
    multidim_average: MultidimAverage = "global",
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """TP / (TP + FP + FN): intersection over union, by label or averaged.

    Takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. Returns a scalar, or (L,) with
    `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or "samples" (the mean over
            examples).

    >>> multilabel_jaccard_index([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(0.5000)
    """
    return evaluate(
        "multilabel_jaccard_index",
        catalog.JACCARD_INDEX,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        threshold=threshold,
        average=average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
        classes=classes,
        multidim_average=multidim_average,
    )


def jaccard_index(
    preds: Data,
    target: Data,
    task: Task,
    threshold: LabelThresholds = 0.5,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = "macro",
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0.0,
    *,
    classes: Classes = None,
    multidim_average: MultidimAverage = "global",
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """TP / (TP + FP + FN): intersection over union, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns a scalar, or (C,) or (L,) with `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or for multilabel "samples" (the
            mean over examples).

    >>> jaccard_index([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.5000)
    """
    return by_task(
        jaccard_index,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        threshold=threshold,
        num_classes=num_classes,
        num_labels=num_labels,
        average=average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
        classes=classes,
        multidim_average=multidim_average,
    )
