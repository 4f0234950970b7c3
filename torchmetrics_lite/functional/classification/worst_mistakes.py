"""The worst mistakes."""

from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import CountKeywords, Data, Keywords, Threshold
from ..._definitions import catalog
from ..._formulas.mistakes import Mistakes


def binary_worst_mistakes(
    preds: Data,
    target: Data,
    k: int = 10,
    ids: Data | None = None,
    threshold: Threshold = 0.5,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Mistakes:
    """The `k` wrong rows that give their true class the least probability.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns `Mistakes`.

    Args:
        k: How many mistakes are kept.
        ids: (N,): an integer or text for each sample, such as its file's name. By default, its position.

    >>> binary_worst_mistakes([0.1, 0.6, 0.2, 0.8, 0.7], [0, 0, 1, 1, 1], k=2).ids
    tensor([2, 1])
    """
    return evaluate(
        "binary_worst_mistakes",
        catalog.WORST_MISTAKES,
        "binary",
        (preds, target, ids),
        kwargs,
        k=k,
        threshold=threshold,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_worst_mistakes(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    k: int = 10,
    ids: Data | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Mistakes:
    """The `k` wrong rows that give their true class the least probability.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. Returns `Mistakes`.

    Args:
        k: How many mistakes are kept.
        ids: (N,): an integer or text for each sample, such as its file's name. By default, its position.

    >>> multiclass_worst_mistakes([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 0], num_classes=2, k=1).ids
    tensor([2])
    """
    return evaluate(
        "multiclass_worst_mistakes",
        catalog.WORST_MISTAKES,
        "multiclass",
        (preds, target, ids),
        kwargs,
        num_classes=num_classes,
        k=k,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
