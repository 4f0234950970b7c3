"""The log loss."""

from torch import Tensor

from .._definitions import catalog
from ._signatures import BinaryLossBase, MulticlassBase


class BinaryLogLoss(BinaryLossBase, definition=catalog.LOG_LOSS):
    """The mean negative logarithm of the probability of the true class.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a scalar.

    >>> metric = BinaryLogLoss()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.5036)
    """


class MulticlassLogLoss(MulticlassBase[Tensor], definition=catalog.LOG_LOSS):
    """The mean negative logarithm of the probability of the true class.

    `update` takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes or (N, C, ...) of shares that sum to
    1. It also takes `sample_weight`. `compute` returns a scalar.

    >>> metric = MulticlassLogLoss(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(0.4987)
    """
