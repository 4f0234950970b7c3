"""Runs the members of a collection so that each distinct statistic reads a batch once."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from .._devices import refuse_during_capture
from .._errors import InvalidInputError
from .._runtime import collectives
from .._state import CPU, Part, Slot, Store, Values
from .._statistics.inputs import Batch
from ..classification._metric import ClassificationMetric
from ..metric import Metric
from ..wrappers import ClasswiseWrapper


class Group(NamedTuple):
    store: Store
    members: list[ClassificationMetric[Any]]


def inner(metric: Metric) -> Metric:
    return metric.metric if type(metric) is ClasswiseWrapper else metric


@functools.cache
def _keywords(update: Callable[..., Any]) -> frozenset[str] | None:
    """The keywords that an `update` takes; None for any."""
    parameters = inspect.signature(update).parameters.values()
    return None if any(p.kind is p.VAR_KEYWORD for p in parameters) else frozenset(p.name for p in parameters)


class Plan:
    """Which members share a state. It holds while each of them keeps its store."""

    def __init__(self, metrics: Sequence[Metric], share: bool) -> None:
        self.metrics, self.share = tuple(metrics), share
        self.keywords = {id(inner(metric)): _keywords(type(inner(metric)).update) for metric in metrics}
        self.alike, self.others = _sort_out(metrics)
        self.groups = [group for members in self.alike for group in _group(members, share)]
        self.kernel_only = not self.others and all(members[0]._statistic.kernel_only for members in self.alike)
        self.grows = any(members[0]._statistic.grows for members in self.alike)

    def holds(self) -> bool:
        """False once a member was changed alone, which may include its settings, or parted members are empty again."""
        apart = self.share and len(self.groups) > len(self.alike) and not torch.compiler.is_compiling()
        for store, members in self.groups:
            if store.sharers != len(members) or (apart and not store.touched):
                return False
            for metric in members:
                if metric._store is not store:
                    return False
        return True

    def _select(self, metric: Metric, kwargs: Mapping[str, Any]) -> Mapping[str, Any]:
        if not kwargs or (taken := self.keywords[id(metric)]) is None:
            return kwargs
        if kwargs.get("sample_weight") is not None and "sample_weight" not in taken:
            raise InvalidInputError(f"{type(metric).__name__} cannot weigh rows, so it does not take sample_weight.")
        return {name: value for name, value in kwargs.items() if name in taken}

    def _batches(self, groups: list[Group], args: Any, kwargs: Mapping[str, Any], keep_graph: bool) -> list[Any]:
        leaders = [members[0] for _, members in groups]
        for metric in leaders:
            if metric._local is not None:
                metric._own()  # Refuses if it shows its synced state.
        return [m._accept(*m._inputs(*args, **self._select(m, kwargs)), keep_graph) for m in leaders]

    def _count_again(self, preds: Any, target: Any) -> bool:
        """Counts by each group's short way, or, if one has none, changes nothing."""
        for index, (_, members) in enumerate(self.groups):
            if members[0]._local is not None or not members[0]._count_again(preds, target):
                for store, earlier in self.groups[:index]:
                    earlier[0]._withdraw(store.values, Batch(preds, target))
                return False
        for _, members in self.groups:
            members[0]._commit(None)
        return True

    def update(self, args: Any, kwargs: Mapping[str, Any]) -> None:
        usual = self.kernel_only and len(args) == 2 and not kwargs and not torch.compiler.is_compiling()
        # Taking a batch back would cost launches on a device.
        if usual and getattr(args[0], "is_cpu", False) and self._count_again(*args):
            return
        groups, commits = self.groups, []
        selected = [self._select(metric, kwargs) for metric in self.others]
        batches = self._batches(groups, args, kwargs, False)
        try:
            for (store, members), batch in zip(groups, batches):
                commits.append(members[0]._stage(store.values, batch, members))
        except InvalidInputError:
            for (store, members), batch, _ in zip(groups, batches, commits):
                members[0]._withdraw(store.values, batch)
            raise
        for (_, members), commit in zip(groups, commits):
            members[0]._commit(commit)
        for metric, keywords in zip(self.others, selected):
            metric.update(*args, **keywords)

    def forward(self, args: Any, kwargs: Mapping[str, Any]) -> list[Any]:
        """Each metric's result for the batch."""
        groups = self.groups
        selected = [self._select(metric, kwargs) for metric in self.others]
        batches = self._batches(groups, args, kwargs, True)
        counted = [members[0]._count_alone(batch, members) for (_, members), batch in zip(groups, batches)]
        states: dict[int, tuple[Values, Any, dict[Any, Any]]] = {}
        for (_, members), batch, own in zip(groups, batches, counted):
            members[0]._absorb(own)
            states |= dict.fromkeys(map(id, members), (own, batch, {}))
        # In the members' order, which is the same on every rank however they share.
        results = {id(m): m._score(*states[id(m)]) for members in self.alike for m in members}
        results |= {id(metric): metric(*args, **keywords) for metric, keywords in zip(self.others, selected)}
        return [results[id(m)] if inner(m) is m else m._step(results[id(inner(m))]) for m in self.metrics]

    def reset(self) -> None:
        for store, _ in self.groups:
            store.reset()
        for metric in self.others:
            metric.reset()
        for metric in self.metrics:
            metric._forget()
            inner(metric)._forget()

    def synchronise(self) -> None:
        """Syncs all members in the same collectives. What is sent does not depend on how this rank's members share."""
        if not any(inner(metric)._needs_sync() for metric in self.metrics):
            return
        rounds: dict[Any, list[Sequence[Metric]]] = {}
        alike, others = _sort_out(self.metrics)  # Options may have been set since the plan was made.
        every: list[Sequence[Metric]] = [*alike, *([metric] for metric in others)]
        for members in every:
            first = members[0]
            if first.compute_with_cache and not first._store.captured and any(m._needs_sync() for m in members):
                rounds.setdefault((first.process_group, first.dist_sync_fn), []).append(members)
        for (group, gather), sets in rounds.items():
            leaders = [members[0] for members in sets]
            apart = torch.tensor(
                [any(m._store is not members[0]._store for m in members) for members in sets], device=CPU
            ).long()
            flags = Part({"apart": Slot(torch.zeros_like(apart), "sum")}, {"apart": apart.to(leaders[0].device)}, CPU)
            *synced, verdict = collectives.synchronise([*(m._part(m._store) for m in leaders), flags], group, gather)
            for members, values, split in zip(sets, synced, verdict["apart"].tolist()):
                for metric in members:
                    whole: Values = metric._gather(metric._store) if split and metric is not members[0] else values
                    metric._synced, metric._computed = (metric._stamp(), whole), None


def _sort_out(metrics: Sequence[Metric]) -> tuple[list[list[ClassificationMetric[Any]]], list[Metric]]:
    """The sets of metrics that count alike, and the metrics that run code of their own."""
    alike: dict[Any, list[ClassificationMetric[Any]]] = {}
    others = []
    for metric in {id(inner(metric)): inner(metric) for metric in metrics}.values():
        if isinstance(metric, ClassificationMetric) and (key := metric._sharing_key()) is not None:
            alike.setdefault(key, []).append(metric)
        else:
            others.append(metric)
    return list(alike.values()), others


def _group(members: list[ClassificationMetric[Any]], share: bool) -> list[Group]:
    """Joins those that are empty. The others keep sharing as far as they do."""
    empty = [m for m in members if not (m._store.touched or m._store.captured) and m._local is None]
    if share and any(metric._store is not empty[0]._store for metric in empty):
        model = max(empty, key=lambda metric: metric.device != CPU)._store
        refuse_during_capture(model.device)
        _hand_over(empty, model.emptied())
    by_store: dict[int, list[ClassificationMetric[Any]]] = {}
    for metric in members:
        by_store.setdefault(id(metric._store), []).append(metric)
    for sharers in by_store.values():
        if sharers[0]._store.sharers != len(sharers):  # It also serves a metric that is not ours to update.
            _hand_over(sharers, sharers[0]._store.copy())
    return [Group(sharers[0]._store, sharers) for sharers in by_store.values()]


def _hand_over(members: Sequence[Metric], store: Store) -> None:
    store.sharers = len(members)
    for metric in members:
        metric._store.sharers -= 1
        metric._store = store
