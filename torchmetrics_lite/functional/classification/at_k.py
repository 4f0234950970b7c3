"""Tagging with many labels: the measures of each example's k best."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import Data, Keywords
from ..._definitions import catalog


def multilabel_precision_at_k(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    k: int | None = None,
    zero_division: float = 0,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The share of true labels among each example's `k` best, averaged over examples.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns a scalar.

    Args:
        k: How many labels are taken. Of tied labels the lower index wins.

    >>> multilabel_precision_at_k([[0.9, 0.4, 0.1], [0.2, 0.8, 0.3]], [[0, 1, 0], [1, 1, 0]], num_labels=3, k=2)
    tensor(0.5000)
    """
    return evaluate(
        "multilabel_precision_at_k",
        catalog.PRECISION_AT_K,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        k=k,
        zero_division=zero_division,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_recall_at_k(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    k: int | None = None,
    zero_division: float = 0,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The share of each example's true labels that are among its `k` best, averaged over examples.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns a scalar.

    Args:
        k: How many labels are taken. Of tied labels the lower index wins.

    >>> multilabel_recall_at_k([[0.9, 0.4, 0.1], [0.2, 0.8, 0.3]], [[0, 1, 0], [1, 1, 0]], num_labels=3, k=2)
    tensor(0.7500)
    """
    return evaluate(
        "multilabel_recall_at_k",
        catalog.RECALL_AT_K,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        k=k,
        zero_division=zero_division,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_ndcg(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    k: int | None = None,
    zero_division: float = 0,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The gains 1 / log2(1 + rank) of the true labels among the `k` best, over the most that they could be.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns a scalar.

    Args:
        k: How many labels are taken. Of tied labels the lower index wins.

    >>> multilabel_ndcg([[0.9, 0.4, 0.1], [0.2, 0.8, 0.3]], [[0, 1, 0], [1, 1, 0]], num_labels=3, k=2)
    tensor(0.6220)
    """
    return evaluate(
        "multilabel_ndcg",
        catalog.NDCG,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        k=k,
        zero_division=zero_division,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
