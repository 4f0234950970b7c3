"""How well each example's labels are ranked."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import Data, Keywords
from ..._definitions import catalog


def multilabel_coverage_error(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """How many of an example's top labels it takes, on average, to cover all its true ones.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns a scalar.

    >>> multilabel_coverage_error([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(1.)
    """
    return evaluate(
        "multilabel_coverage_error",
        catalog.COVERAGE_ERROR,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_ranking_average_precision(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The average precision of each example's ranking of labels, averaged over examples.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns a scalar.

    >>> preds, target = [[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]]
    >>> multilabel_ranking_average_precision(preds, target, num_labels=2)
    tensor(1.)
    """
    return evaluate(
        "multilabel_ranking_average_precision",
        catalog.RANKING_AVERAGE_PRECISION,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_ranking_loss(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean share of pairs of a true and a false label that an example ranks wrongly.

    Takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. Returns a scalar.

    >>> multilabel_ranking_loss([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(0.)
    """
    return evaluate(
        "multilabel_ranking_loss",
        catalog.RANKING_LOSS,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
