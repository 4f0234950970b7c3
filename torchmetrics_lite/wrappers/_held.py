"""Checking, finding, copying and merging what a wrapper holds: metrics and collections, ours or torchmetrics'."""

import copy
from typing import Any

from torch import nn

from .._common.devices import is_capturing
from .._common.errors import warn
from .._interop import peer
from .._metric_state.ledger import has_ledger
from ..metric import Metric


def is_collection(candidate: object) -> bool:
    """Ours is defined in a higher layer, so both are known by their form."""
    return isinstance(candidate, nn.ModuleDict) and hasattr(candidate, "add_metrics")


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


def held_by(module: nn.Module) -> dict[str, Any]:
    """The outermost metrics and collections within a module, by their paths."""
    found = {}
    for name, child in module.named_children():
        if isinstance(child, Metric) or is_collection(child):
            found[name] = child
        else:
            found.update({f"{name}.{path}": metric for path, metric in held_by(child).items()})
    return found


def members_of(held: Any) -> list[Any]:
    return list(held.values()) if is_collection(held) else [held]


def copies(owner: object, held: Any, count: int) -> list[Any]:
    if any(member.update_called for member in members_of(held)):
        warn(f"{type(owner).__name__}: the metric has seen batches, and each of its copies starts with them. Reset it.")
    return [copy.deepcopy(held) for _ in range(count)]


def merge_into(held: Any, other: Any) -> None:
    """Adds the state of `other`, and that of the metrics within it."""
    if peer.is_collection(held) and not hasattr(held, "merge_state"):
        for member, counterpart in zip(held.values(), other.values(), strict=True):
            merge_into(member, counterpart)
    elif is_collection(held) or (has_ledger(held) and type(held).merge_state is not Metric.merge_state):
        held.merge_state(other)  # It sees to what it holds.
    else:
        if has_ledger(held):
            held.merge_state(other)
        else:
            peer.merge(held, other)
        merge_held(held, other)


def merge_held(holder: nn.Module, other: nn.Module) -> None:
    ours, theirs = held_by(holder), held_by(other)
    if ours.keys() != theirs.keys():
        raise ValueError(f"{type(holder).__name__}: cannot merge, as it holds {list(ours)}, not {list(theirs)}.")
    for path, held in ours.items():
        merge_into(held, theirs[path])
