"""R²."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import Data, Multioutput, RegressionKeywords
from ..._definitions import numbers


def r2_score(
    preds: Data,
    target: Data,
    adjusted: int = 0,
    multioutput: Multioutput = "uniform_average",
    **kwargs: Unpack[RegressionKeywords],
) -> Tensor:
    """R²: the share of the target's variance that the predictions explain. It is NaN for a constant target.

    Takes `preds` and `target` of one shape: (N,), or (N, K). Returns a scalar, or (K,) with "raw_values".

    Args:
        adjusted: The number of regressors, for the adjusted R². With 0 it is the plain one.
        multioutput: For (N, K): "uniform_average" or "variance_weighted" over the columns, or their "raw_values".

    >>> r2_score([2.5, 0.0, 2.0, 8.0], [3.0, -0.5, 2.0, 7.0])
    tensor(0.9486)
    """
    return evaluate(
        "r2_score", numbers.R2, "agreement", (preds, target), kwargs, adjusted=adjusted, multioutput=multioutput
    )
