"""The Hamming distance."""

from .._definitions import catalog
from ._signatures import BinaryCountsBase, CountsByTask, MulticlassCountsBase, MultilabelCountsBase


class BinaryHammingDistance(BinaryCountsBase, definition=catalog.HAMMING_DISTANCE):
    """The share of predictions that are wrong.

    `update` takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar.

    >>> metric = BinaryHammingDistance()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.4000)
    """


class MulticlassHammingDistance(MulticlassCountsBase, definition=catalog.HAMMING_DISTANCE):
    """The share of predictions that are wrong, by class or averaged.

    `update` takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. It also takes
    `sample_weight`. `compute` returns a scalar, or (C,) with `average=None`.

    >>> metric = MulticlassHammingDistance(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor(0.1667)
    """


class MultilabelHammingDistance(MultilabelCountsBase, definition=catalog.HAMMING_DISTANCE):
    """The share of predictions that are wrong, by label or averaged.

    `update` takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar, or (L,) with `average=None`.

    >>> metric = MultilabelHammingDistance(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.3333)
    """


class HammingDistance(CountsByTask):
    """The share of predictions that are wrong, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns a scalar, or (C,) or (L,) with
    `average=None`.

    >>> metric = HammingDistance(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.4000)
    """
