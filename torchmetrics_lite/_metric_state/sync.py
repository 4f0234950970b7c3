"""When a metric's state is combined over the ranks, and the cache of that."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from .._common.devices import CPU
from . import collectives, ranks
from .collectives import Part
from .gaps import NO_GAPS
from .ledger import Ledger
from .store import Slot, Store, Values

Gather: TypeAlias = Callable[..., list[Tensor]]  # a `dist_sync_fn`


def is_distributed(ledger: Ledger) -> bool:
    options = ledger.options
    available = (options.distributed_available_fn or ranks.initialized)()
    return available and (options.dist_sync_fn is not None or ranks.world_size(options.process_group) > 1)


def syncs_on_step(ledger: Ledger) -> bool:
    return ledger.options.dist_sync_on_step and is_distributed(ledger)


def can_refuse_now(ledger: Ledger) -> bool:
    """One rank that raises alone would leave the others waiting in their next collective."""
    return ranks.world_size(ledger.options.process_group) < 2


def _part(ledger: Ledger, store: Store) -> Part:
    back_on_cpu = ledger.options.compute_on_cpu and bool(store.lengths())
    return Part(store.slots, store.values, store.device, back_on_cpu, ledger.description, ledger.owner, store)


def gather(ledger: Ledger, store: Store) -> Values:
    """A state of this metric's kind, over all ranks."""
    options = ledger.options
    return collectives.synchronise([_part(ledger, store)], options.process_group, options.dist_sync_fn)[0]


def gather_step(ledger: Ledger, own: Values, tally: Tensor) -> tuple[Values, Tensor]:
    """A batch's own state over all ranks, and with it the sum of their running tallies."""
    store, options = ledger.store, ledger.options
    tallied = Part({"tally": Slot(torch.zeros_like(tally), "sum", zeros=True)}, {"tally": tally}, store.device)
    parts = [Part(store.slots, own, store.device, False, ledger.description, ledger.owner), tallied]
    whole, tallies = collectives.synchronise(parts, options.process_group, options.dist_sync_fn)
    return whole, tallies["tally"]


def _cached_state(ledger: Ledger) -> Values | None:
    return ledger.synced[1] if ledger.synced is not None and ledger.synced[0] is ledger.stamp() else None


def syncs_on_compute(ledger: Ledger) -> bool:
    has_own_state = ledger.local is None and not ledger.stays_local and len(ledger.store.slots) > 0
    return has_own_state and ledger.options.sync_on_compute and is_distributed(ledger)


def _needs_sync(ledger: Ledger) -> bool:
    return syncs_on_compute(ledger) and _cached_state(ledger) is None


def state_of_all_ranks(ledger: Ledger) -> Values:
    """The state that results are made of. It is kept until the next change."""
    if _needs_sync(ledger):
        values = gather(ledger, ledger.store)
        ledger.synced = ledger.stamp(), values
    else:
        values = (ledger.local is None and _cached_state(ledger)) or ledger.store.values
    return values


class Stream(NamedTuple):
    """What is known of the batches behind a state, beside its values."""

    touched: bool = True
    further_axes: bool = False
    loss: str | None = None  # why rows are missing, if any are


def stream_behind(ledger: Ledger, values: Values) -> Stream:
    """`values` are those of `state_of_all_ranks`."""
    store, options = ledger.store, ledger.options
    if ledger.in_forward:
        return Stream(True, store.further_axes)
    is_local = values is store.values
    touched, gaps = (not store.is_empty, store.gaps) if is_local else store.of_all_ranks
    if gaps is NO_GAPS:
        return Stream(touched, store.further_axes)
    may_sync = options.sync_on_compute and (options.distributed_available_fn or (lambda: True))()
    needs_all_shares = not ledger.stays_local and (store.holds_all_ranks or may_sync)
    return Stream(touched, store.further_axes, gaps.reason(needs_all_shares))


def _sets_that_may_share(ledgers: Sequence[Ledger]) -> list[list[Ledger]]:
    """The sets of ledgers that may share a store. They are the same on every rank, however that rank's do share."""
    sets: dict[Any, list[Ledger]] = {}
    for ledger in ledgers:
        description = json.dumps(ledger.description) if ledger.description else id(ledger)
        options = replace(ledger.options, dist_sync_on_step=False)
        sets.setdefault((description, tuple(ledger.store.slots), options), []).append(ledger)
    return list(sets.values())


def _roll_call(names: Sequence[str], sets: Sequence[Sequence[Ledger]]) -> Part:
    """Names the members, and counts for each set the ranks on which its members do not all share one store."""
    apart = [any(ledger.store is not members[0].store for ledger in members) for members in sets]
    flags, device = torch.tensor(apart, dtype=torch.int64, device=CPU), sets[0][0].store.device
    slots, values = {"apart": Slot(torch.zeros_like(flags), "sum")}, {"apart": flags.to(device)}
    return Part(slots, values, device, True, {"the list of members": list(names)}, "MetricCollection")


def _gather_together(members: Mapping[str, Ledger], group: Any, gather_with: Gather | None) -> dict[Ledger, Values]:
    """The members' states over all ranks, in the same few collectives. `group` and `gather_with` replace their own."""
    names = sorted(members)  # Ranks may list them in any order.
    rounds: dict[Any, list[list[Ledger]]] = {}
    for alike in _sets_that_may_share(list(dict.fromkeys(members[name] for name in names))):
        options = alike[0].options
        rounds.setdefault((group or options.process_group, gather_with or options.dist_sync_fn), []).append(alike)
    found: dict[Ledger, Values] = {}
    for channel, sets in rounds.items():
        parts = [_roll_call(names, sets), *(_part(alike[0], alike[0].store) for alike in sets)]
        roll_call, *synced = collectives.synchronise(parts, *channel)
        apart = [
            ledger for alike, is_apart in zip(sets, roll_call["apart"].tolist()) if is_apart for ledger in alike[1:]
        ]
        found.update({ledger: values for alike, values in zip(sets, synced) for ledger in alike})
        if apart:
            found.update(zip(apart, collectives.synchronise([_part(x, x.store) for x in apart], *channel)))
    return found


def synchronise_together(members: Mapping[str, Ledger]) -> None:
    """Fills the caches of these members, so that `compute` finds their states."""
    if any(map(_needs_sync, members.values())):
        cached = {
            name: ledger
            for name, ledger in members.items()
            if syncs_on_compute(ledger) and ledger.options.compute_with_cache and not ledger.store.captured
        }
        for ledger, values in _gather_together(cached, None, None).items():
            ledger.synced, ledger.computed = (ledger.stamp(), values), None


def show_synced_states(
    members: Mapping[str, Ledger], gather_with: Gather | None, group: Any, available: Callable[[], bool] | None
) -> None:
    """Lets each member show the state of all ranks. The arguments replace the members' own options."""
    with_ranks = {
        name: ledger
        for name, ledger in members.items()
        if ledger.store.slots and (available() if available else is_distributed(ledger))
    }
    if len(with_ranks) == 1:  # It needs no roll call.
        (ledger,) = with_ranks.values()
        channel = group or ledger.options.process_group, gather_with or ledger.options.dist_sync_fn
        found = {ledger: collectives.synchronise([_part(ledger, ledger.store)], *channel)[0]}
    else:
        found = _gather_together(with_ranks, group, gather_with)
    for ledger in dict.fromkeys(members.values()):
        store = ledger.store
        ledger.local = store
        ledger.store = store.showing_synced(found[ledger]) if ledger in found else store.showing(store.values)
