"""Choosing a threshold, and comparing two models."""

from typing import Unpack

from .._engine import catalog
from .._types import Options, Thresholds
from ..results import Comparison, Sweep
from ._bases import PairMetric, SweepMetric
from ._signatures import BinaryCutBase, MulticlassBase, MultilabelScoresBase


class BinaryThresholdSweep(SweepMetric[Sweep], definition=catalog.THRESHOLD_SWEEP, task="binary"):
    """Counts and rates at every threshold, from which `best` and `cheapest` choose one.

    >>> metric = BinaryThresholdSweep()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute().best("recall", min_precision=0.9).recall
    tensor(0.6667)
    """

    def __init__(
        self,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(locals())


class MultilabelThresholdSweep(
    MultilabelScoresBase[list[Sweep]], SweepMetric[list[Sweep]], definition=catalog.THRESHOLD_SWEEP
):
    """A sweep of thresholds for each label.

    >>> metric = MultilabelThresholdSweep(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> [sweep.tp.tolist() for sweep in metric.compute()]
    [[1, 1, 1, 0], [2, 2, 1, 0]]
    """


class BinaryComparison(BinaryCutBase[Comparison], PairMetric, definition=catalog.COMPARISON):
    """Whether two models differ on the same rows: in accuracy (exact McNemar) and in AUROC (DeLong).

    >>> metric = BinaryComparison()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0.3, 0.2, 0.9, 0.6, 0.1], [0, 0, 1, 1, 1])
    >>> print(metric.compute())
    accuracy  0.6000 vs 0.8000: difference -0.2000 [-0.7599, +0.4742], p = 1 (exact McNemar)
    AUROC     0.8333 vs 0.6667: difference +0.1667 [-0.7573, +1.0906], p = 0.724 (DeLong)
    """


class MulticlassComparison(MulticlassBase[Comparison], PairMetric, definition=catalog.COMPARISON):
    """Whether two models differ in accuracy on the same rows, by the exact McNemar test.

    >>> metric = MulticlassComparison(num_classes=3)
    >>> metric.update([0, 1, 1, 2, 2], [0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> print(metric.compute())
    accuracy  1.0000 vs 0.8000: difference +0.2000 [-0.3304, +0.6161], p = 1 (exact McNemar)
    """
