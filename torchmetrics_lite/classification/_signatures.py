"""Constructors that several classes have in common. A class may add one of `_bases` for its further methods."""

from torch import Tensor
from typing_extensions import Self, Unpack

from .._engine.dispatch import by_task
from .._types import (
    Average,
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
        super().__init__(locals())


class MulticlassCountsBase(CountMetric[Tensor], task="multiclass"):
    def __init__(
        self,
        num_classes: int | None = None,
        top_k: int = 1,
        average: Average = "macro",
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        super().__init__(locals())


class MultilabelCountsBase(CountMetric[Tensor], task="multilabel"):
    def __init__(
        self,
        num_labels: int,
        threshold: LabelThresholds = 0.5,
        average: Average = "macro",
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        super().__init__(locals())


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
        **kwargs: Unpack[RatioOptions],
    ) -> Self:
        return by_task(cls, locals())


class BinaryScoresBase(ClassificationMetric[Result], task="binary"):
    def __init__(
        self,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        normalization: Normalization = "sigmoid",
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(locals())


class MulticlassScoresBase(ClassificationMetric[Result], task="multiclass"):
    def __init__(
        self,
        num_classes: int,
        thresholds: Thresholds = None,
        average: Average = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(locals())


class MultilabelScoresBase(ClassificationMetric[Result], task="multilabel"):
    def __init__(
        self,
        num_labels: int,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(locals())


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
        return by_task(cls, locals())


class MulticlassAreaBase(ClassificationMetric[Tensor], task="multiclass"):
    def __init__(
        self,
        num_classes: int,
        average: Average = "macro",
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(locals())


class MultilabelAreaBase(ClassificationMetric[Tensor], task="multilabel"):
    def __init__(
        self,
        num_labels: int,
        average: Average = "macro",
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(locals())


class BinaryCutBase(ClassificationMetric[Result], task="binary"):
    def __init__(
        self,
        threshold: Threshold = 0.5,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(locals())


class BinaryLossBase(ClassificationMetric[Tensor], task="binary"):
    def __init__(self, ignore_index: int | None = None, validate_args: bool = True, **kwargs: Unpack[Options]) -> None:
        super().__init__(locals())


class MulticlassBase(ClassificationMetric[Result], task="multiclass"):
    def __init__(
        self, num_classes: int, ignore_index: int | None = None, validate_args: bool = True, **kwargs: Unpack[Options]
    ) -> None:
        super().__init__(locals())


class MultilabelRankingBase(ClassificationMetric[Tensor], task="multilabel"):
    def __init__(
        self, num_labels: int, ignore_index: int | None = None, validate_args: bool = True, **kwargs: Unpack[Options]
    ) -> None:
        super().__init__(locals())
