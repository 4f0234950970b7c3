"""Tagging with many labels: the measures of each example's k best."""

from torch import Tensor
from typing_extensions import Unpack

from .._common.types import Options
from .._definitions import catalog
from ._metric import ClassificationMetric


class _AtK(ClassificationMetric[Tensor], task="multilabel"):
    def __init__(
        self,
        num_labels: int | None = None,
        k: int | None = None,
        zero_division: float = 0,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        """Makes an empty metric.

        Args:
            k: How many labels are taken. Of tied labels the lower index wins.
            zero_division: The recall and nDCG of an example without true labels: 0, 1, or NaN to leave it out.
        """
        super().__init__(
            kwargs,
            num_labels=num_labels,
            k=k,
            zero_division=zero_division,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )


class MultilabelPrecisionAtK(_AtK, definition=catalog.PRECISION_AT_K):
    """The share of true labels among each example's `k` best, averaged over examples.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a scalar.

    >>> metric = MultilabelPrecisionAtK(num_labels=3, k=2)
    >>> metric.update([[0.9, 0.4, 0.1], [0.2, 0.8, 0.3]], [[0, 1, 0], [1, 1, 0]])
    >>> metric.compute()
    tensor(0.5000)
    """


class MultilabelRecallAtK(_AtK, definition=catalog.RECALL_AT_K):
    """The share of each example's true labels that are among its `k` best, averaged over examples.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a scalar.

    >>> metric = MultilabelRecallAtK(num_labels=3, k=2)
    >>> metric.update([[0.9, 0.4, 0.1], [0.2, 0.8, 0.3]], [[0, 1, 0], [1, 1, 0]])
    >>> metric.compute()
    tensor(0.7500)
    """


class MultilabelNDCG(_AtK, definition=catalog.NDCG):
    """The gains 1 / log2(1 + rank) of the true labels among the `k` best, over the most that they could be.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. It also takes `sample_weight`.
    `compute` returns a scalar.

    >>> metric = MultilabelNDCG(num_labels=3, k=2)
    >>> metric.update([[0.9, 0.4, 0.1], [0.2, 0.8, 0.3]], [[0, 1, 0], [1, 1, 0]])
    >>> metric.compute()
    tensor(0.6220)
    """
