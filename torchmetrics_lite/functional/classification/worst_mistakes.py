"""The worst mistakes."""

from typing_extensions import Unpack

from ..._engine import catalog
from ..._engine.dispatch import evaluate
from ..._formulas.mistakes import Mistakes
from ..._types import CountKeywords, Data, Keywords, Threshold


def binary_worst_mistakes(
    preds: Data,
    target: Data,
    k: int,
    ids: Data | None = None,
    threshold: Threshold = 0.5,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Mistakes:
    """The `k` wrong rows that give their true class the least probability.

    `preds` are scores of shape (N, ...), `target` has 0 or 1 for each, and `ids` has an integer for each sample.

    >>> binary_worst_mistakes([0.1, 0.6, 0.2, 0.8, 0.7], [0, 0, 1, 1, 1], k=2).ids
    tensor([2, 1])
    """
    return evaluate("binary_worst_mistakes", catalog.WORST_MISTAKES, "binary", locals())


def multiclass_worst_mistakes(
    preds: Data,
    target: Data,
    num_classes: int,
    k: int,
    ids: Data | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Mistakes:
    """The `k` wrong rows that give their true class the least probability.

    `preds` are scores of shape (N, C, ...), `target` has shape (N, ...), and `ids` has an integer for each sample.

    >>> multiclass_worst_mistakes([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 0], num_classes=2, k=1).ids
    tensor([2])
    """
    return evaluate("multiclass_worst_mistakes", catalog.WORST_MISTAKES, "multiclass", locals())
