"""Spearman's correlation."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate_by_output
from ..._common.types import Data, RegressionKeywords
from ..._definitions import numbers


def spearman_corrcoef(preds: Data, target: Data, **kwargs: Unpack[RegressionKeywords]) -> Tensor:
    """Spearman's correlation of ranks, in which ties get their mean rank.

    Takes `preds` and `target` of one shape: (N,), or (N, K). Returns a scalar, or (K,) for K outputs.

    >>> spearman_corrcoef([2.5, 0.0, 2.0, 8.0], [3.0, -0.5, 2.0, 7.0])
    tensor(1.)
    """
    return evaluate_by_output("spearman_corrcoef", numbers.SPEARMAN, (preds, target), kwargs)
