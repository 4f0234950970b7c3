"""Pearson's correlation."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate_by_output
from ..._common.types import Data, RegressionKeywords
from ..._definitions import numbers


def pearson_corrcoef(preds: Data, target: Data, **kwargs: Unpack[RegressionKeywords]) -> Tensor:
    """Pearson's correlation. It is NaN if either side is constant.

    Takes `preds` and `target` of one shape: (N,), or (N, K). Returns a scalar, or (K,) for K outputs.

    >>> pearson_corrcoef([2.5, 0.0, 2.0, 8.0], [3.0, -0.5, 2.0, 7.0])
    tensor(0.9849)
    """
    return evaluate_by_output("pearson_corrcoef", numbers.PEARSON, (preds, target), kwargs)
