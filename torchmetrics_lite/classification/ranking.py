"""How well each example's labels are ranked."""

from .._definitions import catalog
from ._signatures import MultilabelRankingBase


class MultilabelCoverageError(MultilabelRankingBase, definition=catalog.COVERAGE_ERROR):
    """How many of an example's top labels it takes, on average, to cover all its true ones.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. `compute` returns a scalar.

    >>> metric = MultilabelCoverageError(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(1.)
    """


class MultilabelRankingAveragePrecision(MultilabelRankingBase, definition=catalog.RANKING_AVERAGE_PRECISION):
    """The average precision of each example's ranking of labels, averaged over examples.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. `compute` returns a scalar.

    >>> metric = MultilabelRankingAveragePrecision(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(1.)
    """


class MultilabelRankingLoss(MultilabelRankingBase, definition=catalog.RANKING_LOSS):
    """The mean share of pairs of a true and a false label that an example ranks wrongly.

    `update` takes `preds` (N, L, ...) of scores, and `target` (N, L, ...) of 0 and 1. `compute` returns a scalar.

    >>> metric = MultilabelRankingLoss(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.)
    """
