"""F1 and F-beta."""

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


def binary_f1_score(
    preds: Data,
    target: Data,
    threshold: Threshold = 0.5,
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """The harmonic mean of precision and recall.

    Takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. Returns a scalar.

    >>> binary_f1_score([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.6667)
    """
    return evaluate(
        "binary_f1_score",
        catalog.F_BETA,
        "binary",
        (preds, target),
        kwargs,
        threshold=threshold,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
    )


def multiclass_f1_score(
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
    """The harmonic mean of precision and recall, by class or averaged.

    Takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. Returns a scalar, or
    (C,) with `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or "harmonic_macro" (of macro
            precision and macro recall).

    >>> multiclass_f1_score([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3)
    tensor(0.8222)
    """
    return evaluate(
        "multiclass_f1_score",
        catalog.F_BETA,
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


def multilabel_f1_score(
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
    """The harmonic mean of precision and recall, by label or averaged.

    Takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. Returns a scalar, or (L,) with
    `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), "harmonic_macro" (of macro
            precision and macro recall), or "samples" (the mean over examples).

    >>> multilabel_f1_score([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(0.6667)
    """
    return evaluate(
        "multilabel_f1_score",
        catalog.F_BETA,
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


def f1_score(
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
    """The harmonic mean of precision and recall, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns a scalar, or (C,) or (L,) with `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), "harmonic_macro" (of macro
            precision and macro recall), or for multilabel "samples" (the mean over examples).

    >>> f1_score([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.6667)
    """
    return by_task(
        f1_score,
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


def binary_fbeta_score(
    preds: Data,
    target: Data,
    beta: float,
    threshold: Threshold = 0.5,
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    zero_division: float = 0,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """A harmonic mean in which recall counts `beta` times as much as precision.

    Takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. Returns a scalar.

    Args:
        beta: How many times as much recall counts as precision.

    >>> binary_fbeta_score([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], beta=2.0)
    tensor(0.6667)
    """
    return evaluate(
        "binary_fbeta_score",
        catalog.F_BETA,
        "binary",
        (preds, target),
        kwargs,
        beta=beta,
        threshold=threshold,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
    )


def multiclass_fbeta_score(
    preds: Data,
    target: Data,
    beta: float,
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
    """A harmonic mean in which recall counts `beta` times as much as precision, by class or averaged.

    Takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. Returns a scalar, or
    (C,) with `average=None`.

    Args:
        beta: How many times as much recall counts as precision.
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or "harmonic_macro" (of macro
            precision and macro recall).

    >>> multiclass_fbeta_score([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3, beta=2.0)
    tensor(0.8215)
    """
    return evaluate(
        "multiclass_fbeta_score",
        catalog.F_BETA,
        "multiclass",
        (preds, target),
        kwargs,
        beta=beta,
        num_classes=num_classes,
        average=average,
        top_k=top_k,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
        classes=classes,
    )


def multilabel_fbeta_score(
    preds: Data,
    target: Data,
    beta: float,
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
    """A harmonic mean in which recall counts `beta` times as much as precision, by label or averaged.

    Takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. Returns a scalar, or (L,) with
    `average=None`.

    Args:
        beta: How many times as much recall counts as precision.
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), "harmonic_macro" (of macro
            precision and macro recall), or "samples" (the mean over examples).

    >>> multilabel_fbeta_score([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2, beta=2.0)
    tensor(0.6944)
    """
    return evaluate(
        "multilabel_fbeta_score",
        catalog.F_BETA,
        "multilabel",
        (preds, target),
        kwargs,
        beta=beta,
        num_labels=num_labels,
        threshold=threshold,
        average=average,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        zero_division=zero_division,
        classes=classes,
    )


def fbeta_score(
    preds: Data,
    target: Data,
    task: Task,
    beta: float = 1.0,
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
    """A harmonic mean in which recall counts `beta` times as much as precision, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns a scalar, or (C,) or (L,) with `average=None`.

    Args:
        beta: How many times as much recall counts as precision.
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), "harmonic_macro" (of macro
            precision and macro recall), or for multilabel "samples" (the mean over examples).

    >>> fbeta_score([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", beta=2.0)
    tensor(0.6667)
    """
    return by_task(
        fbeta_score,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        beta=beta,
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
