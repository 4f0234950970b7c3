"""Choosing a threshold, and comparing two models."""

from typing import Unpack

from .._engine import catalog
from .._engine.dispatch import evaluate
from .._types import CountKeywords, Data, Keywords, Threshold, Thresholds
from ..results import Comparison, Sweep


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


def binary_comparison(
    preds_a: Data,
    preds_b: Data,
    target: Data,
    threshold: Threshold = 0.5,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Comparison:
    """Whether two models differ on the same rows: in accuracy (exact McNemar) and in AUROC (DeLong).

    >>> print(binary_comparison([0.1, 0.6, 0.4, 0.8, 0.7], [0.3, 0.2, 0.9, 0.6, 0.1], [0, 0, 1, 1, 1]))
    accuracy  0.6000 vs 0.8000: difference -0.2000 [-0.7599, +0.4742], p = 1 (exact McNemar)
    AUROC     0.8333 vs 0.6667: difference +0.1667 [-0.7573, +1.0906], p = 0.724 (DeLong)
    """
    return evaluate("binary_comparison", catalog.COMPARISON, "binary", locals())


def multiclass_comparison(
    preds_a: Data,
    preds_b: Data,
    target: Data,
    num_classes: int,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Comparison:
    """Whether two models differ in accuracy on the same rows, by the exact McNemar test.

    >>> print(multiclass_comparison([0, 1, 1, 2, 2], [0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3))
    accuracy  1.0000 vs 0.8000: difference +0.2000 [-0.3304, +0.6161], p = 1 (exact McNemar)
    """
    return evaluate("multiclass_comparison", catalog.COMPARISON, "multiclass", locals())
