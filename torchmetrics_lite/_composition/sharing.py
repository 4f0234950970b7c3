"""Lets the built-in members of a collection share stores, so that each distinct statistic reads a batch once."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import torch

from .._accumulation.evaluator import Evaluator
from .._common.devices import CPU, refuse_during_capture
from .._metric_state.metric_state import MetricState
from .._metric_state.store import Store


class SharedStore(NamedTuple):
    store: Store
    members: list[Evaluator]


class Sharing:
    """Which evaluators share a store."""

    def __init__(self, evaluators: Sequence[Evaluator], share: bool) -> None:
        alike: dict[Hashable, list[Evaluator]] = {}
        for evaluator in evaluators:
            alike.setdefault(evaluator.sharing_key(), []).append(evaluator)
        self.stores = [shared for members in alike.values() for shared in _shared_stores(members, share)]
        self.showing = [x.state for x in evaluators if x.state.local is not None]  # another state than their own
        self._have_split = share and len(self.stores) > len(alike)

    def is_current(self) -> bool:
        """False once a member was changed alone, which may include its settings, or split members are empty again."""
        may_rejoin = self._have_split and not torch.compiler.is_compiling()
        for store, members in self.stores:
            if store.sharers != len(members) or (may_rejoin and not store.touched):
                return False
            for member in members:
                if member.state.store is not store:
                    return False
        return True

    def read_once(self, begin: bool) -> None:
        for store, _ in self.stores:
            store.read_once(begin)

    def reset(self) -> None:
        for store, members in self.stores:
            store.reset()
            for member in members:
                member.forget()

    def rejoin_equal_stores(self) -> None:
        """Lets members that count alike share again if their states are the same, as after loading."""
        leaders: dict[Hashable, list[Store]] = {}
        for store, members in self.stores:
            earlier = leaders.setdefault(members[0].sharing_key(), [])
            if (twin := next((other for other in earlier if other.equals(store)), None)) is None:
                earlier.append(store)
            else:
                hand_over([member.state for member in members], twin)


def _shared_stores(members: Sequence[Evaluator], share: bool) -> list[SharedStore]:
    """Joins those that are empty. The others keep sharing as far as they do."""
    empty = [member.state for member in members if member.state.store.is_empty and member.state.local is None]
    if share and any(state.store is not empty[0].store for state in empty):
        model = max((state.store for state in empty), key=lambda store: store.device != CPU)
        refuse_during_capture(model.device)
        joint = model.emptied().unclaimed()
        joint.inherit(model.missing_rows, False)
        hand_over(empty, joint)
    by_store: dict[int, list[Evaluator]] = {}
    for member in members:
        by_store.setdefault(id(member.state.store), []).append(member)
    for sharers in by_store.values():
        claim([sharer.state for sharer in sharers])
    return [SharedStore(sharers[0].state.store, sharers) for sharers in by_store.values()]


def claim(states: Sequence[MetricState]) -> Store:
    """Makes sure that the store which these share serves nobody else, and returns it."""
    if states[0].store.sharers != len(states):
        hand_over(states, states[0].store.copy().unclaimed())
    return states[0].store


def hand_over(states: Sequence[MetricState], store: Store) -> None:
    for state in states:
        state.store = state.store.hand_over(store)
