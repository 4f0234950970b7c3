"""Checks of a wrapper's arguments, which may be metrics and collections of ours or of torchmetrics."""

import copy
from typing import Any

import torch

from .._common.devices import is_capturing
from .._common.errors import warn
from .._composition import tree
from .._interop import torchmetrics_compat
from ..collections import MetricCollection
from ..metric import Metric


def is_collection(candidate: object) -> bool:
    return isinstance(candidate, MetricCollection) or torchmetrics_compat.is_collection(candidate)


def require_metric(owner: object, role: str, candidate: object) -> None:
    if not isinstance(candidate, Metric):
        raise ValueError(f"{type(owner).__name__}: {role} must be a Metric, but is {candidate!r}.")


def require_metric_or_collection(owner: object, role: str, candidate: object) -> None:
    if not (isinstance(candidate, Metric) or is_collection(candidate)):
        raise TypeError(f"{type(owner).__name__}: {role} must be a Metric or a MetricCollection, but is {candidate!r}.")


def require_count(owner: object, role: str, count: object) -> None:
    if isinstance(count, bool) or not isinstance(count, int) or count < 1:
        raise ValueError(f"{type(owner).__name__}: {role} must be a positive integer, but is {count!r}.")


def refuse_cuda_graph(owner: Metric, device: torch.device, duty: str) -> None:
    if is_capturing(device):
        raise RuntimeError(f"{type(owner).__name__} cannot be captured in a CUDA graph: a replay would not {duty}.")


def metrics_of(held: Any) -> list[Any]:
    return list(held.values()) if is_collection(held) else [held]


def reset_whole(metric: Any) -> None:
    """A user's `reset` may pass over the metrics within theirs."""
    for module in metric.modules():
        if isinstance(module, Metric) or is_collection(module):
            module.reset()


def empty_copies(owner: str, held: Any, count: int) -> list[Any]:
    tree.require_room_for_copies(owner, held, count)
    if any(torchmetrics_compat.was_updated(member) for member in metrics_of(held)):
        warn(f"{owner} works on empty copies of its metric, so the batches that this has seen are not counted.")
    model = copy.deepcopy(held)
    reset_whole(model)
    return [model, *(copy.deepcopy(model) for _ in range(count - 1))]
