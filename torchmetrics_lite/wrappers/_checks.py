"""Checks of a wrapper's arguments, which may be metrics and collections of ours or of torchmetrics."""

import copy
from typing import Any

from .._common.devices import is_capturing
from .._common.errors import warn
from .._composition import tree
from .._interop import peer
from ..collections import MetricCollection
from ..metric import Metric


def is_collection(candidate: object) -> bool:
    return isinstance(candidate, MetricCollection) or peer.is_collection(candidate)


def require_metric(owner: object, role: str, candidate: object) -> None:
    if not isinstance(candidate, Metric):
        raise ValueError(f"{type(owner).__name__}: {role} must be a Metric, but is {candidate!r}.")


def require_metric_or_collection(owner: object, role: str, candidate: object) -> None:
    if not (isinstance(candidate, Metric) or is_collection(candidate)):
        raise TypeError(f"{type(owner).__name__}: {role} must be a Metric or a MetricCollection, but is {candidate!r}.")


def require_count(owner: object, role: str, count: object) -> None:
    if isinstance(count, bool) or not isinstance(count, int) or count < 1:
        raise ValueError(f"{type(owner).__name__}: {role} must be a positive integer, but is {count!r}.")


def refuse_cuda_graph(owner: Metric, duty: str) -> None:
    if is_capturing(owner.device):
        raise RuntimeError(f"{type(owner).__name__} cannot be captured in a CUDA graph: a replay would not {duty}.")


def metrics_of(held: Any) -> list[Any]:
    return list(held.values()) if is_collection(held) else [held]


def copies(owner: object, held: Any, count: int) -> list[Any]:
    tree.require_room_for_copies(type(owner).__name__, held, count)
    if any(member.update_called for member in metrics_of(held)):
        warn(f"{type(owner).__name__}: the metric has seen batches, and each of its copies starts with them. Reset it.")
    return [copy.deepcopy(held) for _ in range(count)]
