"""Checks of a batch."""

from torch import Tensor

from .._common.errors import InvalidInputError


def _check_same_shape(preds: Tensor, target: Tensor) -> None:
    """Raises an `InvalidInputError`, which is a `RuntimeError`, unless the two have one shape.

    >>> import torch
    >>> _check_same_shape(torch.zeros(4, 2), torch.ones(4, 2))
    """
    if preds.shape != target.shape:
        shapes = f"preds has shape {tuple(preds.shape)} but target has shape {tuple(target.shape)}"
        raise InvalidInputError(f"{shapes}. They must have the same shape.")
