"""Choosing a threshold."""

from typing_extensions import Unpack

from ..._engine import catalog
from ..._engine.dispatch import evaluate
from ..._types import Data, Keywords, Thresholds
from ...results import Sweep


def binary_threshold_sweep(
    preds: Data,
    target: Data,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Sweep:
    """Counts and rates at every threshold, from which `best` and `cheapest` choose one.

    >>> binary_threshold_sweep([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1]).best("recall", min_precision=0.9).recall
    tensor(0.6667)
    """
    return evaluate("binary_threshold_sweep", catalog.THRESHOLD_SWEEP, "binary", locals())


def multilabel_threshold_sweep(
    preds: Data,
    target: Data,
    num_labels: int,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> list[Sweep]:
    """A sweep of thresholds for each label.

    >>> preds, target = [[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]]
    >>> [sweep.tp.tolist() for sweep in multilabel_threshold_sweep(preds, target, num_labels=2)]
    [[1, 1, 1, 0], [2, 2, 1, 0]]
    """
    return evaluate("multilabel_threshold_sweep", catalog.THRESHOLD_SWEEP, "multilabel", locals())
