"""R²."""

from typing_extensions import Unpack

from .._common.types import Multioutput, RegressionOptions
from .._definitions import numbers
from ._metric import RegressionMetric


class R2Score(RegressionMetric, definition=numbers.R2, task="agreement"):
    """R²: the share of the target's variance that the predictions explain. It is NaN for a constant target.

    `update` takes `preds` and `target` of one shape: (N,), or (N, K).
    `compute` returns a scalar, or (K,) with "raw_values".

    Args:
        adjusted: The number of regressors, for the adjusted R². With 0 it is the plain one.
        multioutput: For (N, K): "uniform_average" or "variance_weighted" over the columns, or their "raw_values".

    >>> R2Score()([2.5, 0.0, 2.0, 8.0], [3.0, -0.5, 2.0, 7.0])
    tensor(0.9486)
    """

    adjusted: int
    multioutput: Multioutput

    def __init__(
        self, adjusted: int = 0, multioutput: Multioutput = "uniform_average", **kwargs: Unpack[RegressionOptions]
    ) -> None:
        super().__init__(kwargs, adjusted=adjusted, multioutput=multioutput)
