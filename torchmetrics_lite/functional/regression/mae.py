"""The mean absolute error."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import Data, RegressionKeywords
from ..._definitions import numbers


def mean_absolute_error(
    preds: Data, target: Data, num_outputs: int = 1, **kwargs: Unpack[RegressionKeywords]
) -> Tensor:
    """The mean absolute error.

    Takes `preds` and `target` of one shape: (N,), or (N, K). Returns a scalar, or (K,) for K outputs.

    Args:
        num_outputs: K gives a value for each column of (N, K). With 1, all entries of any shape are pooled.

    >>> mean_absolute_error([2.5, 0.0, 2.0, 8.0], [3.0, -0.5, 2.0, 7.0])
    tensor(0.5000)
    """
    return evaluate(
        "mean_absolute_error", numbers.MEAN_ABSOLUTE_ERROR, "errors", (preds, target), kwargs, num_outputs=num_outputs
    )
