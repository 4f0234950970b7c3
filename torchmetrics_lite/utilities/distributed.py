"""Gathering from all ranks."""

from typing import Any

from torch import Tensor

from .._metric_state import collectives, ranks

__all__ = ["gather_all_tensors"]


def gather_all_tensors(result: Tensor, group: Any = None) -> list[Tensor]:
    """Every rank's tensor, in the order of the ranks. Shapes may differ, and only this rank's keeps its graph.

    >>> import torch
    >>> gather_all_tensors(torch.tensor([1, 2]))
    [tensor([1, 2])]
    """
    return collectives.gather_tensors(result, group) if ranks.initialized() else [result]
