"""Metrics of predicted numbers."""

import typing as _typing

from .._common.elsewhere import missing_attribute as _missing_attribute
from .mae import MeanAbsoluteError
from .mse import MeanSquaredError
from .pearson import PearsonCorrCoef
from .r2 import R2Score
from .spearman import SpearmanCorrCoef

__all__ = ["MeanAbsoluteError", "MeanSquaredError", "PearsonCorrCoef", "R2Score", "SpearmanCorrCoef"]

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        raise _missing_attribute(__name__, name)
