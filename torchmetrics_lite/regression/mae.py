"""The mean absolute error."""

from typing_extensions import Unpack

from .._common.types import RegressionOptions
from .._definitions import numbers
from ._metric import RegressionMetric


class MeanAbsoluteError(RegressionMetric, definition=numbers.MEAN_ABSOLUTE_ERROR, task="errors"):
    """The mean absolute error.

    `update` takes `preds` and `target` of one shape: (N,), or (N, K).
    `compute` returns a scalar, or (K,) for K outputs.

    Args:
        num_outputs: K gives a value for each column of (N, K). With 1, all entries of any shape are pooled.

    >>> MeanAbsoluteError()([2.5, 0.0, 2.0, 8.0], [3.0, -0.5, 2.0, 7.0])
    tensor(0.5000)
    """

    num_outputs: int

    def __init__(self, num_outputs: int = 1, **kwargs: Unpack[RegressionOptions]) -> None:
        super().__init__(kwargs, num_outputs=num_outputs)
