"""The mean squared error."""

from typing_extensions import Unpack

from .._common.types import RegressionOptions
from .._definitions import numbers
from ._metric import RegressionMetric


class MeanSquaredError(RegressionMetric, definition=numbers.MEAN_SQUARED_ERROR, task="errors"):
    """The mean squared error, or its root.

    `update` takes `preds` and `target` of one shape: (N,), or (N, K).
    `compute` returns a scalar, or (K,) for K outputs.

    Args:
        squared: False gives the root of the mean.
        num_outputs: K gives a value for each column of (N, K). With 1, all entries of any shape are pooled.

    >>> MeanSquaredError()([2.5, 0.0, 2.0, 8.0], [3.0, -0.5, 2.0, 7.0])
    tensor(0.3750)
    """

    squared: bool
    num_outputs: int

    def __init__(self, squared: bool = True, num_outputs: int = 1, **kwargs: Unpack[RegressionOptions]) -> None:
        super().__init__(kwargs, squared=squared, num_outputs=num_outputs)
