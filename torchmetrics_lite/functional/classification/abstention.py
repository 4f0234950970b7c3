"""Unknown inputs and selective prediction."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import ConfidenceKeywords, Data, Keywords, Points, Thresholds
from ..._definitions import catalog


def binary_fpr_at_tpr(
    preds: Data,
    target: Data,
    min_tpr: float = 0.95,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The lowest false positive rate with a recall of at least `min_tpr`. Lower is better.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns a scalar.

    Args:
        min_tpr: The share of positives that must be found.

    >>> binary_fpr_at_tpr([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], min_tpr=0.95)
    tensor(0.5000)
    """
    return evaluate(
        "binary_fpr_at_tpr",
        catalog.FPR_AT_TPR,
        "binary",
        (preds, target),
        kwargs,
        min_tpr=min_tpr,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def risk_coverage_curve(
    confidence: Data,
    correct: Data,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[ConfidenceKeywords],
) -> Points:
    """By falling threshold: the share of rows with at least that confidence, and the share of those that are wrong.

    Takes `confidence` (N, ...) of any scores, and `correct` (N, ...) of 0 and 1. Returns coverage, risk and thresholds.

    Args:
        thresholds: None keeps every confidence, and is exact. A list in the confidence's own units, a number of even
            steps from 0 to 1, or "auto" keeps a histogram of fixed size.

    >>> risk_coverage_curve([-1.0, -2.0, -3.0, -4.0], [1, 1, 0, 1])[1]
    tensor([0.0000, 0.0000, 0.3333, 0.2500])
    """
    return evaluate(
        "risk_coverage_curve",
        catalog.RISK_COVERAGE_CURVE,
        "binary",
        (confidence, correct),
        kwargs,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def aurc(
    confidence: Data,
    correct: Data,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[ConfidenceKeywords],
) -> Tensor:
    """The mean over rows of the risk at that row's confidence. Lower is better, and a perfect ranking does not give 0.

    Takes `confidence` (N, ...) of any scores, and `correct` (N, ...) of 0 and 1. Returns a scalar.

    Args:
        thresholds: None keeps every confidence, and is exact. A list in the confidence's own units, a number of even
            steps from 0 to 1, or "auto" keeps a histogram of fixed size.

    >>> aurc([-1.0, -2.0, -3.0, -4.0], [1, 1, 0, 1])
    tensor(0.1458)
    """
    return evaluate(
        "aurc",
        catalog.AURC,
        "binary",
        (confidence, correct),
        kwargs,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
