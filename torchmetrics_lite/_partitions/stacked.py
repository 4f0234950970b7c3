"""A built-in metric in parts: one state with a table for each, which the kernel picks for each row."""

import copy
import functools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from .._accumulation.evaluator import evaluator_of
from .._accumulation.statistic_evaluator import StatisticEvaluator
from .._common.devices import CPU, moved
from .._common.nested import map_tensors, squeezed
from .._common.progress import with_progress
from .._common.settings import Settings
from .._composition.tree import Outcome, keywords_of, optional_keywords_of
from .._definitions.definition import Definition, Remarks, Scorer
from .._definitions.nan_rows import RowsBehind
from .._interop import torchmetrics_compat
from .._kernels.batch import ROWS, TABLE, fetch_tally
from .._kernels.tally import BAD, COUNTED, NAN
from .._metric_state.metric_state import state_of
from .._metric_state.store import Saved
from .._presentation.description import SAMPLES, Kind
from .._statistics.partitioned import Partitioned
from .._statistics.subsets import Subsets
from .._statistics.variations import Fixed
from ..metric import Metric
from .copied import CopiedParts
from .partition import Draws, Partition, SubsetResults


class StackedResults(SubsetResults):
    def __init__(self, scorer: Scorer, subsets: Subsets, partition: Partition, extra_dims: bool) -> None:
        self.scorer, self.subsets = scorer, subsets  # The scorer is that of the plain metric.
        self.partition, self.extra_dims = partition, extra_dims

    @functools.cached_property
    def entries(self) -> list[int]:
        """Of the target, that each part has counted."""
        return self.subsets.rows.tolist()

    @functools.cached_property
    def row_counts(self) -> Tensor:
        """A multilabel example is one row."""
        entries, labels = self.subsets.rows.cpu(), self.scorer.settings.num_labels or 1
        return entries if labels == 1 else -(-entries // labels)

    @functools.cached_property
    def rows(self) -> list[int]:  # type: ignore[override]
        return self.row_counts.tolist()

    @property
    def scores_at_once(self) -> bool:  # type: ignore[override]
        return self.scorer.scores_at_once

    @functools.cached_property
    def tally(self) -> list[int] | None:
        """None where looking would wait for the device, as in `forward`."""
        return None if isinstance(self.subsets.evidence.tally, Tensor) else fetch_tally(self.subsets.values[TABLE])

    @property
    def left_out(self) -> int:  # type: ignore[override]
        return 0 if self.tally is None else self.tally[BAD] + self.tally[NAN]

    def _behind(self, parts: slice) -> RowsBehind | None:
        if self.tally is None or not self.tally[NAN]:
            return None
        return RowsBehind(sum(self.entries[parts]), self.tally[NAN], parts == self.partition.span())

    def outcome(self, parts: slice, remarks: Remarks = Remarks.NONE) -> Outcome:
        definition, settings, buckets = self.scorer.definition, self.scorer.settings, self.partition.buckets
        readout = self.subsets.union(parts, settings, definition.takes_arrays)
        remarks = Remarks.NONE if self.tally is None else remarks
        result = self.scorer.judged(readout, self._behind(parts), self.extra_dims or buckets > 1, remarks)
        if definition.of_buckets is not None and remarks is Remarks.ALL and buckets > 1:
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
        scorer = self.scorer.with_dtype(torch.float64)
        readouts = self.readouts(parts, buckets, draws, scorer.definition.takes_arrays)
        whole = next(readouts)
        yield scorer.defined(scorer.judged(whole, self._behind(parts), False, Remarks.NONE), lambda: whole)
        for readout in with_progress(readouts, buckets if draws is None else draws.resamples, "resamples"):
            yield scorer.defined(scorer.value(readout), lambda readout=readout: readout)  # type: ignore[misc]

    def _judged_groups(self, scorer: Scorer, parts: slice, groups: int) -> Tensor:
        """As (groups, 1, ...)."""
        nan, is_whole = self.tally[NAN] if self.tally else 0, groups == 1 and parts == self.partition.span()

        def judged(readout: Any, rows: Tensor) -> Tensor:
            result = scorer.judged(readout, RowsBehind(rows, nan, is_whole), False, Remarks.NONE)
            return squeezed(scorer.defined(result, lambda: readout, may_look=False))

        return self.subsets.scored(judged, parts, groups, self.partition.buckets, Fixed.WHOLE, scorer.settings)

    def value_of_each_group(self, groups: int) -> Tensor:
        if not self.scores_at_once:
            return super().value_of_each_group(groups)
        values = self._judged_groups(self.scorer, self.partition.span(), groups)[:, 0]
        is_empty = self.subsets.rows.view(groups, -1).sum(1).to(values.device) == 0
        blanked: Tensor = moved(
            values.masked_fill(is_empty.view(-1, *[1] * (values.ndim - 1)), math.nan), self.subsets.spec.device
        )
        return blanked

    def numbers(self, parts: slice, groups: int, buckets: int, draws: Draws | None) -> Tensor:
        if not self.scores_at_once:
            return super().numbers(parts, groups, buckets, draws)
        scorer = self.scorer.with_dtype(torch.float64)

        def value(readout: Any, _: Tensor) -> Tensor:
            return squeezed(scorer.defined(scorer.value(readout), lambda: readout, may_look=False))

        varied = self.subsets.scored(value, parts, groups, buckets, draws or Fixed.WITHOUT_EACH_BUCKET, scorer.settings)
        return torch.cat([self._judged_groups(scorer, parts, groups), varied], 1).cpu().double()


def can_be_stacked(template: Metric) -> bool:
    """Whether it is a built-in score, with no state of a user's own."""
    evaluator = evaluator_of(template)
    if not isinstance(evaluator, StatisticEvaluator) or SAMPLES in evaluator.scorer.describe().axes:
        return False
    return len(evaluator.state.store.slots) == len(evaluator.accumulator.slots)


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
        statistic = Partitioned(plain.statistic, partition.parts, partition.labelling())
        statistic.unless_too_large(plain.settings.name)

        def results(subsets: Subsets, settings: Any) -> SubsetResults:
            return StackedResults(plain.with_dtype(settings.dtype), subsets, partition, False)

        def of_dependent_rows(found: StackedResults) -> SubsetResults:
            return StackedResults(found.scorer, found.subsets, partition, True)

        settings = replace(plain.settings, num_groups=len(partition.groups or ()), dtype=self._dtype)
        settings = replace(settings, has_listed_clusters=partition.clusters is not None)
        definition = Definition(
            lambda _: statistic,
            results,
            bind=plain.definition.bind,
            needs_rows=plain.definition.needs_rows,
            of_dependent_rows=of_dependent_rows,
            holds_ratios=plain.gives_ratios,
            kind=Kind.RECORD,
        )
        return Scorer(definition, settings, statistic)

    def _connect(self) -> None:
        self._metric_state.owner = type(vars(self)["template"]).__name__
        self._built_in = StatisticEvaluator(self._metric_state, self._scorer(), {})
        self._metric_state.declare_names("factors", vars(self)["partition"].factors)
        vars(self)["template"]._built_in.in_parts = self._built_in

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

    def update(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError("A batch needs each sample's part, which only the wrapper around this knows.")

    def _tree_keywords(self) -> frozenset[str] | None:
        return keywords_of(vars(self)["template"])

    def _tree_optional_keywords(self) -> frozenset[str]:
        return optional_keywords_of(vars(self)["template"])

    def _tree_upgrade_entries(self, state_dict: dict[str, Any], prefix: str) -> None:
        if keys := [key for key in state_dict if key.startswith(prefix)] if f"{prefix}rows" in state_dict else []:
            copied = CopiedParts(copy.deepcopy(vars(self)["template"]), vars(self)["partition"])
            copied.load_state_dict({key.removeprefix(prefix): state_dict.pop(key) for key in keys})
            (stacked := stacked_if_possible(copied)).persistent(True)
            state_dict.update(stacked.state_dict(prefix=prefix))

    def compute(self) -> SubsetResults:
        results: SubsetResults = self._built_in.result()
        return results


def stacked_if_possible(saved: Metric) -> Metric:
    """Up to format version 3, an aggregator in parts was saved as a copy for each part."""
    if not (isinstance(saved, CopiedParts) and can_be_stacked(saved.template)):
        return saved
    stacked, store = StackedParts(saved.template, saved.partition), state_of(saved).store
    copies, tally = [state_of(x).store.values for x in saved.copies], state_of(saved.whole).store.values[TABLE].clone()
    values = {name: torch.stack([own[name].to(tally.device) for own in copies]) for name in copies[0]}
    tally[BAD] += saved.skipped_rows - saved.whole.skipped_rows  # the samples of no known group
    samples = store.values["rows"].to(tally.device) - values[TABLE][:, NAN]  # Version 2 did not count the values.
    values[ROWS], values[TABLE] = values[TABLE][:, COUNTED].maximum(samples), tally
    stacked.to(tally.device).validate_args = saved.validate_args
    state_of(stacked).store.restore(Saved(values, store.touched, store.updates, store.missing_rows), False)
    state_of(stacked).options = state_of(saved).options
    stacked.persistent(torchmetrics_compat.is_persistent(saved))
    return stacked
