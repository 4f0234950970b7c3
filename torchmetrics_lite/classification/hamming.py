"""The Hamming distance."""

from .._engine import catalog
from ._signatures import BinaryCountsBase, CountsByTask, MulticlassCountsBase, MultilabelCountsBase


class BinaryHammingDistance(BinaryCountsBase, definition=catalog.HAMMING_DISTANCE):
    """The share of predictions that are wrong.

    >>> metric = BinaryHammingDistance()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.4000)
    """


class MulticlassHammingDistance(MulticlassCountsBase, definition=catalog.HAMMING_DISTANCE):
    """The share of predictions that are wrong, by class or averaged.

    >>> metric = MulticlassHammingDistance(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor(0.1667)
    """


class MultilabelHammingDistance(MultilabelCountsBase, definition=catalog.HAMMING_DISTANCE):
    """The share of predictions that are wrong, by label or averaged.

    >>> metric = MultilabelHammingDistance(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.3333)
    """


class HammingDistance(CountsByTask):
    """The share of predictions that are wrong, for the given task.

    >>> metric = HammingDistance(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.4000)
    """
