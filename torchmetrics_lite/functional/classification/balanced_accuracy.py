"""Balanced accuracy."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import Classes, Data, RatioKeywords, Threshold
from ..._definitions import catalog


def binary_balanced_accuracy(
    preds: Data,
    target: Data,
    threshold: Threshold = 0.5,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[RatioKeywords],
) -> Tensor:
    """The mean recall of the classes present, which a skewed target does not flatter.

    Takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. Returns a scalar.

    >>> binary_balanced_accuracy([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.5833)
    """
    return evaluate(
        "binary_balanced_accuracy",
        catalog.BALANCED_ACCURACY,
        "binary",
        (preds, target),
        kwargs,
        threshold=threshold,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_balanced_accuracy(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    classes: Classes = None,
    **kwargs: Unpack[RatioKeywords],
) -> Tensor:
    """The mean recall of the classes present, which a skewed target does not flatter.

    Takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. Returns a scalar.

    >>> multiclass_balanced_accuracy([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3)
    tensor(0.8333)
    """
    return evaluate(
        "multiclass_balanced_accuracy",
        catalog.BALANCED_ACCURACY,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        ignore_index=ignore_index,
        validate_args=validate_args,
        classes=classes,
    )
