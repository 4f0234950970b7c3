"""Counts of true and false positives and negatives."""

from .._definitions import catalog
from ._signatures import BinaryCountsBase, CountsByTask, MulticlassCountsBase, MultilabelCountsBase


class BinaryStatScores(BinaryCountsBase, definition=catalog.STAT_SCORES):
    """The counts [TP, FP, TN, FN, support].

    `update` takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a tensor (5,).

    >>> metric = BinaryStatScores()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor([2, 1, 1, 1, 3])
    """


class MulticlassStatScores(MulticlassCountsBase, definition=catalog.STAT_SCORES):
    """The counts [TP, FP, TN, FN, support], by class or averaged.

    `update` takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. It also takes
    `sample_weight`. `compute` returns a tensor (5,), or (C, 5) with `average=None`.

    >>> metric = MulticlassStatScores(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor([1.3333, 0.3333, 3.0000, 0.3333, 1.6667])
    """


class MultilabelStatScores(MultilabelCountsBase, definition=catalog.STAT_SCORES):
    """The counts [TP, FP, TN, FN, support], by label or averaged.

    `update` takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a tensor (5,), or (L, 5) with `average=None`.

    >>> metric = MultilabelStatScores(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor([1.0000, 0.5000, 1.0000, 0.5000, 1.5000])
    """


class StatScores(CountsByTask):
    """The counts [TP, FP, TN, FN, support], for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns a tensor (5,), or (C, 5) or (L, 5) with
    `average=None`.

    >>> metric = StatScores(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor([2, 1, 1, 1, 3])
    """
