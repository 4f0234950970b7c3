"""Precision and recall."""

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


def binary_precision(
    preds: Data,
    target: Data,
    threshold: Threshold = 0.5,
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """TP / (TP + FP): the share of predicted positives that are right.

    Takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. Returns a scalar.

    >>> binary_precision([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.6667)
    """
    return evaluate(
        "binary_precision",
        catalog.PRECISION,
        "binary",
        (preds, target),
        kwargs,
        threshold=threshold,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
    )


def multiclass_precision(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    average: Average = "macro",
    top_k: int = 1,
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0,
    *,
    classes: Classes = None,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """TP / (TP + FP): the share of predicted positives that are right, by class or averaged.

    Takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. Returns a scalar, or
    (C,) with `average=None`.

    >>> multiclass_precision([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3)
    tensor(0.8889)
    """
    return evaluate(
        "multiclass_precision",
        catalog.PRECISION,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        average=average,
        top_k=top_k,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
        classes=classes,
    )


def multilabel_precision(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    threshold: LabelThresholds = 0.5,
    average: Average = "macro",
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0,
    *,
    classes: Classes = None,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """TP / (TP + FP): the share of predicted positives that are right, by label or averaged.

    Takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. Returns a scalar, or (L,) with
    `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or "samples" (the mean over
            examples).

    >>> multilabel_precision([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(0.7500)
    """
    return evaluate(
        "multilabel_precision",
        catalog.PRECISION,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        threshold=threshold,
        average=average,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
        classes=classes,
    )


def precision(
    preds: Data,
    target: Data,
    task: Task,
    threshold: LabelThresholds = 0.5,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = "micro",
    multidim_average: MultidimAverage = "global",
    top_k: int | None = 1,
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0,
    *,
    classes: Classes = None,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """TP / (TP + FP): the share of predicted positives that are right, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns a scalar, or (C,) or (L,) with `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or for multilabel "samples" (the
            mean over examples).

    >>> precision([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.6667)
    """
    return by_task(
        precision,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        threshold=threshold,
        num_classes=num_classes,
        num_labels=num_labels,
        average=average,
        multidim_average=multidim_average,
        top_k=top_k,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
        classes=classes,
    )


def binary_recall(
    preds: Data,
    target: Data,
    threshold: Threshold = 0.5,
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """TP / (TP + FN): the share of positives that are found.

    Takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. Returns a scalar.

    >>> binary_recall([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.6667)
    """
    return evaluate(
        "binary_recall",
        catalog.RECALL,
        "binary",
        (preds, target),
        kwargs,
        threshold=threshold,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
    )


def multiclass_recall(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    average: Average = "macro",
    top_k: int = 1,
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0,
    *,
    classes: Classes = None,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """TP / (TP + FN): the share of positives that are found, by class or averaged.

    Takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. Returns a scalar, or
    (C,) with `average=None`.

    >>> multiclass_recall([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3)
    tensor(0.8333)
    """
    return evaluate(
        "multiclass_recall",
        catalog.RECALL,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        average=average,
        top_k=top_k,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
        classes=classes,
    )


def multilabel_recall(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    threshold: LabelThresholds = 0.5,
    average: Average = "macro",
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0,
    *,
    classes: Classes = None,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """TP / (TP + FN): the share of positives that are found, by label or averaged.

    Takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. Returns a scalar, or (L,) with
    `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or "samples" (the mean over
            examples).

    >>> multilabel_recall([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(0.7500)
    """
    return evaluate(
        "multilabel_recall",
        catalog.RECALL,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        threshold=threshold,
        average=average,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
        classes=classes,
    )


def recall(
    preds: Data,
    target: Data,
    task: Task,
    threshold: LabelThresholds = 0.5,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = "micro",
    multidim_average: MultidimAverage = "global",
    top_k: int | None = 1,
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0,
    *,
    classes: Classes = None,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """TP / (TP + FN): the share of positives that are found, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns a scalar, or (C,) or (L,) with `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or for multilabel "samples" (the
            mean over examples).

    >>> recall([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.6667)
    """
    return by_task(
        recall,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        threshold=threshold,
        num_classes=num_classes,
        num_labels=num_labels,
        average=average,
        multidim_average=multidim_average,
        top_k=top_k,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
        classes=classes,
    )
