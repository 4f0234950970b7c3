"""Choosing a threshold."""

from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import Data, Keywords, Thresholds
from ..._definitions import catalog
from ..._formulas.sweep import Sweep, Sweeps


def binary_threshold_sweep(
    preds: Data,
    target: Data,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Sweep:
    """Counts and rates at every threshold, from which `best` and `cheapest` choose one.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns a `Sweep`.

    >>> binary_threshold_sweep([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1]).best("recall", min_precision=0.9).recall
    tensor(0.6667)
    """
    return evaluate(
        "binary_threshold_sweep",
        catalog.THRESHOLD_SWEEP,
        "binary",
        (preds, target),
        kwargs,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_threshold_sweep(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Sweeps:
    """A sweep of thresholds for each label.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns a list of L `Sweep`s.

    >>> preds, target = [[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]]
    >>> [sweep.tp.tolist() for sweep in multilabel_threshold_sweep(preds, target, num_labels=2)]
    [[1, 1, 1, 0], [2, 2, 1, 0]]
    """
    return evaluate(
        "multilabel_threshold_sweep",
        catalog.THRESHOLD_SWEEP,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        thresholds=thresholds,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
