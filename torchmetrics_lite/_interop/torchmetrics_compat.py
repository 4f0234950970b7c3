"""All that we know of torchmetrics' private protocol, so that its metrics and ours mix. It is never imported here.

The tests in tests/interop run this against the real package, and check the names below against its source.
"""

import contextlib
import functools
import importlib.abc
import inspect
import json
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from .._common.nested import handed_out, map_tensors
from .._metric_state import merging
from .._metric_state.metric_state import MetricState, has_metric_state, state_of
from .._metric_state.slots import Reduction, combine, initial
from .._metric_state.store import Store
from .._metric_state.transaction import all_or_none

PACKAGE = "torchmetrics"

# Methods that its subclasses override to change how a metric runs, and that we never call.
HOOKS = (
    "_wrap_update",
    "_wrap_compute",
    "_sync_dist",
    "_forward_reduce_state_update",
    "_forward_full_state_update",
    "_reduce_states",
)

# The states of its classification metrics, with the public way to what they hold.
RAW_STATES = {
    **dict.fromkeys(("preds", "target"), "Use compute(), or keep the batches in a state of your own, by add_state"),
    **dict.fromkeys(
        ("confidences", "accuracies"), "Use compute() or plot(), or keep a state of your own, by add_state"
    ),
    **dict.fromkeys(("correct", "total", "measure", "measures"), "Use compute()"),
    **dict.fromkeys(("tp", "fp", "tn", "fn"), "Use a StatScores metric"),
    "confmat": "Use a ConfusionMatrix metric, or a ThresholdSweep for the counts at each threshold",
}

_MARK = "_of_"  # between a state's name and the checksum of its settings
_MARKED = re.compile(_MARK + "[0-9a-f]{8}$")


# Recognising each other


def _descends_from(cls: type, module: str, name: str) -> bool:
    return any(base.__module__ == f"{PACKAGE}.{module}" and base.__name__ == name for base in cls.__mro__[1:])


def is_metric_class(cls: type) -> bool:
    return _descends_from(cls, "metric", "Metric")


def is_collection(candidate: object) -> bool:
    return isinstance(candidate, getattr(sys.modules.get(PACKAGE), "MetricCollection", ()))


class _AfterImport(importlib.abc.MetaPathFinder):
    """Lets the other finders find torchmetrics, and calls back once it has been imported."""

    def __init__(self, callback: Callable[[ModuleType], None]) -> None:
        self.callback = callback

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != PACKAGE:
            return None
        later = [finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is not None and spec.loader is not None:
            spec.loader.exec_module = functools.partial(self._run, spec.loader.exec_module)  # type: ignore[method-assign]
        return spec

    def _run(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        execute(module)
        if module.__name__ == PACKAGE:
            self.callback(module)


def introduce(metric_class: type, collection_class: type) -> None:
    """Makes our classes pass for torchmetrics', now or when it is imported. Its wrappers and Lightning ask that."""

    def register(package: ModuleType) -> None:
        if hasattr(getattr(package, "Metric", None), "register"):
            package.Metric.register(metric_class)
            # Its collection is no abstract class, so only inheritance will do. Ours overrides all its public methods.
            collection_class.__bases__ = (*collection_class.__bases__[:-1], package.MetricCollection)
            collection_class._enable_compute_groups = False  # type: ignore[attr-defined]  # Lightning reads it.

    if (package := sys.modules.get(PACKAGE)) is not None:
        register(package)
    else:
        sys.meta_path.insert(0, _AfterImport(register))


def refuse_hooks(cls: type) -> None:
    if is_metric_class(cls):
        raise TypeError(
            f"{cls.__name__} derives from a metric of torchmetrics_lite and from one of torchmetrics. "
            "Move its other base class too, or keep both on torchmetrics."
        )
    for hook in HOOKS:
        if getattr(cls, hook, None) is not getattr(Protocol, hook, None):
            raise TypeError(
                f"{cls.__name__} overrides {hook}, a private method of torchmetrics that is never called here. "
                "Keep that class on torchmetrics' Metric: it works in our collection and wrappers."
            )


def named_reduction(reduction: Reduction) -> Reduction:
    """The name for which one of either library's `dim_zero_` functions stands. Any other reduction stays as it is."""
    modules = [f"{package}.utilities.data" for package in (PACKAGE, __name__.partition(".")[0])]
    name: str = getattr(reduction, "__name__", "")
    if getattr(reduction, "__module__", None) in modules and name.startswith("dim_zero_"):
        return name.removeprefix("dim_zero_")
    return reduction


# Their metrics within ours


def set_option(metric: Any, name: str, value: Any) -> None:
    setattr(metric, name, value)
    if name == "sync_on_compute":
        metric._to_sync = value
    metric._computed = None


def keep_synced_state(metric: Any) -> None:
    """Their metric takes the state that it shows for its own, and never syncs it again."""
    if metric._is_synced:
        for name, default in metric._defaults.items():
            if isinstance(default, list) and isinstance(value := getattr(metric, name), Tensor):
                setattr(metric, name, [value])
        metric._is_synced, metric._cache, metric._update_count = False, None, max(metric._update_count, 1)
    set_option(metric, "sync_on_compute", False)


def state_bytes(metric: Any) -> int:
    return sum(default.nbytes for default in metric._defaults.values() if isinstance(default, Tensor))


def is_synced(metric: Any) -> bool:
    """Of either library's metric. Theirs does not count as synced after a `sync` without other ranks."""
    return bool(metric._is_synced)


def update_count(metric: Any) -> int:
    """Of either library's metric. Release 0.11 has no public name for it."""
    count: int = metric._update_count
    return count


def was_updated(metric: Any) -> bool:
    """Of either library's metric."""
    return bool(metric.update_called) if has_metric_state(metric) else update_count(metric) > 0


def is_persistent(metric: Any) -> bool:
    """Of either library's metric."""
    return any(metric._persistent.values())


def _weight_in_merge(metric: Any) -> int:
    """Its updates. They do not save that number, so a state that was loaded counts as one."""

    def is_initial(value: Any, default: Any) -> bool:
        if not isinstance(default, Tensor):
            return len(value) == 0
        return isinstance(value, Tensor) and value.equal(default.to(value))

    count: int = metric._update_count
    return count or int(not all(is_initial(getattr(metric, name), x) for name, x in metric._defaults.items()))


def require_mergeable(tree: nn.Module) -> None:
    """Raises if one of their metrics within it has a state that cannot be merged, which an empty one does not show."""
    theirs: list[Any] = [module for module in tree.modules() if is_metric_class(type(module))]
    for metric in theirs:
        if any(isinstance(metric._defaults[name], Tensor) and how is None for name, how in metric._reductions.items()):
            raise ValueError(f"{type(metric).__name__}: cannot merge a tensor state whose dist_reduce_fx is None.")


def merge(metric: Any, other: Any) -> None:
    """Adds the state of one of their metrics to another. Their `merge_state` misweighs means, and shares tensors."""
    owner = type(metric).__name__
    if type(other) is not type(metric):
        raise ValueError(f"{owner}: cannot merge the state of a {type(other).__name__}.")
    count, other_count = _weight_in_merge(metric), _weight_in_merge(other)
    merged = {"_update_count": count + other_count, "_computed": None}
    for name, function in metric._reductions.items() if other_count else ():
        ours, theirs = getattr(metric, name), map_tensors(lambda x: x.detach().clone(), getattr(other, name))
        reduction = named_reduction(function)
        if not count:
            merged[name] = theirs
        elif isinstance(ours, list):
            merged[name] = ours + theirs
        elif reduction is None:
            raise ValueError(f"{owner}: cannot merge a tensor state whose dist_reduce_fx is None.")
        elif reduction == "mean":
            merged[name] = (count * ours + other_count * theirs) / (count + other_count)
        else:
            merged[name] = combine(reduction, [ours, theirs])
    for name, value in merged.items():
        setattr(metric, name, value)


def snapshot(metric: Any) -> dict[str, Any]:
    return {name: getattr(metric, name) for name in (*metric._defaults, "_update_count", "_to_sync")}


def empty_snapshot(metric: Any) -> dict[str, Any]:
    states: dict[str, Any] = {name: x.clone() if isinstance(x, Tensor) else [] for name, x in metric._defaults.items()}
    return {**states, "_update_count": 0, "_to_sync": metric.dist_sync_on_step}


@contextlib.contextmanager
def showing(metrics: Sequence[Any], snapshots: Sequence[Mapping[str, Any]]) -> Iterator[None]:
    """Lets their metrics hold other states for a while."""

    def show(shown: Sequence[Mapping[str, Any]]) -> None:
        for metric, attributes in zip(metrics, shown):
            for name, value in {**attributes, "_computed": None}.items():
                setattr(metric, name, value)

    before = [snapshot(metric) for metric in metrics]
    try:
        show(snapshots)
        yield
    finally:
        show(before)


# Ours within theirs


class _Defaults(Mapping[str, Any]):
    """Their collection merges members whose keys are equal and whose states look equal so far. These keys never are."""

    def __init__(self, store: Store, suffix: str) -> None:
        self._slots, self._device = {name + suffix: slot for name, slot in store.slots.items()}, store.device

    def __getitem__(self, name: str) -> Any:
        return initial(self._slots[name], self._device)

    def __iter__(self) -> Iterator[str]:
        return iter(self._slots)

    def __len__(self) -> int:
        return len(self._slots)

    def keys(self) -> Any:
        return iter(self)


def _suffix(state: MetricState) -> str:
    """Their containers copy states by name. With this, a state cannot land in a metric that counts otherwise."""
    if state.marked is None or state.marked[0] is not state.config:
        state.marked = state.config, f"{_MARK}{zlib.crc32(json.dumps(state.config).encode()):08x}" * bool(state.config)
    return state.marked[1]


def _is_marked(name: str) -> bool:
    return _MARK in name and _MARKED.search(name) is not None


def _follower_in_group(state: MetricState) -> MetricState | None:
    """The member to which their collection is about to copy a state, if it is doing that. It tells nobody.

    A group of a built-in metric and one of theirs is refused, as neither could use the other's state.
    """
    if not state.config or torch.compiler.is_compiling():
        return None
    frame: FrameType | None = sys._getframe(3)
    for _ in range(2):
        if frame is not None and frame.f_code.co_name == "_compute_groups_create_state_ref":
            members = frame.f_locals.get("m0"), frame.f_locals.get("mi")
            for theirs in (type(x).__name__ for x in members if x is not None and not has_metric_state(x)):
                raise ValueError(
                    f"{state.owner} cannot share a compute group with torchmetrics' {theirs}. Use the "
                    "MetricCollection of torchmetrics_lite, or give each library its own groups."
                )
            return None if members[1] is None else state_of(members[1])
        frame = frame and frame.f_back
    return None


def _without_idle_states(state: MetricState, states: Mapping[str, Any]) -> dict[str, Any]:
    """By our names, and without a lazy state that holds nothing."""
    named = {name.removesuffix(_suffix(state)): value for name, value in states.items()}
    slots = state.store.slots
    return {name: x for name, x in named.items() if not (name in slots and slots[name].lazy and not x.any())}


def knows_attribute(state: MetricState, name: str) -> bool:
    if name in ("_defaults", "_reductions", "_persistent", "_device", "_is_synced", "_update_called"):
        return True
    return _is_marked(name) and name.removesuffix(_suffix(state)) in state.store.slots


def read_attribute(state: MetricState, name: str) -> Any:
    """What their code reads of a metric. A subclass may use these names for its own ends, so they are no properties."""
    store = state.store
    if name == "_defaults":
        follower = _follower_in_group(state)
        if (
            follower is not None
            and _suffix(state) == _suffix(follower)
            and follower.store.slots.keys() == store.slots.keys()
        ):
            own = follower.writable_store()
            for own_name, value in store.values.items():
                own.adopt(own_name, value)
            return {}  # Name by name, the copies would cost several times as much as the update.
        return _Defaults(store, _suffix(state))
    if name == "_reductions":
        return {own_name + _suffix(state): slot.reduction for own_name, slot in store.slots.items()}
    if name == "_persistent":
        return {own_name + _suffix(state): own_name in state.persistent for own_name in store.slots}
    if name in ("_device", "_is_synced", "_update_called"):
        return {"_device": store.device, "_is_synced": state.shows_synced_state, "_update_called": store.touched}[name]
    own_name = name.removesuffix(_suffix(state))
    if own_name not in store.values:
        return initial(store.slots[own_name], store.device)
    return list(store.values[own_name]) if isinstance(store.values[own_name], list) else store.values[own_name].clone()


def write_state(state: MetricState, name: str, value: Any) -> bool:
    """For a collection that was given compute groups by name. False if `name` is not one of our states' there."""
    if not _is_marked(name) or not state.config:
        if name not in ("_computed", "_update_count") or not state.store.touched:
            _follower_in_group(state)
        return False
    if not name.endswith(_suffix(state)):
        raise ValueError(f"{state.owner} counts otherwise than the first of its compute group. Give it its own group.")
    for own_name, own in _without_idle_states(state, {name: value}).items():
        state.writable_store().adopt(own_name, own)
    return True


class Protocol(nn.Module):
    """The part of every metric that torchmetrics' containers, Lightning and Composer use."""

    _metric_state: MetricState

    plot_lower_bound: ClassVar[float | None] = None
    plot_upper_bound: ClassVar[float | None] = None
    plot_legend_name: ClassVar[str | None] = None

    @property
    def _forward_cache(self) -> Any:
        return self._metric_state.step_result

    @_forward_cache.setter
    def _forward_cache(self, result: Any) -> None:
        self._metric_state.step_result = result

    @property
    def _computed(self) -> Any:
        computed = self._metric_state.computed
        return handed_out(computed[1]) if computed is not None and computed[0] is self._metric_state.stamp() else None

    @_computed.setter
    def _computed(self, result: Any) -> None:
        self._metric_state.computed = None if result is None else (self._metric_state.stamp(), handed_out(result))

    @property
    def _update_count(self) -> int:
        count: int = self.update_count  # type: ignore[assignment]
        return count

    @_update_count.setter
    def _update_count(self, count: int) -> None:
        self._metric_state.writable_store().set_updates(count)

    def _filter_kwargs(self, **kwargs: Any) -> dict[str, Any]:
        taken = self._tree_keywords()  # type: ignore[operator]
        return {name: value for name, value in kwargs.items() if taken is None or name in taken}

    def _reduce_states(self, incoming_state: Mapping[str, Any]) -> None:
        all_or_none(merging.stage_incoming, self, _without_idle_states(self._metric_state, incoming_state))


@functools.cache
def keywords_of(update: Callable[..., Any]) -> frozenset[str] | None:
    """The keywords that an `update` takes; None for any."""
    parameters = inspect.signature(update).parameters.values()
    return None if any(p.kind is p.VAR_KEYWORD for p in parameters) else frozenset(p.name for p in parameters)


@functools.cache
def optional_keywords_of(update: Callable[..., Any]) -> frozenset[str]:
    return frozenset(p.name for p in inspect.signature(update).parameters.values() if p.default is not p.empty)
