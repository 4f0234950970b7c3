"""Checks that another state fits a metric, and prepares to add it."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .checkpoint import differences
from .ledger import Ledger, has_ledger, ledger_of
from .store import Slot, Store
from .transaction import Pending, PendingMerge


def _fitted(owner: str, name: str, slot: Slot, value: Any) -> Any:
    """The value of a built-in state in that state's own dtype, on which the kernels rely."""
    if not slot.zeros or slot.default is None:
        return value
    if not isinstance(value, Tensor) or value.shape != slot.default.shape:
        raise ValueError(f"{owner}: cannot merge, as state {name!r} has another shape.")
    converted = value.to(slot.default.dtype)
    if not (value.dtype == converted.dtype or converted.is_floating_point() or torch.equal(converted, value)):
        raise ValueError(f"{owner}: cannot merge, as state {name!r} must hold whole numbers.")
    return converted


def incoming_store(metric: Any, incoming: Any) -> Store:
    """The state of another metric, or its `metric_state`, once it is known to fit."""
    ledger = ledger_of(metric)
    owner, slots = ledger.owner, ledger.store.slots
    if isinstance(incoming, Mapping):
        devices = [value.device for value in incoming.values() if isinstance(value, Tensor) and not value.is_cpu]
        other = Store.holding(slots, devices[0] if devices else ledger.store.device, dict(incoming))
    elif not has_ledger(incoming):
        raise ValueError(f"{owner}: cannot merge a {type(incoming).__name__}. Pass a metric or its metric_state.")
    else:
        if changed := differences(ledger_of(incoming).description, ledger.description):
            raise ValueError(f"{owner}: cannot merge a state that was counted under other settings: {changed}.")
        if not ledger.description and not isinstance(incoming, type(metric)):
            raise ValueError(f"{owner}: cannot merge the state of a {type(incoming).__name__}.")
        other = ledger_of(incoming).store
    for name in {*slots, *other.values}:
        if name not in slots or (other.values.get(name) is None and not slots[name].lazy):
            raise ValueError(f"{owner}: cannot merge, as only one side has a state {name!r}.")
    if not ledger.store.is_mergeable:
        raise ValueError(f"{owner}: cannot merge a tensor state whose dist_reduce_fx is None.")
    if isinstance(incoming, Mapping):
        fitted = {name: _fitted(owner, name, slots[name], value) for name, value in incoming.items()}
        return other.showing(fitted)
    return other


def stage_merge(ledger: Ledger, store: Store, other: Store) -> list[Pending]:
    """Nothing, if the other state has seen nothing and holds what it began with."""
    if other.is_empty and all(slot.zeros or slot.default is None for slot in other.slots.values()):
        return []
    return [PendingMerge(store, other, ledger.options.compute_on_cpu)]
