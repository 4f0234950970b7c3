"""The Brier score."""

from torch import Tensor

from .._definitions import catalog
from ._signatures import BinaryLossBase, MulticlassBase


class BinaryBrierScore(BinaryLossBase, definition=catalog.BRIER_SCORE):
    """The mean squared error of the probabilities.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a scalar.

    >>> metric = BinaryBrierScore()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.1720)
    """


class MulticlassBrierScore(MulticlassBase[Tensor], definition=catalog.BRIER_SCORE):
    """The mean squared error of the probabilities.

    `update` takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes or (N, C, ...) of shares that sum to
    1. It also takes `sample_weight`. `compute` returns a scalar.

    >>> metric = MulticlassBrierScore(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(0.1633)
    """
