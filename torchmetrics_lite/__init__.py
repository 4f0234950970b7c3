"""Fast, exact metrics for PyTorch, with the API of torchmetrics and classification at the centre."""

import importlib as _importlib
import typing as _typing

from . import (
    aggregation as aggregation,
    classification as classification,
    distributed as distributed,
    regression as regression,
    text as text,
    wrappers as wrappers,
)
from ._common.elsewhere import missing_attribute as _missing_attribute
from ._common.errors import InvalidInputError as InvalidInputError
from ._common.help import explain_arguments as _explain_arguments
from ._kernels.backends import backend_for as backend_for, use_backend as use_backend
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
from .collections import MetricCollection as MetricCollection
from .metric import Metric as Metric
from .regression import (
    MeanAbsoluteError as MeanAbsoluteError,
    MeanSquaredError as MeanSquaredError,
    PearsonCorrCoef as PearsonCorrCoef,
    R2Score as R2Score,
    SpearmanCorrCoef as SpearmanCorrCoef,
)
from .text import BitsPerByte as BitsPerByte, TokenAccuracy as TokenAccuracy, TokenEntropy as TokenEntropy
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
for _module in (aggregation, classification, regression, text):
    _explain_arguments(getattr(_module, name) for name in _module.__all__)

# These are loaded at their first use, which keeps the import short beside torch's.
_LAZY_MODULES = ("functional", "huggingface", "results", "utilities")
_LAZY_NAMES = {
    "ByGroup": "wrappers.by_group",
    "Resampled": "wrappers.resampled",
    "compare": "_comparison.comparing",
    "table": "_comparison.tabulating",
}

if _typing.TYPE_CHECKING:
    from . import functional as functional, huggingface as huggingface, results as results, utilities as utilities
    from ._comparison.comparing import compare as compare
    from ._comparison.tabulating import table as table
    from .wrappers.by_group import ByGroup as ByGroup
    from .wrappers.resampled import Resampled as Resampled
else:
    __all__ = [name for name in (*globals(), *_LAZY_MODULES, *_LAZY_NAMES) if not name.startswith("_")]

    def __getattr__(name):
        if name in _LAZY_MODULES:
            return _importlib.import_module(f"{__name__}.{name}")
        if name in _LAZY_NAMES:
            return getattr(_importlib.import_module(f"{__name__}.{_LAZY_NAMES[name]}"), name)
        raise _missing_attribute(__name__, name)

    def __dir__():
        return sorted({*globals(), *__all__})
