"""What a model that ignores its input would count, in expectation, given the classes in the state."""

import torch
from torch import Tensor

from .._common.devices import to_float64
from .._common.settings import Settings
from .agreement import Matrix
from .counts import Counts, Ratio, without_ignored_class

STRATEGIES = ("majority", "prior", "uniform")


def _guesses(support: Tensor, strategy: str, settings: Settings) -> Tensor:
    """How often each class is predicted."""
    if strategy == "majority":
        return (torch.arange(len(support), device=support.device) == support.argmax()).double()
    shares = support if strategy == "prior" else without_ignored_class(torch.ones_like(support), settings)
    return shares / shares.sum()


def _positive_rate(positives: Tensor, negatives: Tensor, strategy: str) -> Tensor:
    """How often a binary label is predicted."""
    if strategy == "majority":
        return (positives > negatives).double()
    if strategy == "prior":
        return Ratio(positives, positives + negatives).value(0)
    return torch.full_like(positives, 0.5)


def guessed_counts(counts: Counts, strategy: str, settings: Settings) -> Counts:
    positives, negatives = counts.tp + counts.fn, counts.fp + counts.tn
    if settings.task != "multiclass":
        rate = _positive_rate(positives, negatives, strategy)
        tp, fp = rate * positives, rate * negatives
    elif settings.top_k == 1:
        rate = _guesses(positives, strategy, settings)
        tp, fp = rate * positives, rate * negatives
    elif strategy == "majority":
        ranks = positives.argsort(descending=True, stable=True).argsort()
        tp = positives * (ranks < settings.top_k)
        fp = (ranks == 0) * (positives - tp).sum()
    elif strategy == "uniform":
        tp = positives * settings.top_k / len(positives)
        fp = negatives * (1 - settings.top_k / len(positives)) / (len(positives) - 1)
    else:
        raise ValueError(f"{settings.name}: with top_k > 1 there is no 'prior' baseline. Use 'majority' or 'uniform'.")
    return Counts(tp, fp, negatives - fp, positives - tp, weighted=True)


def _constant_guess(support: Tensor, strategy: str, settings: Settings) -> tuple[Tensor, Tensor]:
    """The classes' shares, and the probabilities that a constant model gives them."""
    return support[:-1] / support[:-1].sum(), _guesses(support[:-1], strategy, settings)


def guessed_log_loss(support: Tensor, strategy: str, settings: Settings) -> Tensor:
    shares, guess = _constant_guess(support, strategy, settings)
    return -torch.xlogy(shares, guess).sum()


def guessed_brier_score(support: Tensor, strategy: str, settings: Settings) -> Tensor:
    """The last cell of `support` is what the squares of soft targets lack to sum to 1."""
    shares, guess = _constant_guess(support, strategy, settings)
    score = 1 - support[-1] / support[:-1].sum() - 2 * shares @ guess + guess @ guess
    return score / 2 if len(shares) == 2 else score


def guessed_matrix(matrix: Matrix, strategy: str, settings: Settings) -> Matrix:
    support = to_float64(matrix.cells.sum(-1))
    return Matrix(support[:, None] * _guesses(support, strategy, settings))
