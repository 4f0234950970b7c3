"""A built-in metric in parts: one state with a table for each, which the kernel picks for each row."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from .._accumulation.classifying import ClassificationEvaluator
from .._common.devices import CPU, moved
from .._common.nested import map_tensors, squeezed
from .._common.settings import Settings
from .._composition.tree import Outcome, keywords_of
from .._definitions.definition import Definition, Scorer
from .._interop import torchmetrics_compat
from .._kernels.batch import TABLE
from .._kernels.tally import BAD, NAN
from .._metric_state.metric_state import state_of
from .._presentation.description import Kind
from .._statistics.partitioned import Subsets, partitioned
from ..metric import Metric
from .partition import Draws, Partition, SubsetResults


class StackedResults(SubsetResults):
    def __init__(self, scorer: Scorer, subsets: Subsets, partition: Partition, extra_dims: bool) -> None:
        self.scorer, self.subsets = scorer, subsets  # The scorer is that of the plain metric.
        self.partition, self.extra_dims = partition, extra_dims

    @functools.cached_property
    def rows(self) -> list[int]:  # type: ignore[override]
        """A multilabel example is one row."""
        labels = self.scorer.settings.num_labels or 1
        return [-(-entries // labels) for entries in self.subsets.rows().tolist()]

    def outcome(self, parts: slice, subject: str | None = None) -> Outcome:
        definition, settings = self.scorer.definition, self.scorer.settings
        readout = self.subsets.union(parts, settings, definition.takes_arrays)
        name, buckets = None if subject is None else settings.name + subject, self.partition.buckets
        result = self.scorer.judged(readout, name, self.extra_dims or buckets > 1)
        if definition.of_buckets is not None and subject is not None and buckets > 1:
            result = definition.of_buckets(result, readout, self.subsets.each_alone(parts, buckets, settings))
        device = self.subsets.spec.device
        result = map_tensors(squeezed, result if device == CPU else moved(result, device))
        return Outcome(result, functools.partial(self.scorer.defined, result, lambda: readout))

    @property
    def precise_settings(self) -> Settings:
        return replace(self.scorer.settings, dtype=torch.float64)

    def readouts(self, parts: slice, buckets: int, draws: Draws | None, arrays: bool = False) -> Iterator[Any]:
        """Those behind `precise_values`."""
        subsets, settings = self.subsets, self.precise_settings
        yield subsets.union(parts, settings, arrays)
        if draws is None:
            yield from subsets.without_each(parts, buckets, settings, arrays)
        else:
            yield from subsets.redrawn(parts, buckets, draws.each(), settings, arrays)

    def precise_values(self, parts: slice, buckets: int, draws: Draws | None) -> Iterator[Any]:
        definition, settings = self.scorer.definition, self.precise_settings
        return (definition.formula(x, settings) for x in self.readouts(parts, buckets, draws, definition.takes_arrays))


class StackedParts(Metric[SubsetResults]):
    """`template` is an empty metric that nobody else holds. It gives the settings, and is no submodule."""

    full_state_update = False

    def __init__(self, template: Metric, partition: Partition) -> None:
        super().__init__(**vars(state_of(template).options))
        vars(self).update(template=template, partition=partition, _dtype=template.dtype)
        self._connect()
        self.persistent(torchmetrics_compat.is_persistent(template))
        self.to(template.device)

    def _scorer(self) -> Scorer:
        plain, partition = vars(self)["template"]._built_in.scorer, vars(self)["partition"]
        statistic = partitioned(plain.statistic, plain.settings, partition.parts, partition.labelling())

        def results(subsets: Subsets, settings: Any) -> SubsetResults:
            return StackedResults(plain.with_dtype(settings.dtype), subsets, partition, False)

        def of_dependent_rows(found: StackedResults) -> SubsetResults:
            return StackedResults(found.scorer, found.subsets, partition, True)

        settings = replace(plain.settings, num_groups=len(partition.groups or ()), dtype=self._dtype)
        settings = replace(settings, has_listed_clusters=partition.clusters is not None)
        kind = Kind.NUMBER if plain.describe().is_score else Kind.RECORD
        definition = Definition(
            lambda _: statistic, results, inputs=plain.definition.inputs, of_dependent_rows=of_dependent_rows, kind=kind
        )
        return Scorer(definition, settings, statistic)

    def _connect(self) -> None:
        self._metric_state.owner = type(vars(self)["template"]).__name__
        self._built_in = ClassificationEvaluator(self._metric_state, self._scorer(), {})

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"partition": tuple(vars(self)["partition"])}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        vars(self)["partition"] = Partition(*vars(self)["partition"])
        self._connect()

    @property
    def validate_args(self) -> bool:
        return self._built_in.scorer.settings.validate_args

    @validate_args.setter
    def validate_args(self, value: bool) -> None:
        vars(self)["template"].validate_args = value
        self._built_in.reconfigure(self._scorer(), {})

    @property
    def skipped_rows(self) -> int:
        return int(self._metric_state.store.values[TABLE][BAD : NAN + 1].sum())

    def update(self, preds: Any, target: Any, *, sample_weight: Any = None) -> None:
        raise TypeError("A batch needs each sample's part, which only the wrapper around this knows.")

    def _tree_keywords(self) -> frozenset[str] | None:
        return keywords_of(vars(self)["template"])

    def compute(self) -> SubsetResults:
        results: SubsetResults = self._built_in.result()
        return results
