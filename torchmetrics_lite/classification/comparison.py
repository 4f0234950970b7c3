"""Comparing two models on the same examples."""

from .._definitions import catalog
from .._formulas.comparison import Comparison
from ._bases import PairMetric
from ._signatures import BinaryCutBase, MulticlassBase


class BinaryComparison(BinaryCutBase[Comparison], PairMetric, definition=catalog.COMPARISON):
    """Whether two checkpoints differ on the same rows: in accuracy (exact McNemar) and in AUROC (DeLong).

    It compares checkpoints, not methods: two seeds of one recipe often differ by this test. For methods, give `compare`
    several training runs of each.

    `update` takes `preds_a` and `preds_b` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. `compute`
    returns a `Comparison`.

    >>> metric = BinaryComparison()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0.3, 0.2, 0.9, 0.6, 0.1], [0, 0, 1, 1, 1])
    >>> print(metric.compute())
    accuracy  0.6000 vs 0.8000: difference -0.2000 [-0.7599, +0.4742], p = 1 (exact McNemar)
    AUROC     0.8333 vs 0.6667: difference +0.1667 [-0.7573, +1.0000], p = 0.724 (DeLong)
    """


class MulticlassComparison(MulticlassBase[Comparison], PairMetric, definition=catalog.COMPARISON):
    """Whether two checkpoints differ in accuracy on the same rows, by the exact McNemar test.

    It compares checkpoints, not methods: two seeds of one recipe often differ by this test. For methods, give `compare`
    several training runs of each.

    `update` takes `preds_a` and `preds_b` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of
    classes. `compute` returns a `Comparison`.

    >>> metric = MulticlassComparison(num_classes=3)
    >>> metric.update([0, 1, 1, 2, 2], [0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> print(metric.compute())
    accuracy  1.0000 vs 0.8000: difference +0.2000 [-0.3304, +0.6161], p = 1 (exact McNemar)
    """
