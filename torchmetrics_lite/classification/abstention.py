"""Unknown inputs and selective prediction."""

from typing import TYPE_CHECKING, Any

from torch import Tensor
from typing_extensions import Unpack

from .._common.help import signature_of
from .._common.types import ConfidenceOptions, Data, Options, Points, Thresholds
from .._definitions import catalog
from ..metric import Result
from ._metric import ClassificationMetric

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._presentation.plots import Picture


class BinaryFPRAtTPR(ClassificationMetric[Tensor], definition=catalog.FPR_AT_TPR, task="binary"):
    """The lowest false positive rate with a recall of at least `min_tpr`. Lower is better.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a scalar.

    Args:
        min_tpr: The share of positives that must be found.

    >>> metric = BinaryFPRAtTPR(min_tpr=0.95)
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.5000)
    """

    def __init__(
        self,
        min_tpr: float = 0.95,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs, min_tpr=min_tpr, thresholds=thresholds, ignore_index=ignore_index, validate_args=validate_args
        )


class _OfConfidence(ClassificationMetric[Result], task="binary"):
    def __init__(
        self,
        thresholds: Thresholds = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[ConfidenceOptions],
    ) -> None:
        """Makes an empty metric.

        Args:
            thresholds: None keeps every confidence, and is exact. A list in the confidence's own units, a number of
                even steps from 0 to 1, or "auto" keeps a histogram of fixed size.
        """
        super().__init__(kwargs, thresholds=thresholds, ignore_index=ignore_index, validate_args=validate_args)

    def update(
        self, confidence: Data, correct: Data, *, sample_weight: Data | None = None, mask: Data | None = None
    ) -> None:
        """Adds a batch.

        Args:
            confidence: (N, ...) of any scores that rise with confidence. No sigmoid is applied.
            correct: (N, ...) of 0 and 1: whether each prediction was right.
            sample_weight: (N,), or the shape of `correct`: finite weights of 0 or more.
            mask: Boolean, (N,) or the shape of `correct`. Rows that are False count for nothing.
        """
        super().update(confidence, correct, sample_weight=sample_weight, mask=mask)

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> Result:
        """Adds a batch as `update` does, and returns its own result."""
        return super().forward(*args, **kwargs)


class RiskCoverageCurve(_OfConfidence[Points], definition=catalog.RISK_COVERAGE_CURVE):
    """By falling threshold: the share of rows with at least that confidence, and the share of those that are wrong.

    `update` takes `confidence` (N, ...) of any scores, and `correct` (N, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns coverage, risk and thresholds.

    >>> metric = RiskCoverageCurve()
    >>> metric.update([-1.0, -2.0, -3.0, -4.0], [1, 1, 0, 1])
    >>> metric.compute()[1]
    tensor([0.0000, 0.0000, 0.3333, 0.2500])
    """

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws the risk against the coverage."""
        from .._presentation.plots import draw_risk_coverage

        return draw_risk_coverage(self.compute() if val is None else val, ax, label)


class AURC(_OfConfidence[Tensor], definition=catalog.AURC):
    """The mean over rows of the risk at that row's confidence. Lower is better, and a perfect ranking does not give 0.

    `update` takes `confidence` (N, ...) of any scores, and `correct` (N, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar.

    >>> metric = AURC()
    >>> metric.update([-1.0, -2.0, -3.0, -4.0], [1, 1, 0, 1])
    >>> metric.compute()
    tensor(0.1458)
    """
