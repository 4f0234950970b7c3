"""Balanced accuracy."""

from torch import Tensor
from typing_extensions import Unpack

from .._common.types import Classes, RatioOptions, Threshold
from .._definitions import catalog
from ._bases import CountMetric


class BinaryBalancedAccuracy(CountMetric[Tensor], definition=catalog.BALANCED_ACCURACY, task="binary"):
    """The mean recall of the classes present, which a skewed target does not flatter.

    `update` takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar.

    >>> metric = BinaryBalancedAccuracy()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.5833)
    """

    def __init__(
        self,
        threshold: Threshold = 0.5,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        super().__init__(kwargs, threshold=threshold, ignore_index=ignore_index, validate_args=validate_args)


class MulticlassBalancedAccuracy(CountMetric[Tensor], definition=catalog.BALANCED_ACCURACY, task="multiclass"):
    """The mean recall of the classes present, which a skewed target does not flatter.

    `update` takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. It also takes
    `sample_weight`. `compute` returns a scalar.

    >>> metric = MulticlassBalancedAccuracy(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor(0.8333)
    """

    def __init__(
        self,
        num_classes: int | None = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        classes: Classes = None,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        super().__init__(
            kwargs, num_classes=num_classes, ignore_index=ignore_index, validate_args=validate_args, classes=classes
        )
