"""Several metrics that are updated, computed and reset as one."""

import copy
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import torch
from torch import nn
from typing_extensions import Self, Unpack

from ._common.help import changed_settings, defaults_of
from ._common.types import BaseOptions
from ._composition import tree
from ._composition.members import Members
from ._composition.tree import Node, Outcome, StepOutcome
from ._interop import scripting, subclassing, torchmetrics_compat, torchmetrics_pickles
from ._metric_state import sync
from ._metric_state.metric_state import OPTION_NAMES, MetricState, has_metric_state, parse_options, state_of
from ._metric_state.transaction import Transaction
from ._presentation.description import Description, Kind, is_pattern, key_pattern
from .metric import Metric

if TYPE_CHECKING:
    from ._presentation.plots import Picture

__all__ = ["MetricCollection"]

# A real union and not a string, as parsers of configs build the members from it.
Member: TypeAlias = Union[Metric, "MetricCollection"]


def _affix(name: str, value: object) -> str | None:
    if value is not None and not isinstance(value, str):
        raise ValueError(f"MetricCollection: {name} must be a string, but is {value!r}.")
    return value


class MetricCollection(Node, nn.ModuleDict):
    """Metrics by name. Those that count alike share one state, so a batch is read once for all of them.

    Keywords of `update` and `forward` go to the members that take them, and results that are dicts are flattened.
    `compute_groups=False` turns sharing off; a list of groups is not needed, as sharing follows from the settings.

    Inputs have the shapes that the members take, and the result is a dict by name.

    Args:
        metrics: A metric, a list of them (named by their classes), or a dict by name. Collections may be nested.
        *additional_metrics: More metrics, after one or a list.
        prefix: Goes before each key of the result.
        postfix: Goes after each key.
        compute_groups: Whether members may share state.
        **kwargs: The options of `Metric`, which are set on every member. So are those that are assigned later.

    >>> from torchmetrics_lite.classification import BinaryPrecision, BinaryRecall
    >>> metrics = MetricCollection({"precision": BinaryPrecision(), "recall": BinaryRecall()}, prefix="val/")
    >>> metrics.update([0.9, 0.8, 0.2], [1, 0, 0])
    >>> metrics.compute()
    {'val/precision': tensor(0.5000), 'val/recall': tensor(1.)}
    """

    _modules: dict[str, Metric]  # type: ignore[assignment]
    _tree_answers_for_held = True

    def __init__(
        self,
        metrics: Member | Sequence[Member] | Mapping[str, Member],
        *additional_metrics: Member,
        prefix: str | None = None,
        postfix: str | None = None,
        compute_groups: bool | Sequence[Sequence[str]] = True,
        **kwargs: Unpack[BaseOptions],
    ) -> None:
        nn.ModuleDict.__init__(
            self
        )  # torchmetrics' collection may have become a base: see `torchmetrics_compat.introduce`.
        self.prefix, self.postfix = _affix("prefix", prefix), _affix("postfix", postfix)
        self._share = bool(compute_groups)
        self._affixes: dict[str, tuple[str, str]] = {}  # of the nested collection that a member came from
        self._cached_plan: Members | None = None
        self.register_load_state_dict_post_hook(MetricCollection.__rejoin_after_loading)  # type: ignore[no-untyped-call]
        self.add_metrics(metrics, *additional_metrics)
        listed = () if isinstance(compute_groups, bool) else compute_groups
        if unknown := {name for group in listed for name in group} - {*self._modules}:
            raise ValueError(f"MetricCollection: compute_groups names {sorted(unknown)}, which are not members.")
        parse_options("MetricCollection", kwargs)
        for option, value in kwargs.items():
            setattr(self, option, value)

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__.get("_modules", ()) and name in (*OPTION_NAMES, *tree.HELD_ATTRIBUTES):
            return tree.held_attribute(self, name)
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if not tree.set_on_held(self, name, value):
            super().__setattr__(name, value)

    def extra_repr(self) -> str:
        """The settings that differ from their defaults, for `repr`."""
        settings = {"prefix": self.prefix, "postfix": self.postfix, "compute_groups": self._share}
        return changed_settings(settings, defaults_of(MetricCollection.__init__))

    def __repr__(self) -> str:
        return nn.ModuleDict.__repr__(self)  # torchmetrics' own would show the prefix a second time.

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        scripting.leave_uncompiled(cls)
        cls._is_customised = subclassing.is_customised(cls)

    def add_metrics(
        self, metrics: Member | Sequence[Member] | Mapping[str, Member], *additional_metrics: Member
    ) -> None:
        """Adds metrics under their keys or their class names. A nested collection's members are taken over."""
        named: list[tuple[str | None, Any]]
        if isinstance(metrics, Mapping):
            if additional_metrics:
                raise ValueError("MetricCollection: a dict of metrics cannot be followed by further metrics.")
            named = [
                (name, metrics[name]) for name in (metrics if isinstance(metrics, OrderedDict) else sorted(metrics))
            ]
        else:
            listed = metrics if isinstance(metrics, Sequence) and not isinstance(metrics, str) else [metrics]
            named = [(None, metric) for metric in (*listed, *additional_metrics)]
        for name, metric in named:
            if isinstance(metric, MetricCollection) or torchmetrics_compat.is_collection(metric):
                for (key, member), shown in zip(metric.items(keep_base=True), metric.keys()):
                    full = (f"{name}_" if name else "") + shown
                    before, after = getattr(metric, "_affixes", {}).get(key, ("", ""))
                    self.__add(full, member)
                    self._affixes[full] = (metric.prefix or "") + before, after + (metric.postfix or "")
            else:
                self.__add(name or type(metric).__name__, metric)
        members_of(self)

    def __add(self, name: str, metric: Metric) -> None:
        if name in self._modules:
            raise ValueError(f"MetricCollection: two metrics are named {name!r}. Pass a dict with distinct keys.")
        self[name] = metric

    def add_module(self, name: str, module: nn.Module | None) -> None:
        """Adds or replaces a member."""
        if not isinstance(module, Metric):
            raise ValueError(f"MetricCollection: {name!r} must be a Metric, but is {module!r}.")
        super().add_module(name, module)
        self._cached_plan = None

    def __delitem__(self, key: str) -> None:
        super().__delitem__(self._base_name(key))
        self._cached_plan = None

    def update(self, *args: Any, **kwargs: Any) -> None:
        """Adds a batch to every member. If a built-in one refuses it or fails, no member changes."""
        tree.add_batch(self, args, kwargs, False)

    def forward(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Adds a batch to every member, and returns their results for that batch alone."""
        results: dict[str, Any] = tree.add_batch(self, args, kwargs, True)
        return results

    if TYPE_CHECKING:

        def __call__(self, *args: Any, **kwargs: Any) -> dict[str, Any]: ...

    def compute(self) -> dict[str, Any]:
        """Every member's result. All members sync in the same few collectives."""
        return self.__flatten(self.__synced_members().each(lambda metric: metric.compute()))

    def __synced_members(self) -> Members:
        members = members_of(self)  # Empty members share again, also on a rank that has seen no batch.
        sync.synchronise_together(self.__states())
        return members

    def _tree_stage(self, work: Transaction, args: Sequence[Any], kwargs: Mapping[str, Any]) -> StepOutcome:
        outcomes = members_of(self).stage(work, args, kwargs)
        return None if outcomes is None else lambda: self.__joined(outcomes())

    def _tree_merge(self, work: Transaction, other: Any) -> None:
        if not isinstance(other, nn.ModuleDict) or list(other._modules) != list(self._modules):
            raise ValueError("MetricCollection: only collections with the same members can be merged.")
        members_of(self).stage_merging(work, list(other.values()))

    def _tree_outcome(self) -> Outcome:
        return self.__joined(self.__synced_members().each(tree.outcome_of))

    def __joined(self, outcomes: Sequence[Outcome]) -> Outcome:
        results = [outcome.result for outcome in outcomes]
        return Outcome(self.__flatten(results), lambda: self.__flatten([outcome.defined() for outcome in outcomes]))

    def _tree_describe(self) -> Description:
        """A member's dict has its keys in one of two forms, by whether they clash with others."""
        members = {name: tree.describe(metric) for name, metric in self._modules.items()}
        entries = {}
        for name, member in members.items():
            for key, entry in (member.entries or {}).items() if member.kind is Kind.DICT else ():
                for flat in (self.__flat_key(name, key, False), self.__flat_key(name, key, True)):
                    entries[key_pattern(flat) if is_pattern(key) else flat] = entry
        entries |= {self._full_name(name): member for name, member in members.items() if member.kind is not Kind.DICT}
        open_ended = [
            x.inner or x for x in members.values() if x.kind is Kind.UNKNOWN or (x.kind is Kind.DICT and x.inner)
        ]
        return Description("value", Kind.DICT, entries=entries, inner=open_ended[0] if len(open_ended) == 1 else None)

    def _tree_keywords(self) -> frozenset[str] | None:
        return tree.keywords_of_any(self.values())

    def _tree_is_traceable(self) -> bool:
        return members_of(self).is_traceable()

    def __states(self) -> dict[str, MetricState]:
        """By name. torchmetrics' metrics have none: they keep their own state, and sync by themselves."""
        takers = {name: tree.inner(metric) for name, metric in self._modules.items()}
        return {name: state_of(metric) for name, metric in takers.items() if has_metric_state(metric)}

    def _flat_keys(self, results: list[Any]) -> Iterator[tuple[str, str, Any]]:
        """Each key of the flattened results, with its member's name and, if that gave a dict, its key there."""
        named = list(zip(self._modules, results))
        keys = [key for name, result in named for key in (result if isinstance(result, dict) else [name])]
        clash = len(set(keys)) < len(keys)
        for name, result in named:
            if not isinstance(result, dict):
                yield self._full_name(name), name, None
                continue
            for key in result:
                yield self.__flat_key(name, key, clash), name, key

    def __flat_key(self, name: str, key: Any, clash: bool) -> str:
        before, after = self._affixes.get(name, ("", ""))
        owner = name.replace(before, "", 1).removesuffix(after) + "_" if clash else ""
        return self._full_name(f"{before}{owner}{key}{after}")

    def __flatten(self, results: list[Any]) -> dict[str, Any]:
        by_name = dict(zip(self._modules, results))
        if not any(isinstance(result, dict) for result in results):
            return {self._full_name(name): x for name, x in by_name.items()} if self.prefix or self.postfix else by_name
        return {
            flat: by_name[name][key] if isinstance(by_name[name], dict) else by_name[name]
            for flat, name, key in self._flat_keys(results)
        }

    def reset(self) -> None:
        """Resets every member. A CUDA graph that has captured `update` stays valid."""
        for state in self.__states().values():
            state.show_local_state()
        members_of(self).reset()
        members_of(self)  # Members that had parted join now, as a compiled step cannot join them.

    def merge_state(self, incoming_state: "MetricCollection") -> None:
        """Merges each member with the one of the same name in another collection. If one is refused, none changes."""
        tree.change_whole(self, self._tree_merge, incoming_state)
        members_of(self)

    def clone(self, prefix: str | None = None, postfix: str | None = None) -> Self:
        """An independent copy, with another prefix or postfix if given."""
        twin = copy.deepcopy(self)
        twin.prefix, twin.postfix = _affix("prefix", prefix) or self.prefix, _affix("postfix", postfix) or self.postfix
        return twin

    def __getstate__(self) -> dict[str, Any]:
        hooks = self._load_state_dict_post_hooks.items()
        users_hooks = OrderedDict(
            (key, hook) for key, hook in hooks if hook is not MetricCollection.__rejoin_after_loading
        )
        state: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        return state | {"_cached_plan": None, "_load_state_dict_post_hooks": users_hooks}

    def __setstate__(self, state: dict[str, Any]) -> None:
        torchmetrics_pickles.refuse(self, state)
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self.register_load_state_dict_post_hook(MetricCollection.__rejoin_after_loading)  # type: ignore[no-untyped-call]
        members_of(self)

    def persistent(self, mode: bool = True) -> None:
        """Sets whether `state_dict` holds the members' state."""
        for metric in self._modules.values():
            metric.persistent(mode)

    def __rejoin_after_loading(self, _: Any) -> None:
        """Each member has loaded its own copy of what it shared."""
        if self._share:
            members_of(self).sharing.rejoin_equal_stores()
            members_of(self)

    def set_dtype(self, dst_type: torch.dtype) -> Self:
        """Sets the dtype of every member's results."""
        for metric in self._modules.values():
            metric.set_dtype(dst_type)
        return self

    @property
    def compute_groups(self) -> dict[int, list[str]]:
        """The members that share a state at present."""
        members_of(self)
        groups: dict[int, list[str]] = {}
        states = self.__states()
        for name, metric in self._modules.items():
            groups.setdefault(id(states[name].store if name in states else metric), []).append(name)
        return dict(enumerate(groups.values()))

    @property
    def metric_state(self) -> dict[str, dict[str, Any]]:
        """Each member's `metric_state`."""
        return {name: metric.metric_state for name, metric in self.items()}

    def _full_name(self, name: str) -> str:
        return f"{self.prefix or ''}{name}{self.postfix or ''}"

    def _base_name(self, key: str) -> str:
        return key if key in self._modules else key.removeprefix(self.prefix or "").removesuffix(self.postfix or "")

    def keys(self, keep_base: bool = False) -> list[str]:  # type: ignore[override]
        """The members' names, with prefix and postfix unless `keep_base`."""
        return [name if keep_base else self._full_name(name) for name in self._modules]

    def values(self, copy_state: bool = True) -> list[Metric]:  # type: ignore[override]
        """The members. One that is changed alone takes its own copy of the state, whatever `copy_state` says."""
        return list(self._modules.values())

    def items(self, keep_base: bool = False, copy_state: bool = True) -> list[tuple[str, Metric]]:  # type: ignore[override]
        """Pairs of `keys` and `values`."""
        return list(zip(self.keys(keep_base), self._modules.values()))

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __contains__(self, key: str) -> bool:
        return self._base_name(key) in self._modules

    def __getitem__(self, key: str) -> Metric:
        return self._modules[self._base_name(key)]

    def plot(self, val: Any = None, ax: Any = None, together: bool = False, *, label: str | None = None) -> Any:
        """A list with each member's plot, or `together` one of all values. `val` may be a list of results."""
        from ._presentation.plots import draw_values

        if together:
            return draw_values(tree.describe(self), tree.defined_result(self) if val is None else val, ax, label)
        pictures: list[Picture] = []
        for index, (name, metric) in enumerate(self._modules.items()):
            own = None
            if val is not None:
                own = (
                    self._own_result(name, val)
                    if isinstance(val, Mapping)
                    else [self._own_result(name, x) for x in val]
                )
            keywords = {} if label is None else {"label": label}
            pictures.append(metric.plot(own, ax=None if ax is None else ax[index], **keywords))
        return pictures

    def _own_result(self, name: str, result: Mapping[str, Any]) -> Any:
        """One member's part of a flattened result. The keys of one that gives a dict follow from its present result."""
        if self._full_name(name) in result:
            return result[self._full_name(name)]
        present = [metric.compute() for metric in self._modules.values()]
        return {own: result[flat] for flat, member, own in self._flat_keys(present) if member == name}


def members_of(collection: MetricCollection) -> Members:
    """As they share at present."""
    members, modules = collection._cached_plan, collection._modules
    if members is None or len(members.metrics) != len(modules) or not members.sharing.is_current():
        members = collection._cached_plan = Members(list(modules.values()), collection._share)
    return members


def flat_entries(collection: MetricCollection, results: list[Any]) -> Iterator[tuple[str, int, Any]]:
    """The members' results as the collection would give them, each with its key and its member's index."""
    index_of = {name: index for index, name in enumerate(collection.keys(keep_base=True))}
    for flat, name, key in collection._flat_keys(results):
        result = results[index_of[name]]
        yield flat, index_of[name], result[key] if isinstance(result, dict) else result


scripting.leave_uncompiled(MetricCollection)
torchmetrics_compat.introduce(Metric, MetricCollection)
