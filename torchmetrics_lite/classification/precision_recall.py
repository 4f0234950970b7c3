"""Precision and recall."""

from .._definitions import catalog
from ._signatures import BinaryCountsBase, CountsByTask, MulticlassCountsBase, MultilabelCountsBase


class BinaryPrecision(BinaryCountsBase, definition=catalog.PRECISION):
    """TP / (TP + FP): the share of predicted positives that are right.

    `update` takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar.

    >>> metric = BinaryPrecision()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.6667)
    """


class MulticlassPrecision(MulticlassCountsBase, definition=catalog.PRECISION):
    """TP / (TP + FP): the share of predicted positives that are right, by class or averaged.

    `update` takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. It also takes
    `sample_weight`. `compute` returns a scalar, or (C,) with `average=None`.

    >>> metric = MulticlassPrecision(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor(0.8889)
    """


class MultilabelPrecision(MultilabelCountsBase, definition=catalog.PRECISION):
    """TP / (TP + FP): the share of predicted positives that are right, by label or averaged.

    `update` takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar, or (L,) with `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or "samples" (the mean over
            examples).

    >>> metric = MultilabelPrecision(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.7500)
    """


class Precision(CountsByTask):
    """TP / (TP + FP): the share of predicted positives that are right, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns a scalar, or (C,) or (L,) with
    `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or for multilabel "samples" (the
            mean over examples).

    >>> metric = Precision(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.6667)
    """


class BinaryRecall(BinaryCountsBase, definition=catalog.RECALL):
    """TP / (TP + FN): the share of positives that are found.

    `update` takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar.

    >>> metric = BinaryRecall()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.6667)
    """


class MulticlassRecall(MulticlassCountsBase, definition=catalog.RECALL):
    """TP / (TP + FN): the share of positives that are found, by class or averaged.

    `update` takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. It also takes
    `sample_weight`. `compute` returns a scalar, or (C,) with `average=None`.

    >>> metric = MulticlassRecall(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor(0.8333)
    """


class MultilabelRecall(MultilabelCountsBase, definition=catalog.RECALL):
    """TP / (TP + FN): the share of positives that are found, by label or averaged.

    `update` takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar, or (L,) with `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or "samples" (the mean over
            examples).

    >>> metric = MultilabelRecall(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.7500)
    """


class Recall(CountsByTask):
    """TP / (TP + FN): the share of positives that are found, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns a scalar, or (C,) or (L,) with
    `average=None`.

    Args:
        average: "macro", "weighted" (by support), "micro" (pooled), None (one each), or for multilabel "samples" (the
            mean over examples).

    >>> metric = Recall(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.6667)
    """
