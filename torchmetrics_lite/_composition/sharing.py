"""Runs the built-in members of a collection, so that each distinct statistic reads a batch once."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from .._accumulation.evaluator import Evaluator
from .._common.devices import CPU, refuse_during_capture
from .._metric_state.ledger import Ledger
from .._metric_state.store import Store
from .._metric_state.transaction import Transaction, all_or_none


class Group(NamedTuple):
    store: Store
    members: list[Evaluator]


class SharingGroups:
    """Which evaluators share a store."""

    def __init__(self, evaluators: Sequence[Evaluator], share: bool) -> None:
        alike: dict[Hashable, list[Evaluator]] = {}
        for evaluator in evaluators:
            alike.setdefault(evaluator.sharing_key(), []).append(evaluator)
        self.evaluators = list(evaluators)
        self.groups = [group for members in alike.values() for group in _group(members, share)]
        self.grows = not all(evaluator.traceable for evaluator in evaluators)
        self._have_parted = share and len(self.groups) > len(alike)

    def is_current(self) -> bool:
        """False once a member was changed alone, which may include its settings, or parted members are empty again."""
        may_rejoin = self._have_parted and not torch.compiler.is_compiling()
        for store, members in self.groups:
            if store.sharers != len(members) or (may_rejoin and not store.touched):
                return False
            for member in members:
                if member.ledger.store is not store:
                    return False
        return True

    def stage(
        self, work: Transaction, args: Sequence[Any], keywords: Mapping[int, Mapping[str, Any]]
    ) -> dict[int, Any]:
        """`keywords` has those of each evaluator's ledger, by its id. Returns what each store's leader gave."""
        for evaluator in self.evaluators:
            evaluator.ledger.require_local_state()
        return {
            id(store): members[0].stage(work, args, keywords.get(id(members[0].ledger), {}), members)
            for store, members in self.groups
        }

    def forward(self, args: Sequence[Any], keywords: Mapping[int, Mapping[str, Any]]) -> dict[int, Any]:
        """Adds a batch, and returns each evaluator's result for it, by its ledger's id."""
        own = all_or_none(self.stage, args, keywords, scores_batch=True)
        # In the members' order, which is the same on every rank however they share.
        return {id(each.ledger): each.step_result(own[id(each.ledger.store)]) for each in self.evaluators}

    def read_once(self, begin: bool) -> None:
        for store, _ in self.groups:
            store.read_once(begin)

    def reset(self) -> None:
        for store, members in self.groups:
            store.reset()
            for member in members:
                member.ledger.forget()

    def rejoin_equal_stores(self) -> None:
        """Lets members that count alike share again if their states are the same, as after loading."""
        leaders: dict[Hashable, list[Store]] = {}
        for store, members in self.groups:
            earlier = leaders.setdefault(members[0].sharing_key(), [])
            if (twin := next((other for other in earlier if other.equals(store)), None)) is None:
                earlier.append(store)
            else:
                hand_over([member.ledger for member in members], twin)


def _group(members: Sequence[Evaluator], share: bool) -> list[Group]:
    """Joins those that are empty. The others keep sharing as far as they do."""
    empty = [member.ledger for member in members if member.ledger.store.is_empty and member.ledger.local is None]
    if share and any(ledger.store is not empty[0].store for ledger in empty):
        model = max((ledger.store for ledger in empty), key=lambda store: store.device != CPU)
        refuse_during_capture(model.device)
        hand_over(empty, model.emptied().unclaimed())
    by_store: dict[int, list[Evaluator]] = {}
    for member in members:
        by_store.setdefault(id(member.ledger.store), []).append(member)
    for sharers in by_store.values():
        claim([sharer.ledger for sharer in sharers])
    return [Group(sharers[0].ledger.store, sharers) for sharers in by_store.values()]


def claim(ledgers: Sequence[Ledger]) -> Store:
    """Makes sure that the store which these share serves nobody else, and returns it."""
    if ledgers[0].store.sharers != len(ledgers):
        hand_over(ledgers, ledgers[0].store.copy().unclaimed())
    return ledgers[0].store


def hand_over(ledgers: Sequence[Ledger], store: Store) -> None:
    for ledger in ledgers:
        ledger.store = ledger.store.hand_over(store)
