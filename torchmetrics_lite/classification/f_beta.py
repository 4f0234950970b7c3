"""F1 and F-beta."""

from torch import Tensor
from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.types import Average, Classes, CountOptions, LabelThresholds, MultidimAverage, Options, Task, Threshold
from .._definitions import catalog
from ._bases import ByTask, CountMetric, FixedBeta


class BinaryF1Score(FixedBeta, CountMetric[Tensor], definition=catalog.F_BETA, task="binary"):
    """The harmonic mean of precision and recall.

    `update` takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar.

    >>> metric = BinaryF1Score()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.6667)
    """

    def __init__(
        self,
        threshold: Threshold = 0.5,
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(
            kwargs,
            threshold=threshold,
            multidim_average=multidim_average,
            ignore_index=ignore_index,
            validate_args=validate_args,
            zero_division=zero_division,
        )


class MulticlassF1Score(FixedBeta, CountMetric[Tensor], definition=catalog.F_BETA, task="multiclass"):
    """The harmonic mean of precision and recall, by class or averaged.

    `update` takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. It also takes
    `sample_weight`. `compute` returns a scalar, or (C,) with `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or "harmonic_macro" (of macro
            precision and macro recall).

    >>> metric = MulticlassF1Score(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor(0.8222)
    """

    def __init__(
        self,
        num_classes: int | None = None,
        top_k: int = 1,
        average: Average = "macro",
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        *,
        classes: Classes = None,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs,
            num_classes=num_classes,
            top_k=top_k,
            average=average,
            multidim_average=multidim_average,
            ignore_index=ignore_index,
            validate_args=validate_args,
            zero_division=zero_division,
            classes=classes,
        )


class MultilabelF1Score(FixedBeta, CountMetric[Tensor], definition=catalog.F_BETA, task="multilabel"):
    """The harmonic mean of precision and recall, by label or averaged.

    `update` takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar, or (L,) with `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), "harmonic_macro" (of macro
            precision and macro recall), or "samples" (the mean over examples).

    >>> metric = MultilabelF1Score(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.6667)
    """

    def __init__(
        self,
        num_labels: int | None = None,
        threshold: LabelThresholds = 0.5,
        average: Average = "macro",
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        *,
        classes: Classes = None,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(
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


class F1Score(ByTask, CountMetric[Tensor]):
    """The harmonic mean of precision and recall, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns a scalar, or (C,) or (L,) with
    `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), "harmonic_macro" (of macro
            precision and macro recall), or for multilabel "samples" (the mean over examples).

    >>> metric = F1Score(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.6667)
    """

    def __new__(
        cls,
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
        **kwargs: Unpack[CountOptions],
    ) -> Self:
        return by_task(
            cls,
            kwargs,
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


class BinaryFBetaScore(CountMetric[Tensor], definition=catalog.F_BETA, task="binary"):
    """A harmonic mean in which recall counts `beta` times as much as precision.

    `update` takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar.

    Args:
        beta: How many times as much recall counts as precision.

    >>> metric = BinaryFBetaScore(beta=2.0)
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.6667)
    """

    def __init__(
        self,
        beta: float,
        threshold: Threshold = 0.5,
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(
            kwargs,
            beta=beta,
            threshold=threshold,
            multidim_average=multidim_average,
            ignore_index=ignore_index,
            validate_args=validate_args,
            zero_division=zero_division,
        )


class MulticlassFBetaScore(CountMetric[Tensor], definition=catalog.F_BETA, task="multiclass"):
    """A harmonic mean in which recall counts `beta` times as much as precision, by class or averaged.

    `update` takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. It also takes
    `sample_weight`. `compute` returns a scalar, or (C,) with `average=None`.

    Args:
        beta: How many times as much recall counts as precision.
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or "harmonic_macro" (of macro
            precision and macro recall).

    >>> metric = MulticlassFBetaScore(num_classes=3, beta=2.0)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor(0.8215)
    """

    def __init__(
        self,
        beta: float,
        num_classes: int | None = None,
        top_k: int = 1,
        average: Average = "macro",
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        *,
        classes: Classes = None,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs,
            beta=beta,
            num_classes=num_classes,
            top_k=top_k,
            average=average,
            multidim_average=multidim_average,
            ignore_index=ignore_index,
            validate_args=validate_args,
            zero_division=zero_division,
            classes=classes,
        )


class MultilabelFBetaScore(CountMetric[Tensor], definition=catalog.F_BETA, task="multilabel"):
    """A harmonic mean in which recall counts `beta` times as much as precision, by label or averaged.

    `update` takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar, or (L,) with `average=None`.

    Args:
        beta: How many times as much recall counts as precision.
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), "harmonic_macro" (of macro
            precision and macro recall), or "samples" (the mean over examples).

    >>> metric = MultilabelFBetaScore(num_labels=2, beta=2.0)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.6944)
    """

    def __init__(
        self,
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
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(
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


class FBetaScore(ByTask, CountMetric[Tensor]):
    """A harmonic mean in which recall counts `beta` times as much as precision, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns a scalar, or (C,) or (L,) with
    `average=None`.

    Args:
        beta: How many times as much recall counts as precision.
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), "harmonic_macro" (of macro
            precision and macro recall), or for multilabel "samples" (the mean over examples).

    >>> metric = FBetaScore(task="binary", beta=2.0)
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.6667)
    """

    def __new__(
        cls,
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
        **kwargs: Unpack[CountOptions],
    ) -> Self:
        return by_task(
            cls,
            kwargs,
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
