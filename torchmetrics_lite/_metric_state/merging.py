"""Checks that another state fits a metric, and prepares to add it."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._common.errors import InvalidInputError
from .._common.names import clash_of
from .checkpoint import differences
from .metric_state import has_metric_state, state_of
from .slots import GROWING, Slot
from .store import Store
from .transaction import Transaction, stage_merge


def _fitted(owner: str, name: str, slot: Slot, value: Any) -> Any:
    """The value of a built-in state in that state's own dtype, on which the kernels rely."""
    if not slot.zeros or slot.default is None:
        return value
    if not isinstance(value, Tensor) or not slot.takes(value.shape):
        raise ValueError(f"{owner}: cannot merge, as state {name!r} has another shape.")
    converted = value.to(slot.default.dtype)
    if not (value.dtype == converted.dtype or converted.is_floating_point() or torch.equal(converted, value)):
        raise ValueError(f"{owner}: cannot merge, as state {name!r} must hold whole numbers.")
    return converted


def require_joinable(owner: str, store: Store, incoming: Mapping[str, Any]) -> None:
    """A built-in list is read as one tensor, so a piece with rows of another shape would spoil it for good."""
    for name, pieces in incoming.items():
        ours = store.values.get(name)
        if isinstance(ours, list) and ours and len(pieces) and store.slots[name] is GROWING:
            have, got = ours[0].shape[1:], (pieces[0] if isinstance(pieces, list) else pieces).shape[1:]
            if have != got:
                shapes = f"its rows have shape {tuple(have)}, but the new ones {tuple(got)}"
                raise InvalidInputError(f"{owner}: {shapes}. They are joined along the first axis.")


def require_same_names(metric: Any, incoming: Any) -> None:
    ours, theirs = state_of(metric), state_of(incoming)
    has_rows = not theirs.store.is_empty or not theirs.store.slots  # A wrapper's rows are in the metrics within.
    if has_rows and (clash := clash_of(theirs.names, ours.names)):
        raise ValueError(f"{ours.owner}: cannot merge a state that was counted under other names: {clash}.")


def stage_names(work: Transaction, store: Store, incoming: Any) -> None:
    """The names that the incoming rows were counted under stay with them."""
    if has_metric_state(incoming) and not state_of(incoming).store.is_empty:
        work.commits.append((store.learn_names, state_of(incoming).names))


def incoming_store(metric: Any, incoming: Any) -> Store:
    """The state of another metric, or its `metric_state`, once it is known to fit."""
    state = state_of(metric)
    owner, slots = state.owner, state.store.slots
    if isinstance(incoming, Mapping):
        devices = [value.device for value in incoming.values() if isinstance(value, Tensor) and not value.is_cpu]
        other = Store.holding(slots, devices[0] if devices else state.store.device, dict(incoming))
    elif not has_metric_state(incoming):
        raise ValueError(f"{owner}: cannot merge a {type(incoming).__name__}. Pass a metric or its metric_state.")
    else:
        if changed := differences(state_of(incoming).config, state.config):
            raise ValueError(f"{owner}: cannot merge a state that was counted under other settings: {changed}.")
        if not state.config and not isinstance(incoming, type(metric)):
            raise ValueError(f"{owner}: cannot merge the state of a {type(incoming).__name__}.")
        other = state_of(incoming).store
        require_same_names(metric, incoming)
    for name in {*slots, *other.values}:
        if name not in slots or (other.values.get(name) is None and not slots[name].lazy):
            raise ValueError(f"{owner}: cannot merge, as only one side has a state {name!r}.")
        if slots[name].lazy and slots[name].zeros and name in other.values.keys() & state.store.values.keys():
            _fitted(owner, name, Slot(state.store.values[name], "sum", zeros=True), other.values[name])
    require_joinable(owner, state.store, other.values)
    if not state.store.is_mergeable:
        raise ValueError(f"{owner}: cannot merge a tensor state whose dist_reduce_fx is None.")
    if isinstance(incoming, Mapping):
        fitted = {name: _fitted(owner, name, slots[name], value) for name, value in incoming.items()}
        return other.showing(fitted)
    return other


def stage_incoming(work: Transaction, metric: Any, incoming: Any) -> None:
    """Of another metric's own state, or its `metric_state`."""
    state, other = state_of(metric), incoming_store(metric, incoming)
    stage_merge(work, state.writable_store(), other, state.options.compute_on_cpu)
    stage_names(work, state.store, incoming)
