"""Choosing a threshold."""

from typing import TYPE_CHECKING

from typing_extensions import Unpack

from .._common.types import Options, Thresholds
from .._definitions import catalog
from .._formulas.sweep import Sweep, Sweeps
from ._bases import SweepMetric
from ._signatures import MultilabelScoresBase

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._presentation.plots import Picture


class BinaryThresholdSweep(SweepMetric[Sweep], definition=catalog.THRESHOLD_SWEEP, task="binary"):
    """Counts and rates at every threshold, from which `best` and `cheapest` choose one.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a `Sweep`.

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
        super().__init__(kwargs, thresholds=thresholds, ignore_index=ignore_index, validate_args=validate_args)

    def plot_net_benefit(
        self, val: Sweep | None = None, ax: "Axes | None" = None, *, label: str | None = None
    ) -> "Picture":
        """Draws the decision curve: net benefit against the threshold, beside calling all rows positive, or none."""
        from .._presentation.plots import draw_net_benefit

        return draw_net_benefit(self.compute() if val is None else val, ax, label)


class MultilabelThresholdSweep(MultilabelScoresBase[Sweeps], SweepMetric[Sweeps], definition=catalog.THRESHOLD_SWEEP):
    """A sweep of thresholds for each label.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns `Sweeps`: a list of L `Sweep`s, whose `best` chooses a threshold for each label.

    >>> metric = MultilabelThresholdSweep(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> [sweep.tp.tolist() for sweep in metric.compute()]
    [[1, 1, 1, 0], [2, 2, 1, 0]]
    """
