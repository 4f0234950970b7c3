"""The types in public signatures."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

import numpy as np
from torch import Tensor

Data: TypeAlias = Tensor | np.ndarray | Sequence[Any]
Task: TypeAlias = Literal["binary", "multiclass", "multilabel"]
Average: TypeAlias = Literal["micro", "macro", "weighted", "none", "samples", "harmonic_macro"] | None
MultidimAverage: TypeAlias = Literal["global", "samplewise", "mean"]
MultiClass: TypeAlias = Literal["ovr", "ovo"]
Classes: TypeAlias = Sequence[int] | Sequence[str] | Tensor | None
Threshold: TypeAlias = float | Tensor
LabelThresholds: TypeAlias = float | Sequence[float] | Tensor
Thresholds: TypeAlias = int | Sequence[float] | Tensor | Literal["auto"] | None
Normalize: TypeAlias = Literal["true", "pred", "all", "none"] | None
Normalization: TypeAlias = Literal["sigmoid"] | None
KappaWeights: TypeAlias = Literal["linear", "quadratic", "none"] | None
Norm: TypeAlias = Literal["l1", "l2", "max"]
Binning: TypeAlias = Literal["uniform", "quantile"]
HingeMode: TypeAlias = Literal["crammer-singer", "one-vs-all"]
FairnessTask: TypeAlias = Literal["demographic_parity", "equal_opportunity", "all"]
Strategy: TypeAlias = Literal["majority", "prior", "uniform"]
NanStrategy: TypeAlias = Literal["error", "warn", "ignore", "disable"] | float
TaggingScheme: TypeAlias = Literal["IO", "IOB1", "IOB2", "IOE1", "IOE2", "IOBES", "BMES", "BILOU"]
Multioutput: TypeAlias = Literal["raw_values", "uniform_average", "variance_weighted"]

Pair: TypeAlias = tuple[Tensor, Tensor]
Points: TypeAlias = tuple[Tensor, Tensor, Tensor]
ClassPoints: TypeAlias = Points | tuple[list[Tensor], list[Tensor], list[Tensor]]


class BaseOptions(TypedDict, total=False):
    """What every Metric takes."""

    compute_on_cpu: bool
    compute_with_cache: bool
    dist_sync_fn: Callable[..., list[Tensor]] | None
    dist_sync_on_step: bool
    distributed_available_fn: Callable[[], bool] | None
    process_group: Any
    sync_on_compute: bool


class _Screening(TypedDict, total=False):
    nan_strategy: Literal["warn", "error", "ignore"]


class _Scaling(_Screening, total=False):
    from_logits: bool | None


class _Reading(_Scaling, total=False):
    class_names: Sequence[Any] | Mapping[int, Any] | None


class _Cutting(_Reading, total=False):
    raw_threshold: LabelThresholds | None


class _Dividing(_Cutting, total=False):
    zero_division: float


class _Weighing(TypedDict, total=False):
    sample_weight: Data | None
    mask: Data | None


class Options(BaseOptions, _Reading):
    """Keywords of every classification class."""


class CountOptions(BaseOptions, _Cutting):
    """Keywords of a class that may apply a threshold."""


class RatioOptions(BaseOptions, _Dividing):
    """Keywords of a ratio class whose signature does not name `zero_division`."""


class CurveOptions(Options, total=False):
    """Keywords of a `task=` wrapper of curves whose signature does not name `average`."""

    average: Average


class EntityOptions(BaseOptions, _Scaling):
    """Keywords of a class whose tags name its classes."""


class ConfidenceOptions(BaseOptions, _Screening):
    """Keywords of a class of raw confidences."""


class _Validating(_Screening, total=False):
    validate_args: bool


class AggregatorOptions(BaseOptions, total=False):
    """Keywords of an aggregator."""

    validate_args: bool


class RegressionOptions(BaseOptions, _Validating):
    """Keywords of a regression class."""


class RegressionKeywords(_Validating, _Weighing):
    """Keywords of a regression function."""


class TokenOptions(BaseOptions, _Screening):
    """Keywords of a class of a language model's tokens."""


class TokenKeywords(_Screening, _Weighing):
    """Keywords of a function of a language model's tokens."""


class EntityKeywords(_Scaling, _Weighing):
    """Keywords of a function whose tags name its classes."""


class ConfidenceKeywords(_Screening, _Weighing):
    """Keywords of a function of raw confidences."""


class Keywords(_Reading, _Weighing):
    """Keywords of every function."""


class CountKeywords(_Cutting, _Weighing):
    """Keywords of a function that may apply a threshold."""


class RatioKeywords(_Dividing, _Weighing):
    """Keywords of a ratio function whose signature does not name `zero_division`."""
