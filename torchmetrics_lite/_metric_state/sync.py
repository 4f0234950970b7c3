"""When a metric's state is combined over the ranks, and the cache of that."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from .._common.devices import CPU
from . import collectives, ranks
from .collectives import Contribution
from .metric_state import MetricState
from .missing_rows import NONE_MISSING
from .slots import Slot, Values
from .store import Store

Gather: TypeAlias = Callable[..., list[Tensor]]  # a `dist_sync_fn`


def is_distributed(state: MetricState) -> bool:
    options = state.options
    available = (options.distributed_available_fn or ranks.initialized)()
    return available and (options.dist_sync_fn is not None or ranks.world_size(options.process_group) > 1)


def syncs_on_step(state: MetricState) -> bool:
    return state.options.dist_sync_on_step and is_distributed(state)


def can_refuse_now(state: MetricState) -> bool:
    """One rank that raises alone would leave the others waiting in their next collective."""
    return ranks.world_size(state.options.process_group) < 2


def _contribution(state: MetricState, store: Store) -> Contribution:
    back_on_cpu = state.options.compute_on_cpu and bool(store.lengths())
    return Contribution(
        store.slots, store.values, store.device, back_on_cpu, state.config, state.owner, store, state.names
    )


def gather(state: MetricState, store: Store) -> Values:
    """A state of this metric's kind, over all ranks."""
    options = state.options
    return collectives.synchronise([_contribution(state, store)], options.process_group, options.dist_sync_fn)[0]


def gather_step(state: MetricState, own: Values, tally: Tensor) -> tuple[Values, Tensor]:
    """A batch's own state over all ranks, and with it the sum of their running tallies."""
    store, options = state.store, state.options
    tallied = Contribution({"tally": Slot(torch.zeros_like(tally), "sum", zeros=True)}, {"tally": tally}, store.device)
    contributions = [Contribution(store.slots, own, store.device, False, state.config, state.owner), tallied]
    whole, tallies = collectives.synchronise(contributions, options.process_group, options.dist_sync_fn)
    return whole, tallies["tally"]


def _cached_state(state: MetricState) -> Values | None:
    return state.synced[1] if state.synced is not None and state.synced[0] is state.stamp() else None


def syncs_on_compute(state: MetricState) -> bool:
    has_own_state = state.local is None and not state.stays_local and len(state.store.slots) > 0
    return has_own_state and state.options.sync_on_compute and is_distributed(state)


def _needs_sync(state: MetricState) -> bool:
    return syncs_on_compute(state) and _cached_state(state) is None


def state_of_all_ranks(state: MetricState) -> Values:
    """The state that results are made of. It is kept until the next change."""
    if _needs_sync(state):
        values = gather(state, state.store)
        state.synced = state.stamp(), values
    else:
        values = (state.local is None and _cached_state(state)) or state.store.values
    return values


class Stream(NamedTuple):
    """What is known of the batches behind a state, beside its values."""

    touched: bool = True
    extra_dims: bool = False
    loss: str | None = None  # why rows are missing, if any are


def stream_behind(state: MetricState, values: Values) -> Stream:
    """`values` are those of `state_of_all_ranks`."""
    store, options = state.store, state.options
    if state.in_forward:
        return Stream(True, store.extra_dims)
    is_local = values is store.values
    touched, missing_rows = (not store.is_empty, store.missing_rows) if is_local else store.of_all_ranks
    if missing_rows is NONE_MISSING:
        return Stream(touched, store.extra_dims)
    may_sync = options.sync_on_compute and (options.distributed_available_fn or (lambda: True))()
    needs_all_shares = not state.stays_local and (store.holds_all_ranks or may_sync)
    return Stream(touched, store.extra_dims, missing_rows.reason(needs_all_shares))


def _sets_that_may_share(states: Sequence[MetricState]) -> list[list[MetricState]]:
    """The sets of states that may share a store. They are the same on every rank, however that rank's do share."""
    sets: dict[Any, list[MetricState]] = {}
    for state in states:
        config = json.dumps(state.config) if state.config else id(state)
        options = replace(state.options, dist_sync_on_step=False)
        sets.setdefault((config, tuple(state.store.slots), options), []).append(state)
    return list(sets.values())


def _roll_call(members: Mapping[str, MetricState], sets: Sequence[Sequence[MetricState]]) -> Contribution:
    """Names the members, and counts for each set the ranks on which its members do not all share one store."""
    apart = [any(state.store is not alike[0].store for state in alike) for alike in sets]
    flags, device = torch.tensor(apart, dtype=torch.int64, device=CPU), sets[0][0].store.device
    slots, values = {"apart": Slot(torch.zeros_like(flags), "sum")}, {"apart": flags.to(device)}
    names = {f"{kind} of {name}": own for name, state in members.items() for kind, own in state.names.items()}
    return Contribution(
        slots, values, device, True, {"the list of members": sorted(members)}, "MetricCollection", None, names
    )


def _gather_together(
    members: Mapping[str, MetricState], group: Any, gather_with: Gather | None
) -> dict[MetricState, Values]:
    """The members' states over all ranks, in the same few collectives. `group` and `gather_with` replace their own."""
    names = sorted(members)  # Ranks may list them in any order.
    rounds: dict[Any, list[list[MetricState]]] = {}
    for alike in _sets_that_may_share(list(dict.fromkeys(members[name] for name in names))):
        options = alike[0].options
        rounds.setdefault((group or options.process_group, gather_with or options.dist_sync_fn), []).append(alike)
    found: dict[MetricState, Values] = {}
    for channel, sets in rounds.items():
        contributions = [_roll_call(members, sets), *(_contribution(alike[0], alike[0].store) for alike in sets)]
        roll_call, *synced = collectives.synchronise(contributions, *channel)
        apart = [state for alike, is_apart in zip(sets, roll_call["apart"].tolist()) if is_apart for state in alike[1:]]
        found.update({state: values for alike, values in zip(sets, synced) for state in alike})
        if apart:
            found.update(zip(apart, collectives.synchronise([_contribution(x, x.store) for x in apart], *channel)))
    return found


def synchronise_together(members: Mapping[str, MetricState]) -> None:
    """Fills the caches of these members, so that `compute` finds their states."""
    if any(map(_needs_sync, members.values())):
        cached = {
            name: state
            for name, state in members.items()
            if syncs_on_compute(state) and state.options.compute_with_cache and not state.store.captured
        }
        for state, values in _gather_together(cached, None, None).items():
            state.synced, state.computed = (state.stamp(), values), None


def show_synced_states(
    members: Mapping[str, MetricState], gather_with: Gather | None, group: Any, available: Callable[[], bool] | None
) -> None:
    """Lets each member show the state of all ranks. The arguments replace the members' own options."""
    with_ranks = {
        name: state
        for name, state in members.items()
        if state.store.slots and (available() if available else is_distributed(state))
    }
    if len(with_ranks) == 1:  # It needs no roll call.
        (state,) = with_ranks.values()
        channel = group or state.options.process_group, gather_with or state.options.dist_sync_fn
        found = {state: collectives.synchronise([_contribution(state, state.store)], *channel)[0]}
    else:
        found = _gather_together(with_ranks, group, gather_with)
    for state in dict.fromkeys(members.values()):
        store = state.store
        state.local = store
        state.store = store.showing_synced(found[state]) if state in found else store.showing(store.values)
