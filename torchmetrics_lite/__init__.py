"""Fast, exact classification metrics for PyTorch, with the API of torchmetrics."""

import typing as _typing

from . import (
    aggregation as aggregation,
    classification as classification,
    distributed as distributed,
    functional as functional,
    results as results,
    utilities as utilities,
    wrappers as wrappers,
)
from ._elsewhere import missing_attribute as _missing_attribute
from ._errors import InvalidInputError as InvalidInputError
from ._evaluation.by_group import ByGroup as ByGroup
from ._evaluation.comparing import compare as compare
from ._evaluation.resampled import Resampled as Resampled
from ._evaluation.tabulating import table as table
from ._help import explain_arguments as _explain_arguments
from ._kernels import backend_for as backend_for, use_backend as use_backend
from .aggregation import (
    CatMetric as CatMetric,
    MaxMetric as MaxMetric,
    MeanMetric as MeanMetric,
    MinMetric as MinMetric,
    RunningMean as RunningMean,
    RunningSum as RunningSum,
    SumMetric as SumMetric,
)
from .classification import (
    AUROC as AUROC,
    EER as EER,
    ROC as ROC,
    Accuracy as Accuracy,
    AveragePrecision as AveragePrecision,
    CalibrationError as CalibrationError,
    CohenKappa as CohenKappa,
    ConfusionMatrix as ConfusionMatrix,
    ExactMatch as ExactMatch,
    F1Score as F1Score,
    FBetaScore as FBetaScore,
    HammingDistance as HammingDistance,
    HingeLoss as HingeLoss,
    JaccardIndex as JaccardIndex,
    LogAUC as LogAUC,
    MatthewsCorrCoef as MatthewsCorrCoef,
    NegativePredictiveValue as NegativePredictiveValue,
    Perplexity as Perplexity,
    Precision as Precision,
    PrecisionAtFixedRecall as PrecisionAtFixedRecall,
    PrecisionRecallCurve as PrecisionRecallCurve,
    Recall as Recall,
    RecallAtFixedPrecision as RecallAtFixedPrecision,
    SensitivityAtSpecificity as SensitivityAtSpecificity,
    Specificity as Specificity,
    SpecificityAtSensitivity as SpecificityAtSensitivity,
    StatScores as StatScores,
)
from .collection import MetricCollection as MetricCollection
from .metric import Metric as Metric
from .wrappers import (
    BootStrapper as BootStrapper,
    ClasswiseWrapper as ClasswiseWrapper,
    MetricTracker as MetricTracker,
    MinMaxMetric as MinMaxMetric,
    MultioutputWrapper as MultioutputWrapper,
    MultitaskWrapper as MultitaskWrapper,
)

__version__ = "0.1.0"

_explain_arguments([Metric])
for _module in (aggregation, classification, functional.classification):
    _explain_arguments(getattr(_module, name) for name in _module.__all__)

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        raise _missing_attribute(__name__, name)
