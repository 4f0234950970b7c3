"""The Brier score."""

from torch import Tensor

from .._engine import catalog
from ._signatures import BinaryLossBase, MulticlassBase


class BinaryBrierScore(BinaryLossBase, definition=catalog.BRIER_SCORE):
    """The mean squared error of the probabilities.

    >>> metric = BinaryBrierScore()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.1720)
    """


class MulticlassBrierScore(MulticlassBase[Tensor], definition=catalog.BRIER_SCORE):
    """The mean squared error of the probabilities.

    >>> metric = MulticlassBrierScore(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(0.1633)
    """
