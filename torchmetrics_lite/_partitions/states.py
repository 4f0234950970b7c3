"""One metric's state in parts. Its `compute` and `forward` give a `Partition`, which has a value for any range of them.

A built-in metric gets a `Partitioned` statistic. Any other is copied once for each part.
"""

import copy
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .._accumulation.classifying import ClassificationEvaluator
from .._accumulation.evaluator import evaluator_of
from .._common.devices import moved
from .._common.errors import InvalidInputError, warn
from .._common.nested import map_tensors, squeezed
from .._definitions.definition import GROUPED_INPUTS, PLAIN_INPUTS, Definition, Scorer
from .._interop import peer
from .._kernels.batch import TABLE
from .._kernels.spec import FAR, OUTSIDE
from .._metric_state import sync
from .._metric_state.ledger import has_ledger, ledger_of
from .._metric_state.store import summed
from .._statistics.partitioned import Subsets, partitioned
from ..metric import Metric


class Parting(NamedTuple):
    """How samples are parted. Those of group `g` and bucket `b` are in part `g * buckets + b`."""

    groups: tuple[Any, ...] | None  # their names
    buckets: int = 1
    seed: int = 0

    @property
    def parts(self) -> int:
        return len(self.groups or [None]) * self.buckets

    def span(self, group: int | None = None) -> slice:
        """The parts of one group, or of all."""
        return slice(0, self.parts) if group is None else slice(group * self.buckets, (group + 1) * self.buckets)

    def labelling(self) -> tuple[Any, ...]:
        return None if self.groups is None else tuple(map(str, self.groups)), self.buckets, self.seed


class Partition(ABC):
    @abstractmethod
    def rows(self) -> list[int]:
        """Of each part."""

    @abstractmethod
    def value(self, parts: slice, subject: str | None = None) -> Any:
        """The metric on these parts' rows. Its doubts are warned of under the name `subject`, if that is given."""

    @abstractmethod
    def precise_values(self, parts: slice, buckets: int) -> Iterator[Any]:
        """In float64 where possible: the value of these parts, and then that without each bucket in turn."""


class BuiltInPartition(Partition):
    def __init__(self, scorer: Scorer, parts: Subsets) -> None:
        self.scorer, self.parts = scorer, parts  # The scorer is that of the plain metric.

    def rows(self) -> list[int]:
        """A multilabel example is one row."""
        labels = self.scorer.settings.num_labels or 1
        return [-(-entries // labels) for entries in self.parts.rows().tolist()]

    def value(self, parts: slice, subject: str | None = None) -> Any:
        definition, settings = self.scorer.definition, self.scorer.settings
        readout = self.parts.union(parts, settings, definition.takes_arrays)
        result = definition.formula(readout, settings)
        if subject is not None and definition.warning and (doubt := definition.warning(readout, settings)):
            warn(f"{settings.name}{subject}: {doubt}")
        return map_tensors(squeezed, moved(result, self.parts.spec.device))

    def precise_values(self, parts: slice, buckets: int) -> Iterator[Any]:
        definition, settings = self.scorer.definition, replace(self.scorer.settings, dtype=torch.float64)
        yield definition.formula(self.parts.union(parts, settings, definition.takes_arrays), settings)
        for readout in self.parts.without_each(parts, buckets, settings, definition.takes_arrays):
            yield definition.formula(readout, settings)


class BuiltInParts(Metric[Partition]):
    full_state_update = False

    def __init__(self, template: Metric, parting: Parting) -> None:
        super().__init__(**vars(ledger_of(template).options))
        vars(self)["template"], self.parting, self._dtype = template, parting, template.dtype  # It is no submodule.
        self._connect()
        self.to(template.device)

    def _connect(self) -> None:
        evaluator = evaluator_of(vars(self)["template"])
        assert isinstance(evaluator, ClassificationEvaluator)
        plain, parting = evaluator.scorer, self.parting
        statistic = partitioned(plain.statistic, plain.settings, parting.parts, parting.labelling())

        def partition(parts: Subsets, settings: Any) -> Partition:
            return BuiltInPartition(plain.with_dtype(settings.dtype), parts)

        definition = Definition(lambda _: statistic, partition, inputs=GROUPED_INPUTS)
        settings = replace(plain.settings, num_groups=len(parting.groups or ()), dtype=self._dtype)
        self._ledger.owner = settings.name
        self._built_in = ClassificationEvaluator(self._ledger, Scorer(definition, settings, statistic), {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._connect()

    def update(self, preds: Any, target: Any, groups: Any, *, sample_weight: Any = None) -> None:
        self._built_in.update((preds, target, groups), {"sample_weight": sample_weight})

    def compute(self) -> Partition:
        partition: Partition = self._built_in.result()
        return partition


class CopiedPartition(Partition):
    def __init__(self, whole: Metric, copies: Mapping[int, Metric], rows: list[int], template: Metric) -> None:
        self.whole, self.copies, self._rows, self.template = whole, copies, rows, template

    def rows(self) -> list[int]:
        return self._rows

    def _merged(self, parts: list[int]) -> Any:
        updated = [self.copies[part] for part in parts if part in self.copies and self.copies[part].update_called]
        merged = copy.deepcopy(updated[0] if updated else self.template)
        for other in updated[1:]:
            merged.merge_state(other)
        if has_ledger(merged) and TABLE in (values := ledger_of(merged).store.values):
            # A subclass of a built-in metric reads scores as the whole stream says.
            values[TABLE][OUTSIDE : FAR + 1] = ledger_of(self.whole).store.values[TABLE][OUTSIDE : FAR + 1]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The whole has had its say.
            return merged.compute()

    def value(self, parts: slice, subject: str | None = None) -> Any:
        if parts == slice(0, len(self._rows)):
            return self.whole.compute()
        return self._merged(list(range(parts.start, parts.stop)))

    def precise_values(self, parts: slice, buckets: int) -> Iterator[Any]:
        yield self.value(parts)
        for bucket in range(buckets):
            yield self._merged([part for part in range(parts.start, parts.stop) if part % buckets != bucket])


class CopiedParts(Metric[Partition]):
    """It waits for the device to part a batch, and each value that it gives is synced by itself."""

    def __init__(self, template: Metric, parting: Parting) -> None:
        super().__init__(**vars(ledger_of(template).options) if has_ledger(template) else {})
        vars(self)["template"], self.parting = template, parting
        self.whole = copy.deepcopy(template)
        self.copies = nn.ModuleList(copy.deepcopy(template) for _ in range(parting.parts))
        self._ledger.store.declare("rows", summed(parting.parts))
        self._ledger.description = {"groups, buckets and seed": parting.labelling()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._ledger.declare_built_in({"rows": summed(self.parting.parts)})
        self._ledger.description = {"groups, buckets and seed": self.parting.labelling()}

    def _shares(self, args: Any, groups: Tensor, kwargs: Any) -> tuple[Any, dict[int, tuple[Any, Any]]]:
        """The keywords that the metric takes, and each part's share of the arguments."""
        owner, taken = type(self.whole).__name__, peer.keywords_of(type(self.whole).update)
        if kwargs.get("sample_weight") is not None and taken is not None and "sample_weight" not in taken:
            raise InvalidInputError(f"{owner} cannot weigh rows, so it does not take sample_weight.")
        kwargs = {name: value for name, value in kwargs.items() if taken is None or name in taken}
        if unknown := int(((groups < 0) | (groups >= self.parting.parts) | (groups != groups.long())).sum()):
            raise InvalidInputError(f"{owner}: {unknown:,} of the samples are of no known group. Nothing was added.")
        if not any(_has_length(value, len(groups)) for value in (*args, *kwargs.values())):
            raise InvalidInputError(
                f"{owner}: no argument has an item for each of the {len(groups)} groups or clusters."
            )
        shares, groups = {}, groups.cpu().long()
        for part in groups.unique().tolist():
            samples = (groups == part).nonzero()[:, 0]
            own = [_of_samples(value, samples, len(groups)) for value in args]
            shares[part] = own, {name: _of_samples(value, samples, len(groups)) for name, value in kwargs.items()}
        return kwargs, shares

    def _counts(self, groups: Tensor) -> Tensor:
        return groups.long().bincount(minlength=self.parting.parts).to(self.device)

    def update(self, *args: Any, groups: Tensor, **kwargs: Any) -> None:
        kwargs, shares = self._shares(args, groups, kwargs)
        self.whole.update(*args, **kwargs)  # First, so that a batch which it refuses reaches no part.
        for part, (own, keywords) in shares.items():
            self.copies[part].update(*own, **keywords)  # type: ignore[operator]
        Metric.merge_state(self, {"rows": self._counts(groups)})

    def forward(self, *args: Any, groups: Tensor, **kwargs: Any) -> Partition:
        self.update(*args, groups=groups, **kwargs)
        kwargs, shares = self._shares(args, groups, kwargs)
        template = peer.without_syncing(copy.deepcopy(vars(self)["template"])).to(self.whole.device)
        whole, copies = copy.deepcopy(template), {part: copy.deepcopy(template) for part in shares}
        whole.update(*args, **kwargs)
        for part, (own, keywords) in shares.items():
            copies[part].update(*own, **keywords)
        return CopiedPartition(whole, copies, self._counts(groups).tolist(), template)

    def compute(self) -> Partition:
        rows = sync.state_of_all_ranks(self._ledger)["rows"].tolist()
        copies: Any = dict(enumerate(self.copies))
        return CopiedPartition(self.whole, copies, rows, copy.deepcopy(vars(self)["template"]).to(self.whole.device))

    def _metrics(self) -> list[Any]:
        return [self.whole, *self.copies]

    def reset(self) -> None:
        super().reset()
        for metric in self._metrics():
            metric.reset()

    def persistent(self, mode: bool = False) -> None:
        super().persistent(mode)
        for metric in self.copies:
            metric.persistent(mode)  # type: ignore[operator]

    def merge_state(self, incoming_state: Any) -> None:
        super().merge_state(incoming_state)
        for ours, theirs in zip(self._metrics(), incoming_state._metrics()):
            if theirs.update_called:
                ours.merge_state(theirs)


def _has_length(value: Any, samples: int) -> bool:
    return (isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0) and len(value) == samples


def _of_samples(value: Any, samples: Tensor, length: int) -> Any:
    if not _has_length(value, length):
        return value
    if isinstance(value, Tensor):
        return value[samples.to(value.device)]
    return [value[i] for i in samples.tolist()] if isinstance(value, list | tuple) else value.take(samples.numpy(), 0)


def in_parts_of(owner: str, template: Metric, parting: Parting) -> Metric[Partition]:
    """`template` must be empty, and nobody else's."""
    name, evaluator = type(template).__name__, evaluator_of(template)
    if isinstance(built_in := vars(template).get("_built_in"), ClassificationEvaluator):
        if built_in.scorer.definition.inputs != PLAIN_INPUTS:
            raise ValueError(f"{owner}: {name} takes ids, groups or two models. Wrap a metric of preds and target.")
        if built_in.scorer.settings.samplewise:
            raise ValueError(f"{owner}: a samplewise {name} has a value for each sample already.")
    if isinstance(evaluator, ClassificationEvaluator) and len(ledger_of(template).store.slots) == len(
        evaluator.scorer.statistic.slots()
    ):
        return BuiltInParts(template, parting)
    holds_metrics = any(isinstance(module, Metric) for module in template.modules() if module is not template)
    try:
        if holds_metrics and type(template).merge_state is Metric.merge_state:
            raise ValueError("it holds other metrics, and has no merge_state of its own")
        copy.deepcopy(template).merge_state(template)
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"{owner} needs a metric whose states merge, but {name}'s do not: {error}") from None
    return CopiedParts(template, parting)
