"""Reductions of states, and conversions between labels and scores.

As a `dist_reduce_fx`, each `dim_zero_` function means the same as the last word of its name.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

__all__ = [
    "METRIC_EPS",
    "dim_zero_cat",
    "dim_zero_max",
    "dim_zero_mean",
    "dim_zero_min",
    "dim_zero_sum",
    "select_topk",
    "to_categorical",
    "to_onehot",
]

METRIC_EPS = 1e-6


def dim_zero_cat(x: Tensor | Sequence[Tensor]) -> Tensor:
    """Joins a list state's pieces along their first axis. A tensor, as the state is after a sync, comes back as it is.

    >>> dim_zero_cat([torch.tensor([1, 2]), torch.tensor(3)])
    tensor([1, 2, 3])
    """
    if isinstance(x, Tensor):
        return x
    pieces = [torch.atleast_1d(piece) for piece in x]
    if not pieces:
        raise ValueError("dim_zero_cat: the list is empty. Was the metric updated?")
    return torch.cat(pieces)


def dim_zero_sum(x: Tensor) -> Tensor:
    """The sum over the first axis: (N, ...) to (...).

    >>> dim_zero_sum(torch.tensor([[1, 5], [3, 2]]))
    tensor([4, 7])
    """
    return x.sum(0)


def dim_zero_mean(x: Tensor) -> Tensor:
    """The mean over the first axis: (N, ...) to (...).

    >>> dim_zero_mean(torch.tensor([[1.0, 6.0], [3.0, 2.0]]))
    tensor([2., 4.])
    """
    return x.mean(0)


def dim_zero_max(x: Tensor) -> Tensor:
    """The largest values over the first axis: (N, ...) to (...).

    >>> dim_zero_max(torch.tensor([[1, 5], [3, 2]]))
    tensor([3, 5])
    """
    return x.max(0).values


def dim_zero_min(x: Tensor) -> Tensor:
    """The smallest values over the first axis: (N, ...) to (...).

    >>> dim_zero_min(torch.tensor([[1, 5], [3, 2]]))
    tensor([1, 2])
    """
    return x.min(0).values


def to_onehot(label_tensor: Tensor, num_classes: int | None = None) -> Tensor:
    """Labels (N, ...) as ones and zeros (N, C, ...) of the same dtype. By default C is the highest label plus one.

    >>> to_onehot(torch.tensor([2, 0]))
    tensor([[0, 0, 1],
            [1, 0, 0]])
    """
    classes = int(label_tensor.max()) + 1 if num_classes is None else num_classes
    zeros = label_tensor.new_zeros(len(label_tensor), classes, *label_tensor.shape[1:])
    return zeros.scatter_(1, label_tensor.long()[:, None], 1)


def select_topk(prob_tensor: Tensor, topk: int = 1, dim: int = 1) -> Tensor:
    """An int32 tensor of the scores' shape, with 1 at the `topk` highest along `dim`, and 0 elsewhere.

    >>> select_topk(torch.tensor([[0.5, 0.1, 0.4]]), topk=2)
    tensor([[1, 0, 1]], dtype=torch.int32)
    """
    highest = prob_tensor.argmax(dim, keepdim=True) if topk == 1 else prob_tensor.topk(topk, dim).indices
    return torch.zeros_like(prob_tensor, dtype=torch.int32).scatter_(dim, highest, 1)


def to_categorical(x: Tensor, argmax_dim: int = 1) -> Tensor:
    """Scores (N, C, ...) as the labels (N, ...) of the highest.

    >>> to_categorical(torch.tensor([[0.2, 0.8], [0.6, 0.4]]))
    tensor([1, 0])
    """
    return x.argmax(argmax_dim)
