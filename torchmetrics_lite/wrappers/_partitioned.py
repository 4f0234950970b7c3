"""What `ByGroup` and `Resampled` have in common: a metric or a collection, with its state in parts."""

import copy
import math
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import is_dataclass, replace
from typing import Any

import torch
from torch import Tensor

from .._accumulation.evaluator import evaluator_of
from .._accumulation.statistic_evaluator import StatisticEvaluator
from .._common.errors import InvalidInputError, for_each_group, warn
from .._common.nan_results import as_nan, has_nan
from .._composition import tree
from .._composition.tree import Outcome, StepOutcome
from .._definitions.definition import Remarks
from .._formulas.sweep import Sweeps
from .._interop import torchmetrics_compat
from .._metric_state.metric_state import Options, state_of
from .._metric_state.transaction import Transaction
from .._partitions.averaged import AveragedResults
from .._partitions.copied import CopiedParts
from .._partitions.naming import indexes_of
from .._partitions.partition import Partition, SubsetResults
from .._partitions.stacked import StackedParts, can_be_stacked, stacked_if_possible
from .._presentation.description import Description, Kind
from .._presentation.groups import Groups
from .._statistics.inputs import device_of
from ..collections import MetricCollection, flat_entries, members_of
from ..metric import Metric, Result
from ._checks import empty_copies, metrics_of
from ._delegating import DelegatingWrapper
from .classwise import ClasswiseWrapper
from .multitask import MultitaskWrapper
from .running import Running

Entry = tuple[str | None, int, Any]  # a value's key, which is None for a lone one, its member's index, and the value
_FEW_GROUPS = 100


def emptied_copy(owner: str, metric: Any) -> Any:
    if torchmetrics_compat.is_collection(metric) and not isinstance(metric, MetricCollection):
        metric = MetricCollection([copy.deepcopy(metric)])
    if not isinstance(metric, Metric | MetricCollection):
        raise ValueError(f"{owner}: metric must be a Metric or a MetricCollection, but is {metric!r}.")
    return empty_copies(owner, metric, 1)[0]


def counting_metric(member: Any) -> Any:
    """The one whose state is kept in parts. A ClasswiseWrapper only names that one's values."""
    return member.metric if type(member) is ClasswiseWrapper else member


def _can_be_stacked(owner: str, template: Metric, partition: Partition) -> bool:
    """Or else it must be copied. Raises if neither will do."""
    name = type(template).__name__
    if isinstance(template, Running):
        raise ValueError(f"{owner}: a window is of whole batches, so it goes outside: Running({owner}(metric, ...)).")
    if isinstance(template, MultitaskWrapper):
        advice = f"MultitaskWrapper({{task: {owner}(metric, ...)}}), whose update takes groups and cluster"
        raise ValueError(f"{owner}: the tasks go outside, as in {advice}.")
    if isinstance(built_in := vars(template).get("_built_in"), StatisticEvaluator):
        if not built_in.scorer.definition.has_parts:
            raise ValueError(f"{owner}: {name} takes ids, groups or two models. Wrap a metric of preds and target.")
        if built_in.scorer.settings.samplewise:
            raise ValueError(f"{owner}: a samplewise {name} has a value for each sample already.")
        if can_be_stacked(template):
            return True
    try:
        tree.merge_into(copy.deepcopy(template), template)
        if partition.buckets > 1:
            torchmetrics_compat.require_mergeable(template)
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"{owner} needs a metric whose states merge, but {name}'s do not: {error}") from None
    return False


def _in_parts(owner: str, templates: Sequence[Metric], partition: Partition) -> list[Metric]:
    stacked = [_can_be_stacked(owner, template, partition) for template in templates]
    statistics = {state_of(x).store for x, is_stacked in zip(templates, stacked) if is_stacked}
    is_micro = any(getattr(x, "average", None) == "micro" and getattr(x, "num_classes", None) for x in templates)
    advice = " A micro average of counts needs no num_classes, and is tiny without. For tokens use TokenAccuracy."
    nbytes = partition.parts * sum(store.nbytes for store in statistics)
    tree.require_room(owner, f"{partition.parts:,} parts", nbytes, advice * is_micro)
    for template, is_stacked in zip(templates, stacked):
        if not is_stacked:
            tree.require_room_for_copies(owner, template, partition.parts)
    return [(StackedParts if is_stacked else CopiedParts)(x, partition) for x, is_stacked in zip(templates, stacked)]


def _without_rows(value: Any) -> Any:
    is_numeric = isinstance(value, Tensor | tuple | list | dict) and not is_dataclass(value)
    return as_nan(value) if is_numeric and not isinstance(value, Sweeps) else torch.tensor(math.nan)


def _as_plain_number(description: Description) -> Description:
    """A mean of operating points has no threshold."""
    return description._replace(kind=Kind.NUMBER, plot=None)


def assembled(entries: Sequence[Entry]) -> Any:
    """A lone value, or a dict."""
    return entries[0][2] if entries and entries[0][0] is None else {key: value for key, _, value in entries}


def _class_names_of(metric: Any) -> tuple[Any, ...] | None:
    evaluator = evaluator_of(metric)
    return evaluator.scorer.settings.scored_classes if isinstance(evaluator, StatisticEvaluator) else None


class PartitionedWrapper(DelegatingWrapper[Result]):
    """It gives each sample a part. Its results are put together from those of ranges of the parts."""

    # An empty metric or collection, which names results. It is no submodule, as it never counts. On Python 3.10,
    # TorchScript would take a bare `Any` for `Final`.
    template: "Any"
    partition: Partition
    _own_keywords: frozenset[str]

    full_state_update = False

    def __init__(self, template: Any, partition: Partition, options: Mapping[str, Any]) -> None:
        super().__init__(**options)
        owner, members = type(self).__name__, metrics_of(template)
        if not members or any(isinstance(x, PartitionedWrapper) for x in template.modules()):
            raise ValueError(f"{owner} needs a plain metric, or a collection of them. Resampled also takes a ByGroup.")
        vars(self).update(template=template, partition=partition)
        self._hold(_in_parts(owner, [counting_metric(member) for member in members], partition))
        self.higher_is_better = getattr(template, "higher_is_better", None)
        self._pass_on(options)

    def _hold(self, in_parts: Sequence[Metric]) -> None:
        is_collection = isinstance(self.template, MetricCollection)
        self.parts = MetricCollection(
            OrderedDict(zip(self.template.keys(True) if is_collection else ["metric"], in_parts))
        )
        self._indexes = indexes_of(self.partition)
        # A collection passes over a keyword that no member takes. A lone metric refuses it.
        self._lone_keywords = None if is_collection else tree.keywords_of(self.template)

    def __getstate__(self) -> dict[str, Any]:
        """Without private classes: the parts as their fields."""
        state = {
            name: x
            for name, x in super().__getstate__().items()
            if name not in ("_groups", "_indexes", "_lone_keywords", "_own_keywords")
        }
        modules = {name: module for name, module in self._modules.items() if name != "parts"}
        in_parts = [member.__getstate__() for member in self.parts.values()]
        return state | {"_modules": modules, "partition": tuple(self.partition), "_in_parts": in_parts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        vars(self)["partition"] = Partition(*self.partition)
        if "_in_parts" not in vars(self):  # A former release pickled the collection itself.
            return self._hold([*map(stacked_if_possible, self.parts.values())])
        in_parts = []
        for fields in vars(self).pop("_in_parts"):
            member: Metric = object.__new__(CopiedParts if "whole" in fields["_modules"] else StackedParts)
            member.__setstate__(fields)
            in_parts.append(stacked_if_possible(member))
        return self._hold(in_parts)

    def as_configured(self) -> Any:
        """Its template, which takes on the options and the persistence that were set on this wrapper since."""
        for member, in_parts in zip(metrics_of(self.template), self.parts.values()):
            for name, value in vars(state_of(in_parts).options).items():
                if value != getattr(Options, name):
                    tree.set_option(member, name, value)
            member.persistent(torchmetrics_compat.is_persistent(in_parts))
        return self.template

    # Batches

    @abstractmethod
    def _parts_of(self, work: Transaction, args: Sequence[Any], kwargs: dict[str, Any]) -> Tensor:
        """Each sample's part. It takes its own keywords out."""

    def _held_metrics(self) -> Sequence[Any]:
        return [self._modules["parts"]]

    def _tree_keywords(self) -> frozenset[str] | None:
        taken = tree.keywords_of(self.template)
        return None if taken is None else taken | self._own_keywords

    def _batch_device(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> torch.device:
        if args and type(args[0]) is Tensor:
            return args[0].device
        return device_of(self.device, *args, *kwargs.values())

    def _tree_stage(self, work: Transaction, args: Sequence[Any], kwargs: Mapping[str, Any]) -> StepOutcome:
        given = kwargs
        parts = self._parts_of(work, args, kwargs := dict(given))
        if kwargs and self._lone_keywords is not None:
            for name in kwargs.keys() - self._lone_keywords - {"sample_weight", "mask"}:
                raise TypeError(
                    f"{type(self).__name__}: neither it nor {type(self.template).__name__} takes the keyword {name!r}."
                )
        try:
            step = members_of(self._modules["parts"]).stage(work, args, kwargs, parts)  # type: ignore[arg-type]
        except InvalidInputError:
            self._blame_any_stranger(given)
            raise
        if step is None:
            return None
        return lambda: self._kept_as_step(self._outcome_of(self._as_shown(x.result for x in step()), Remarks.ON_NAN))

    def _blame_any_stranger(self, kwargs: Mapping[str, Any]) -> None:
        """To a metric, a sample of no known part is one with a bad label."""
        owner = type(self).__name__
        for keyword, index in self._indexes.items():
            if (stranger := index.stranger(owner, kwargs[keyword])) is not None:
                raise InvalidInputError(
                    f"{owner}: a row is invalid, as {stranger}. The batch was not counted."
                ) from None

    def _tree_merge(self, work: Transaction, other: Any) -> None:
        if not isinstance(other, PartitionedWrapper) or other.partition != self.partition:
            raise ValueError(f"{type(self).__name__}: can only merge another with the same groups, buckets and seed.")
        tree.stage_merging(work, self.parts, other.parts)

    # Results

    def subset_results(self) -> list[SubsetResults]:
        """One for each member, over all ranks. Their parts are those of `partition.shown`."""
        return self._as_shown(self.parts.compute().values())

    def _as_shown(self, members: Iterable[SubsetResults]) -> list[SubsetResults]:
        return [x if self.partition.average is None else AveragedResults(x, self.partition) for x in members]

    def subset_results_of_distinct_rows(self) -> list[SubsetResults]:
        """For an interval or a test."""
        results = self.subset_results()
        for member in self.parts.values():
            if isinstance(evaluator := evaluator_of(member), StatisticEvaluator):
                evaluator.snapshot_of_distinct_rows()
        return results

    def entries(self, values: Sequence[Any]) -> list[Entry]:
        """The members' values as the wrapped metric names them."""
        template = self.template
        return self.keyed(
            [
                value if counting_metric(member) is member else tree.presented(member, tree.plain_outcome(value)).result
                for member, value in zip(metrics_of(template), values)
            ]
        )

    def keyed(self, values: Sequence[Any]) -> list[Entry]:
        """As `entries`, for values that a ClasswiseWrapper has named already."""
        if isinstance(self.template, MetricCollection):
            return list(flat_entries(self.template, list(values)))
        return [(key, 0, x) for key, x in values[0].items()] if type(values[0]) is dict else [(None, 0, values[0])]

    def _tree_describe(self) -> Description:
        each = tree.describe(self.template).without_interval()
        if self.partition.average is not None:
            return each.mapped(_as_plain_number)
        if self.partition.groups is None:
            return each
        return Description(each.name, Kind.GROUPS, higher_is_better=each.higher_is_better, inner=each)

    def _tree_outcome(self) -> Outcome:
        return self._outcome_of(self.subset_results(), Remarks.ALL)

    def _outcome_of(self, members: Sequence[SubsetResults], remarks: Remarks) -> Outcome:
        def own_remarks(member: SubsetResults) -> Remarks:
            return Remarks.NONE if remarks is Remarks.ALL and not member.row_counts.any() else remarks

        whole = [member.outcome(slice(0, len(member.row_counts)), own_remarks(member)) for member in members]
        overall = self.entries([outcome.result for outcome in whole])

        def defined() -> Any:
            return assembled(self.entries([outcome.defined() for outcome in whole]))

        if self.partition.groups is None or isinstance(members[0], AveragedResults):
            return Outcome(assembled(overall), defined)
        groups = self._by_group(members, whole, overall, remarks)
        return Outcome(groups, lambda: replace(groups, overall=defined()))

    def groups_of(self, members: Sequence[SubsetResults], remarks: Remarks = Remarks.NONE) -> Groups:
        """The result by group, by default without warnings."""
        result: Groups = self._outcome_of([member.before_averaging() for member in members], remarks).result
        return result

    def by_group(self) -> Groups:
        """Each group's value, and that of all rows together. Without an `average`, `compute` gives the same."""
        if self.partition.groups is None:
            raise ValueError(f"{type(self).__name__}: it has no groups. Wrap a ByGroup.")
        return self.groups_of(self.subset_results(), Remarks.ALL)

    def _finder(self, member: SubsetResults, overall: Any, remarks: Remarks) -> Callable[[int], Any]:
        """From a group's index to its value. Of a few groups, each is asked for its own warnings."""
        groups = len(self.partition.groups or ())
        if groups <= _FEW_GROUPS or not member.scores_at_once:
            return lambda group: self._value_of_group(member, self.partition.span(group), overall, remarks)
        values = member.value_of_each_group(groups)
        each, is_nan = values.unbind(), values.isnan().reshape(groups, -1).any(1).tolist()
        warns = remarks is Remarks.ALL and bool(member.row_counts.any())

        def value_of(group: int) -> Tensor:
            if warns and is_nan[group]:
                warn(f"{type(self).__name__}: a value is NaN, as it is 0 / 0 or has too few rows.")
            return each[group]

        return value_of

    def _value_of_group(self, member: SubsetResults, span: slice, overall: Any, remarks: Remarks) -> Any:
        """NaN for 0 / 0. That a batch lacks a group or a class is not worth a warning."""
        owner = type(self).__name__
        if not any(member.rows[span]):
            if remarks is Remarks.ALL and member.row_counts.any():
                warn(f"{owner}: the value is NaN, as there are no rows.")
            return _without_rows(overall)
        outcome = member.outcome(span, remarks)
        defined = outcome.defined()
        if (
            remarks is Remarks.ALL
            and defined is not outcome.result
            and has_nan(defined)
            and not has_nan(outcome.result)
        ):
            warn(f"{owner}: a value is NaN, as it is 0 / 0.")
        return defined

    def _by_group(
        self, members: Sequence[SubsetResults], whole: Sequence[Outcome], overall: Sequence[Entry], remarks: Remarks
    ) -> Groups:
        finders = [self._finder(member, of_all.result, remarks) for member, of_all in zip(members, whole)]
        names = self.partition.groups or ()
        values = for_each_group(names, lambda group: assembled(self.entries([find(group) for find in finders])))
        counts = torch.stack([member.row_counts.view(len(names), -1).sum(1) for member in members]).amax(0)
        rows = dict(zip(names, counts.tolist()))
        described = [tree.describe(member) for member in metrics_of(self.template)]
        better = {key: described[member].higher_is_better for key, member, _ in overall}
        counting = [counting_metric(member) for member in metrics_of(self.template)]
        classes = {key: _class_names_of(counting[member]) for key, member, _ in overall}
        return Groups(assembled(overall), values, rows, better, factors=self.partition.factors, class_names=classes)
