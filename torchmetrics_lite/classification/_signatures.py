"""Constructors that several classes have in common. A class may add one of `_bases` for its further methods."""

from torch import Tensor
from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.types import (
    Average,
    Classes,
    ClassPoints,
    CountOptions,
    CurveOptions,
    LabelThresholds,
    MultidimAverage,
    Normalization,
    Options,
    RatioOptions,
    Task,
    Threshold,
    Thresholds,
)
from ..metric import Result
from ._bases import ByTask, CountMetric, CurveMetric
from ._metric import ClassificationMetric


class BinaryCountsBase(CountMetric[Tensor], task="binary"):
    def __init__(
        self,
        threshold: Threshold = 0.5,
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        """Makes an empty metric.

        Args:
            threshold: A score above this probability is positive. A multilabel metric also takes one for each label.
            multidim_average: "global" pools all axes. "samplewise" scores each sample over its further axes, such as an
                image over its pixels, and so the result gains a first axis of N. For a ratio, "mean" averages each
                class over the samples in which it is not 0 / 0.
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            **kwargs: `from_logits`, `nan_strategy`, `raw_threshold`, `zero_division` and more, which `help` on the
                class explains.
        """
        super().__init__(
            kwargs,
            threshold=threshold,
            multidim_average=multidim_average,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )


class MulticlassCountsBase(CountMetric[Tensor], task="multiclass"):
    def __init__(
        self,
        num_classes: int | None = None,
        top_k: int = 1,
        average: Average = "macro",
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        classes: Classes = None,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        """Makes an empty metric.

        Args:
            num_classes: C, the number of classes of a multiclass task. `class_names` also give it.
            top_k: A multiclass row is right if its target is among its k highest scores.
            average: "macro" is the mean over classes or labels, "weighted" weights it by their support, "micro" pools
                their rows, and None gives one value for each.
            multidim_average: "global" pools all axes. "samplewise" scores each sample over its further axes, such as an
                image over its pixels, and so the result gains a first axis of N. For a ratio, "mean" averages each
                class over the samples in which it is not 0 / 0.
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            classes: The indices or names of the classes to score, as scikit-learn's `labels`. Every row still counts,
                so this is the way to leave out a background. With `average=None`, only they get a value.
            **kwargs: `from_logits`, `nan_strategy`, `zero_division` and more, which `help` on the class explains.
        """
        super().__init__(
            kwargs,
            num_classes=num_classes,
            top_k=top_k,
            average=average,
            multidim_average=multidim_average,
            ignore_index=ignore_index,
            validate_args=validate_args,
            classes=classes,
        )


class MultilabelCountsBase(CountMetric[Tensor], task="multilabel"):
    def __init__(
        self,
        num_labels: int | None = None,
        threshold: LabelThresholds = 0.5,
        average: Average = "macro",
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        classes: Classes = None,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        """Makes an empty metric.

        Args:
            num_labels: L, the number of labels of a multilabel task. `class_names` also give it.
            threshold: A score above this probability is positive. A multilabel metric also takes one for each label.
            average: "macro" is the mean over classes or labels, "weighted" weights it by their support, "micro" pools
                their rows, and None gives one value for each.
            multidim_average: "global" pools all axes. "samplewise" scores each sample over its further axes, such as an
                image over its pixels, and so the result gains a first axis of N. For a ratio, "mean" averages each
                class over the samples in which it is not 0 / 0.
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            classes: The indices or names of the classes to score, as scikit-learn's `labels`. Every row still counts,
                so this is the way to leave out a background. With `average=None`, only they get a value.
            **kwargs: `from_logits`, `nan_strategy`, `raw_threshold`, `zero_division` and more, which `help` on the
                class explains.
        """
        super().__init__(
            kwargs,
            num_labels=num_labels,
            threshold=threshold,
            average=average,
            multidim_average=multidim_average,
            ignore_index=ignore_index,
            validate_args=validate_args,
            classes=classes,
        )


class CountsByTask(ByTask, CountMetric[Tensor]):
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
        *,
        classes: Classes = None,
        **kwargs: Unpack[RatioOptions],
    ) -> Self:
        """Makes an empty metric.

        Args:
            task: "binary", "multiclass" (one class for each row) or "multilabel" (any number of labels for each row).
            threshold: A score above this probability is positive. A multilabel metric also takes one for each label.
            num_classes: C, the number of classes of a multiclass task. `class_names` also give it.
            num_labels: L, the number of labels of a multilabel task. `class_names` also give it.
            average: "macro" is the mean over classes or labels, "weighted" weights it by their support, "micro" pools
                their rows, and None gives one value for each.
            multidim_average: "global" pools all axes. "samplewise" scores each sample over its further axes, such as an
                image over its pixels, and so the result gains a first axis of N. For a ratio, "mean" averages each
                class over the samples in which it is not 0 / 0.
            top_k: A multiclass row is right if its target is among its k highest scores.
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            classes: The indices or names of the classes to score, as scikit-learn's `labels`. Every row still counts,
                so this is the way to leave out a background. With `average=None`, only they get a value.
            **kwargs: `from_logits`, `nan_strategy`, `raw_threshold`, `zero_division` and more, which `help` on the
                class explains.
        """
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
            classes=classes,
        )


class BinaryScoresBase(ClassificationMetric[Result], task="binary"):
    def __init__(
        self,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        normalization: Normalization = "sigmoid",
        **kwargs: Unpack[Options],
    ) -> None:
        """Makes an empty metric.

        Args:
            thresholds: None keeps every score, and is exact. A number of even steps, a list of probabilities, or "auto"
                (nearly exact) keeps a histogram of fixed size.
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            normalization: "sigmoid" (the default) reads binary logits as probabilities. None keeps the scores raw, so
                that thresholds are in their units.
            **kwargs: `from_logits`, `nan_strategy` and more, which `help` on the class explains.
        """
        super().__init__(
            kwargs,
            thresholds=thresholds,
            ignore_index=ignore_index,
            validate_args=validate_args,
            normalization=normalization,
        )


class MulticlassScoresBase(ClassificationMetric[Result], task="multiclass"):
    def __init__(
        self,
        num_classes: int | None = None,
        thresholds: Thresholds = None,
        average: Average = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        """Makes an empty metric.

        Args:
            num_classes: C, the number of classes of a multiclass task. `class_names` also give it.
            thresholds: None keeps every score, and is exact. A number of even steps, a list of probabilities, or "auto"
                (nearly exact) keeps a histogram of fixed size.
            average: "macro" takes the mean of the classes' curves, "micro" pools their rows, and None keeps them apart.
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            **kwargs: `from_logits`, `nan_strategy` and more, which `help` on the class explains.
        """
        super().__init__(
            kwargs,
            num_classes=num_classes,
            thresholds=thresholds,
            average=average,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )


class MultilabelScoresBase(ClassificationMetric[Result], task="multilabel"):
    def __init__(
        self,
        num_labels: int | None = None,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        """Makes an empty metric.

        Args:
            num_labels: L, the number of labels of a multilabel task. `class_names` also give it.
            thresholds: None keeps every score, and is exact. A number of even steps, a list of probabilities, or "auto"
                (nearly exact) keeps a histogram of fixed size.
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            **kwargs: `from_logits`, `nan_strategy` and more, which `help` on the class explains.
        """
        super().__init__(
            kwargs, num_labels=num_labels, thresholds=thresholds, ignore_index=ignore_index, validate_args=validate_args
        )


class CurveByTask(ByTask, CurveMetric[ClassPoints]):
    def __new__(
        cls,
        task: Task,
        thresholds: Thresholds = None,
        num_classes: int | None = None,
        num_labels: int | None = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[CurveOptions],
    ) -> Self:
        """Makes an empty metric.

        Args:
            task: "binary", "multiclass" (one class for each row) or "multilabel" (any number of labels for each row).
            thresholds: None keeps every score, and is exact. A number of even steps, a list of probabilities, or "auto"
                (nearly exact) keeps a histogram of fixed size.
            num_classes: C, the number of classes of a multiclass task. `class_names` also give it.
            num_labels: L, the number of labels of a multilabel task. `class_names` also give it.
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            **kwargs: `from_logits`, `nan_strategy` and more, which `help` on the class explains.
        """
        return by_task(
            cls,
            kwargs,
            task=task,
            thresholds=thresholds,
            num_classes=num_classes,
            num_labels=num_labels,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )


class MulticlassAreaBase(ClassificationMetric[Tensor], task="multiclass"):
    def __init__(
        self,
        num_classes: int | None = None,
        average: Average = "macro",
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        classes: Classes = None,
        **kwargs: Unpack[Options],
    ) -> None:
        """Makes an empty metric.

        Args:
            num_classes: C, the number of classes of a multiclass task. `class_names` also give it.
            average: "macro" is the mean over classes or labels, "weighted" weights it by their support, "micro" pools
                their rows, and None gives one value for each.
            thresholds: None keeps every score, and is exact. A number of even steps, a list of probabilities, or "auto"
                (nearly exact) keeps a histogram of fixed size.
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            classes: The indices or names of the classes to score, as scikit-learn's `labels`. Every row still counts,
                so this is the way to leave out a background. With `average=None`, only they get a value.
            **kwargs: `from_logits`, `nan_strategy` and more, which `help` on the class explains.
        """
        super().__init__(
            kwargs,
            num_classes=num_classes,
            average=average,
            thresholds=thresholds,
            ignore_index=ignore_index,
            validate_args=validate_args,
            classes=classes,
        )


class MultilabelAreaBase(ClassificationMetric[Tensor], task="multilabel"):
    def __init__(
        self,
        num_labels: int | None = None,
        average: Average = "macro",
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        classes: Classes = None,
        **kwargs: Unpack[Options],
    ) -> None:
        """Makes an empty metric.

        Args:
            num_labels: L, the number of labels of a multilabel task. `class_names` also give it.
            average: "macro" is the mean over classes or labels, "weighted" weights it by their support, "micro" pools
                their rows, and None gives one value for each.
            thresholds: None keeps every score, and is exact. A number of even steps, a list of probabilities, or "auto"
                (nearly exact) keeps a histogram of fixed size.
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            classes: The indices or names of the classes to score, as scikit-learn's `labels`. Every row still counts,
                so this is the way to leave out a background. With `average=None`, only they get a value.
            **kwargs: `from_logits`, `nan_strategy` and more, which `help` on the class explains.
        """
        super().__init__(
            kwargs,
            num_labels=num_labels,
            average=average,
            thresholds=thresholds,
            ignore_index=ignore_index,
            validate_args=validate_args,
            classes=classes,
        )


class BinaryCutBase(ClassificationMetric[Result], task="binary"):
    def __init__(
        self,
        threshold: Threshold = 0.5,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        """Makes an empty metric.

        Args:
            threshold: A score above this probability is positive. A multilabel metric also takes one for each label.
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            **kwargs: `from_logits`, `nan_strategy`, `raw_threshold` and more, which `help` on the class explains.
        """
        super().__init__(kwargs, threshold=threshold, ignore_index=ignore_index, validate_args=validate_args)


class BinaryLossBase(ClassificationMetric[Tensor], task="binary"):
    def __init__(self, ignore_index: int | None = None, validate_args: bool = True, **kwargs: Unpack[Options]) -> None:
        """Makes an empty metric.

        Args:
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            **kwargs: `from_logits`, `nan_strategy` and more, which `help` on the class explains.
        """
        super().__init__(kwargs, ignore_index=ignore_index, validate_args=validate_args)


class MulticlassBase(ClassificationMetric[Result], task="multiclass"):
    def __init__(
        self,
        num_classes: int | None = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        """Makes an empty metric.

        Args:
            num_classes: C, the number of classes of a multiclass task. `class_names` also give it.
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            **kwargs: `from_logits`, `nan_strategy` and more, which `help` on the class explains.
        """
        super().__init__(kwargs, num_classes=num_classes, ignore_index=ignore_index, validate_args=validate_args)


class MultilabelRankingBase(ClassificationMetric[Tensor], task="multilabel"):
    def __init__(
        self,
        num_labels: int | None = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        """Makes an empty metric.

        Args:
            num_labels: L, the number of labels of a multilabel task. `class_names` also give it.
            ignore_index: Rows with this target are left out.
            validate_args: True refuses an invalid row, such as a bad label. False leaves it out, with a warning.
            **kwargs: `from_logits`, `nan_strategy` and more, which `help` on the class explains.
        """
        super().__init__(kwargs, num_labels=num_labels, ignore_index=ignore_index, validate_args=validate_args)
