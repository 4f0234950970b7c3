"""Hands a collection's batches and merges to its members: first to all built-in ones at once, then to the others."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .._accumulation.evaluator import evaluator_of
from .._common.errors import InvalidInputError, warn
from .._interop import peer
from .._metric_state import merging
from .._metric_state.ledger import Ledger, has_ledger, ledger_of
from .._metric_state.store import Store
from .._metric_state.transaction import Transaction, all_or_none, stage_merge
from ..metric import Metric
from ..wrappers._presenting import inner, presented_step
from .sharing import SharingGroups, claim


def _key(metric: Metric) -> int:
    """What tells members apart. For ours it is the id of the ledger, by which `SharingGroups` knows them."""
    return id(ledger_of(metric)) if has_ledger(metric) else id(metric)


class Members:
    """It is valid while its `sharing` is current."""

    def __init__(self, metrics: Sequence[Metric], share: bool) -> None:
        self.metrics = tuple(metrics)
        self.keys = [_key(inner(metric)) for metric in metrics]
        self.distinct = dict(zip(self.keys, map(inner, metrics)))
        self.taken = {key: peer.keywords_of(type(metric).update) for key, metric in self.distinct.items()}
        evaluators = {key: evaluator_of(metric) for key, metric in self.distinct.items()}
        self.sharing = SharingGroups([each for each in evaluators.values() if each is not None], share)
        self.others = {key: metric for key, metric in self.distinct.items() if evaluators[key] is None}

    def _keywords_by_member(self, kwargs: Mapping[str, Any]) -> dict[int, Mapping[str, Any]]:
        if not kwargs:
            return {}
        selected: dict[int, Mapping[str, Any]] = {}
        for key, taken in self.taken.items():
            selected[key] = {name: value for name, value in kwargs.items() if taken is None or name in taken}
            if kwargs.get("sample_weight") is not None and "sample_weight" not in selected[key]:
                owner = type(self.distinct[key]).__name__
                raise InvalidInputError(f"{owner} cannot weigh rows, so it does not take sample_weight.")
        if not torch.compiler.is_compiling():
            for name, value in kwargs.items():
                if value is not None and not any(name in keywords for keywords in selected.values()):
                    warn(f"MetricCollection: no member takes the keyword {name!r}, so it has no effect.")
        return selected

    def update(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        if self.sharing.grows and torch.compiler.is_compiling():
            return torch.compiler.disable(self.update)(args, kwargs)  # type: ignore[no-any-return]
        keywords = self._keywords_by_member(kwargs)
        all_or_none(self.sharing.stage, args, keywords)
        for key, metric in self.others.items():
            metric.update(*args, **keywords.get(key, {}))

    def forward(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """Each metric's result for the batch."""
        if self.sharing.grows and torch.compiler.is_compiling():
            return torch.compiler.disable(self.forward)(args, kwargs)  # type: ignore[no-any-return]
        keywords = self._keywords_by_member(kwargs)
        results = self.sharing.forward(args, keywords)
        for key, metric in self.others.items():
            results[key] = metric(*args, **keywords.get(key, {}))
        return [presented_step(metric, results[key]) for metric, key in zip(self.metrics, self.keys)]

    def compute(self) -> list[Any]:
        try:
            self.sharing.read_once(begin=True)
            return [metric.compute() for metric in self.metrics]
        finally:
            self.sharing.read_once(begin=False)

    def reset(self) -> None:
        self.sharing.reset()
        for metric in self.others.values():
            metric.reset()
        for metric in filter(has_ledger, self.metrics):
            ledger_of(metric).forget()

    def merge(self, incoming: Sequence[Metric]) -> None:
        """Members that share a store go on sharing it if their counterparts share one too."""
        pairs = {id(inner(ours)): (inner(ours), inner(theirs)) for ours, theirs in zip(self.metrics, incoming)}
        by_their_own_code = []
        merges: dict[tuple[int, int], tuple[list[Ledger], Store]] = {}
        for ours, theirs in pairs.values():
            if type(ours).merge_state is not Metric.merge_state:
                by_their_own_code.append((ours, theirs))
                continue
            ledger, other = ledger_of(ours), merging.incoming_store(ours, theirs)
            ledger.require_local_state()
            merges.setdefault((id(ledger.store), id(other)), ([], other))[0].append(ledger)

        def stage(work: Transaction) -> None:
            for ledgers, other in merges.values():
                stage_merge(work, claim(ledgers), other, ledgers[0].options.compute_on_cpu)

        all_or_none(stage)
        for ours, theirs in by_their_own_code:
            ours.merge_state(theirs)
