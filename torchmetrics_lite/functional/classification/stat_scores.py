"""Counts of true and false positives and negatives."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Average, Classes, Data, LabelThresholds, MultidimAverage, RatioKeywords, Task, Threshold
from ..._definitions import catalog


def binary_stat_scores(
    preds: Data,
    target: Data,
    threshold: Threshold = 0.5,
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[RatioKeywords],
) -> Tensor:
    """The counts [TP, FP, TN, FN, support].

    Takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. Returns a tensor (5,).

    >>> binary_stat_scores([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor([2, 1, 1, 1, 3])
    """
    return evaluate(
        "binary_stat_scores",
        catalog.STAT_SCORES,
        "binary",
        (preds, target),
        kwargs,
        threshold=threshold,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_stat_scores(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    average: Average = "macro",
    top_k: int = 1,
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    classes: Classes = None,
    **kwargs: Unpack[RatioKeywords],
) -> Tensor:
    """The counts [TP, FP, TN, FN, support], by class or averaged.

    Takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. Returns a tensor (5,),
    or (C, 5) with `average=None`.

    >>> multiclass_stat_scores([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3)
    tensor([1.3333, 0.3333, 3.0000, 0.3333, 1.6667])
    """
    return evaluate(
        "multiclass_stat_scores",
        catalog.STAT_SCORES,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        average=average,
        top_k=top_k,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        classes=classes,
    )


def multilabel_stat_scores(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    threshold: LabelThresholds = 0.5,
    average: Average = "macro",
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    classes: Classes = None,
    **kwargs: Unpack[RatioKeywords],
) -> Tensor:
    """The counts [TP, FP, TN, FN, support], by label or averaged.

    Takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. Returns a tensor (5,), or (L, 5)
    with `average=None`.

    >>> multilabel_stat_scores([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor([1.0000, 0.5000, 1.0000, 0.5000, 1.5000])
    """
    return evaluate(
        "multilabel_stat_scores",
        catalog.STAT_SCORES,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        threshold=threshold,
        average=average,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        classes=classes,
    )


def stat_scores(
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
    *,
    classes: Classes = None,
    **kwargs: Unpack[RatioKeywords],
) -> Tensor:
    """The counts [TP, FP, TN, FN, support], for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns a tensor (5,), or (C, 5) or (L, 5) with `average=None`.

    >>> stat_scores([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor([2, 1, 1, 1, 3])
    """
    return by_task(
        stat_scores,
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
        classes=classes,
    )
