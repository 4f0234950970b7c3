"""Loads a metric's part of a state dict, whether we saved it or torchmetrics did."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from .._common.errors import warn
from .._interop import torchmetrics_states
from .._metric_state import checkpoint
from .._metric_state.checkpoint import Checkpoint
from .._metric_state.metric_state import MetricState, has_metric_state, state_of
from .._metric_state.ranks import own_rank, world_size
from .._metric_state.store import Saved


def _own_entries(metric: nn.Module, state_dict: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Without the prefix. A subclass's parameters and buffers are left to torch."""
    state = state_of(metric)
    entries = {key.removeprefix(prefix): value for key, value in state_dict.items() if key.startswith(prefix)}
    return {
        key: value
        for key, value in entries.items()
        if (checkpoint.is_entry(state, key) or torchmetrics_states.is_raw_state(state, key))
        and not (key in metric._parameters or key in metric._buffers)
    }


def read(metric: nn.Module, state_dict: Mapping[str, Any], prefix: str) -> Checkpoint | None:
    """What the metric would load, or None if there is nothing for it. Raises if the state is refused."""
    state, entries = state_of(metric), _own_entries(metric, state_dict, prefix)
    if not entries:
        return None
    return (
        torchmetrics_states.read(state, entries)
        if torchmetrics_states.are_theirs(state, entries)
        else checkpoint.read(state, entries)
    )


def by_child(state_dict: Mapping[str, Any], prefix: str) -> dict[str, dict[str, Any]]:
    """The entries of each submodule, without their prefix."""
    found: dict[str, dict[str, Any]] = {}
    for key, value in state_dict.items():
        name, dot, rest = key.removeprefix(prefix).partition(".")
        if dot and key.startswith(prefix):
            found.setdefault(name, {})[rest] = value
    return found


def check_held(holder: nn.Module, state_dict: Mapping[str, Any], prefix: str) -> None:
    """Raises if any metric within `holder` would refuse its part."""
    if children := dict(holder.named_children()):
        for name, entries in by_child(state_dict, prefix).items():
            if name in children:
                check(children[name], entries)


def check(module: nn.Module, entries: dict[str, Any]) -> None:
    """As `check_held`, for the module too, given its entries without a prefix."""
    if has_metric_state(module):
        module._tree_upgrade_entries(entries, "")  # type: ignore[operator]
        if read(module, entries, "") is not None:
            state_of(module).require_local_state()
    check_held(module, entries, "")


def _own_share(state: MetricState, found: Checkpoint) -> Saved:
    """Another rank's rows would be counted once per rank. A lone process may load any rank's, to merge them."""
    if found.rank == own_rank() or world_size() == 1 or state.stays_local:
        return found.state
    return Saved({}, missing_rows=found.state.missing_rows.left_to_another(own_rank(state.options.process_group)))


def load(metric: nn.Module, state_dict: dict[str, Any], prefix: str) -> None:
    """Takes the metric's entries out of `state_dict`: torch's own copy, in which it would find them unexpected."""
    torchmetrics_states.rename_held_metric(metric, state_dict, prefix)
    state, found = state_of(metric), read(metric, state_dict, prefix)
    if found is None:
        if state.persistent:
            warn(f"{state.owner} is persistent, but the state dict holds no state for it, so it keeps its own.")
        return
    state.writable_store().restore(_own_share(state, found), state.options.compute_on_cpu)
    for key in _own_entries(metric, state_dict, prefix):
        del state_dict[prefix + key]
    if found.loss is not None:
        warn(f"{state.owner}: results are NaN until reset(), as the saved state {found.loss}.")


def take_assigned(metric: nn.Module, key: str, entry: Tensor) -> None:
    """Hugging Face's `from_pretrained` assigns each entry as a parameter. The state loads once all have come."""
    state = state_of(metric)
    if key in state.store.slots and state.store.slots[key].added:  # It may also be a subclass's own assignment.
        state.store.assign(key, entry)
    state.arriving[key] = entry
    if checkpoint.MANIFEST in state.arriving and state.arriving.keys() >= checkpoint.save(state).keys():
        entries, state.arriving = state.arriving, {}
        load(metric, entries, "")
