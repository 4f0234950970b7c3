"""The log loss."""

from torch import Tensor

from .._engine import catalog
from ._signatures import BinaryLossBase, MulticlassBase


class BinaryLogLoss(BinaryLossBase, definition=catalog.LOG_LOSS):
    """The mean negative logarithm of the probability of the true class.

    >>> metric = BinaryLogLoss()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.5036)
    """


class MulticlassLogLoss(MulticlassBase[Tensor], definition=catalog.LOG_LOSS):
    """The mean negative logarithm of the probability of the true class.

    >>> metric = MulticlassLogLoss(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(0.4987)
    """
