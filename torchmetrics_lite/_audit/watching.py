"""Patches torchmetrics, so that twins see each call. No metric gains an attribute, so none is saved differently."""

import copy
import functools
import importlib
import inspect
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

import torch

from .._interop.torchmetrics_compat import PACKAGE
from .findings import Findings, Place
from .reasons import Clues, likely_reason
from .twins import OTHER_DOMAIN, Call, Twin, TwinCollection, aside, counterpart, seconds_now, timed

_Function = Callable[..., Any]


class _Watcher:
    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.twins: dict[int, Any] = {}  # by the id of a living metric or collection
        self.local = threading.local()
        self.step_results: dict[int, Any] = {}

    def keep(self, owner: object, twin: Twin | TwinCollection) -> None:
        self.twins[id(owner)] = twin
        weakref.finalize(owner, self.twins.pop, id(owner), None)

    def run(self, function: _Function, call: Call, place: Place | None) -> Any:
        """Their own code. Its time is without that of any twin within."""
        findings, depth = self.findings, getattr(self.local, "depth", 0)
        findings.note_rank()
        start, self.local.depth = seconds_now() - findings.own_seconds, depth + 1
        try:
            return function(*call.args, **call.kwargs)
        finally:
            seconds, self.local.depth = seconds_now() - findings.own_seconds - start, depth
            findings.their_seconds += seconds * (depth == 0)
            if place is not None:
                place.their_seconds += seconds

    def call_metric(self, metric: Any, function: _Function, call: Call) -> Any:
        """A `forward` calls the other methods, which are not followed."""
        if torch.compiler.is_compiling() or (twin := self.twins.get(id(metric))) is None or twin.is_busy:
            return function(*call.args, **call.kwargs)
        twin.is_busy = True
        try:
            result = self.run(function, call, twin.place)
        finally:
            twin.is_busy = False
        if not twin.is_in_collection:
            twin.follow(metric, call, result)
        elif call.method == "forward" and not metric.dist_sync_on_step:
            self.step_results[id(twin)] = result
        return result

    def call_collection(self, collection: Any, function: _Function, call: Call) -> Any:
        """Of a compute group, only the first member is given the batch."""
        if torch.compiler.is_compiling():
            return function(*call.args, **call.kwargs)
        twins = {name: self.twins[id(x)] for name, x in collection._modules.items() if id(x) in self.twins}
        if (together := self.twins.get(id(collection))) is None or together.twins != twins:
            self.keep(collection, together := TwinCollection(twins))
        for twin in twins.values():
            twin.is_in_collection = True
        try:
            result = self.run(function, call, None)
        finally:
            for twin in twins.values():
                twin.is_in_collection = False
        together.follow(self.findings, call, self.step_results)
        self.step_results.clear()
        return result

    def call_function(self, function: _Function, call: Call) -> Any:
        place = self.findings.place_of_caller(function.__name__)
        result = self.run(function, call, place)
        place.batches += 1
        with aside(self.findings, [place]) as warned:
            if (ours := counterpart(function)) is None:
                place.obstacle = OTHER_DOMAIN
            elif not place.obstacle:
                own, clues = timed(ours, call, [place]), Clues()
                clues.note((*call.args, *call.kwargs.values()))
                said = " ".join(warned.groups_by_message)
                place.compare(result, own, likely_reason(place.name, function.__module__, None, clues, said), True)
        return result


def _patch(owner: Any, name: str) -> Callable[[_Function], None]:
    """Decorates a function of the original and its arguments, which takes the original's place."""

    def install(replacement: _Function) -> None:
        original = getattr(owner, name)
        setattr(owner, name, functools.wraps(original)(lambda *args, **kwargs: replacement(original, *args, **kwargs)))

    return install


def _watch_making(watcher: _Watcher, cls: type) -> None:
    """A class with a counterpart comes before the base class, and has the constructor's arguments."""

    @_patch(cls, "__init__")
    def make(original: _Function, metric: Any, /, *args: Any, **kwargs: Any) -> None:
        kind = type(metric)
        is_wrapper = kind.__module__.startswith(f"{PACKAGE}.wrappers") or kind.__name__ == "CompositionalMetric"
        is_lightnings = kind.__name__ == "_ResultMetric"  # in which it keeps each value that is logged
        if id(metric) not in watcher.twins and not (is_wrapper or is_lightnings):
            watcher.keep(metric, Twin(watcher.findings, kind, Call("__init__", args, kwargs)))
        original(metric, *args, **kwargs)


def _watch_method(owner: type, method: str, call: Callable[[Any, _Function, Call], Any]) -> None:
    @_patch(owner, method)
    def watched(original: _Function, self: Any, /, *args: Any, **kwargs: Any) -> Any:
        return call(self, functools.partial(original, self), Call(method, args, kwargs))


def _watch_wrapped_method(watcher: _Watcher, base: type, method: str) -> None:
    """Each metric wraps its own `update` and `compute` when it is made or unpickled."""

    @_patch(base, f"_wrap_{method}")
    def wrap(original: _Function, metric: Any, function: _Function) -> _Function:
        wrapped = original(metric, function)
        return functools.wraps(wrapped)(lambda *a, **k: watcher.call_metric(metric, wrapped, Call(method, a, k)))


def _watch_copies_and_loads(watcher: _Watcher, base: Any) -> None:
    def deep_copy(metric: Any, memo: dict[int, Any]) -> Any:
        duplicate = copy._reconstruct(metric, memo, *metric.__reduce_ex__(4))  # type: ignore[attr-defined]
        if (twin := watcher.twins.get(id(metric))) is not None:
            watcher.keep(duplicate, twin.copied())
        return duplicate

    base.__deepcopy__ = deep_copy

    @_patch(base, "_load_from_state_dict")
    def load(original: _Function, metric: Any, entries: Any, prefix: str, *args: Any, **kwargs: Any) -> None:
        if id(metric) in watcher.twins and any(prefix + name in entries for name in metric._defaults):
            watcher.twins[id(metric)].was_loaded = True
        original(metric, entries, prefix, *args, **kwargs)


def _watched_function(watcher: _Watcher, function: _Function) -> _Function:
    @functools.wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling() or str(sys._getframe(1).f_globals.get("__name__")).startswith(f"{PACKAGE}."):
            return function(*args, **kwargs)
        return watcher.call_function(function, Call("function", args, kwargs))

    return watched


def watch_torchmetrics(findings: Findings) -> None:
    package, watcher = importlib.import_module(PACKAGE), _Watcher(findings)
    modules = [module for name, module in sys.modules.items() if name.partition(".")[0] == PACKAGE]
    listed = [getattr(module, name, None) for module in modules for name in vars(module).get("__all__", ())]
    classes = {x for x in listed if isinstance(x, type) and issubclass(x, package.Metric) and counterpart(x)}
    for cls in (*classes, package.Metric):
        _watch_making(watcher, cls)
    for method in ("update", "compute"):
        _watch_wrapped_method(watcher, package.Metric, method)
    for method in ("forward", "reset"):
        _watch_method(package.Metric, method, watcher.call_metric)
    for method in ("update", "forward"):
        _watch_method(package.MetricCollection, method, watcher.call_collection)
    _watch_copies_and_loads(watcher, package.Metric)
    functions = {x for x in listed if inspect.isfunction(x) and x.__module__.startswith(f"{PACKAGE}.functional")}
    watched = {function: _watched_function(watcher, function) for function in functions}
    for module in modules:
        vars(module).update(
            {name: watched[x] for name, x in vars(module).items() if inspect.isfunction(x) and x in watched}
        )
