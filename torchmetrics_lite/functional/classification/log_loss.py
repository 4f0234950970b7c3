"""The log loss."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import Data, Keywords
from ..._definitions import catalog


def binary_log_loss(
    preds: Data, target: Data, ignore_index: int | None = None, validate_args: bool = True, **kwargs: Unpack[Keywords]
) -> Tensor:
    """The mean negative logarithm of the probability of the true class.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns a scalar.

    >>> binary_log_loss([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.5036)
    """
    return evaluate(
        "binary_log_loss",
        catalog.LOG_LOSS,
        "binary",
        (preds, target),
        kwargs,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_log_loss(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean negative logarithm of the probability of the true class.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes or (N, C, ...) of shares that sum to 1.
    Returns a scalar.

    >>> multiclass_log_loss([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2)
    tensor(0.4987)
    """
    return evaluate(
        "multiclass_log_loss",
        catalog.LOG_LOSS,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
