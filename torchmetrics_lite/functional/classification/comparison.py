"""Comparing two models on the same examples."""

from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import CountKeywords, Data, Keywords, Threshold
from ..._definitions import catalog
from ..._formulas.comparison import Comparison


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

    Takes `preds_a` and `preds_b` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. Returns a
    `Comparison`.

    >>> print(binary_comparison([0.1, 0.6, 0.4, 0.8, 0.7], [0.3, 0.2, 0.9, 0.6, 0.1], [0, 0, 1, 1, 1]))
    accuracy  0.6000 vs 0.8000: difference -0.2000 [-0.7599, +0.4742], p = 1 (exact McNemar)
    AUROC     0.8333 vs 0.6667: difference +0.1667 [-0.7573, +1.0000], p = 0.724 (DeLong)
    """
    return evaluate(
        "binary_comparison",
        catalog.COMPARISON,
        "binary",
        (preds_a, preds_b, target),
        kwargs,
        threshold=threshold,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_comparison(
    preds_a: Data,
    preds_b: Data,
    target: Data,
    num_classes: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Comparison:
    """Whether two models differ in accuracy on the same rows, by the exact McNemar test.

    Takes `preds_a` and `preds_b` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes.
    Returns a `Comparison`.

    >>> print(multiclass_comparison([0, 1, 1, 2, 2], [0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3))
    accuracy  1.0000 vs 0.8000: difference +0.2000 [-0.3304, +0.6161], p = 1 (exact McNemar)
    """
    return evaluate(
        "multiclass_comparison",
        catalog.COMPARISON,
        "multiclass",
        (preds_a, preds_b, target),
        kwargs,
        num_classes=num_classes,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
