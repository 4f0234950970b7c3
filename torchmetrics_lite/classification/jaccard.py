"""The Jaccard index, or intersection over union."""

from torch import Tensor
from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.types import (
    Average,
    Classes,
    CountOptions,
    LabelThresholds,
    MultidimAverage,
    Options,
    RatioOptions,
    Task,
    Threshold,
)
from .._definitions import catalog
from ._bases import ByTask, CountMetric


class BinaryJaccardIndex(CountMetric[Tensor], definition=catalog.JACCARD_INDEX, task="binary"):
    """TP / (TP + FP + FN): intersection over union.

    `update` takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar.

    >>> metric = BinaryJaccardIndex()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.5000)
    """

    def __init__(
        self,
        threshold: Threshold = 0.5,
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        *,
        multidim_average: MultidimAverage = "global",
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(
            kwargs,
            threshold=threshold,
            ignore_index=ignore_index,
            validate_args=validate_args,
            zero_division=zero_division,
            multidim_average=multidim_average,
        )


class MulticlassJaccardIndex(CountMetric[Tensor], definition=catalog.JACCARD_INDEX, task="multiclass"):
    """TP / (TP + FP + FN): intersection over union, by class or averaged.

    `update` takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. It also takes
    `sample_weight`. `compute` returns a scalar, or (C,) with `average=None`.

    >>> metric = MulticlassJaccardIndex(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor(0.7222)
    """

    def __init__(
        self,
        num_classes: int | None = None,
        average: Average = "macro",
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        *,
        classes: Classes = None,
        multidim_average: MultidimAverage = "global",
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs,
            num_classes=num_classes,
            average=average,
            ignore_index=ignore_index,
            validate_args=validate_args,
            zero_division=zero_division,
            classes=classes,
            multidim_average=multidim_average,
        )


class MultilabelJaccardIndex(CountMetric[Tensor], definition=catalog.JACCARD_INDEX, task="multilabel"):
    """TP / (TP + FP + FN): intersection over union, by label or averaged.

    `update` takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar, or (L,) with `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or "samples" (the mean over
            examples).

    >>> metric = MultilabelJaccardIndex(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.5000)
    """

    def __init__(
        self,
        num_labels: int | None = None,
        threshold: LabelThresholds = 0.5,
        average: Average = "macro",
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        *,
        classes: Classes = None,
        multidim_average: MultidimAverage = "global",
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(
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


class JaccardIndex(ByTask, CountMetric[Tensor]):
    """TP / (TP + FP + FN): intersection over union, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns a scalar, or (C,) or (L,) with
    `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or for multilabel "samples" (the
            mean over examples).

    >>> metric = JaccardIndex(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.5000)
    """

    def __new__(
        cls,
        task: Task,
        threshold: LabelThresholds = 0.5,
        num_classes: int | None = None,
        num_labels: int | None = None,
        average: Average = "macro",
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        classes: Classes = None,
        multidim_average: MultidimAverage = "global",
        **kwargs: Unpack[RatioOptions],
    ) -> Self:
        return by_task(
            cls,
            kwargs,
            task=task,
            threshold=threshold,
            num_classes=num_classes,
            num_labels=num_labels,
            average=average,
            ignore_index=ignore_index,
            validate_args=validate_args,
            classes=classes,
            multidim_average=multidim_average,
        )
