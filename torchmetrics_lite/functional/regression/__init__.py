"""Metrics of predicted numbers, for one batch."""

import typing as _typing

from ..._common.elsewhere import missing_attribute as _missing_attribute
from .mae import mean_absolute_error
from .mse import mean_squared_error
from .pearson import pearson_corrcoef
from .r2 import r2_score
from .spearman import spearman_corrcoef

__all__ = ["mean_absolute_error", "mean_squared_error", "pearson_corrcoef", "r2_score", "spearman_corrcoef"]

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        raise _missing_attribute(__name__, name)
