"""Runs a subclass's own `update`, `compute` and `forward`, with what the built-in ones do for themselves."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from .._common.errors import warn
from .._common.nan_results import nan_with_warning
from .._common.nested import map_tensors
from .._metric_state import sync
from .._metric_state.metric_state import MetricState, has_metric_state, state_of
from .._metric_state.slots import Values
from .._metric_state.store import Store
from .._metric_state.transaction import Transaction, all_or_none, stage_merge
from . import torchmetrics_compat

_PACKAGE = __name__.partition(".")[0] + "."
_SYNCING = ("sync", "unsync", "sync_context")


def is_ours(cls: type) -> bool:
    return cls.__module__.startswith(_PACKAGE)


def built_in_base(cls: type) -> type:
    """The nearest of our classes that it comes from."""
    return next(base for base in cls.__mro__ if is_ours(base))


def owner_of(cls: type, method: str) -> type:
    """The class whose definition of that method it uses."""
    return next(base for base in cls.__mro__ if method in vars(base))


def is_customised(cls: type) -> bool:
    """Whether a user's subclass replaces any of the behaviour of the built-in class that it comes from."""
    base = built_in_base(cls)
    methods = ("update", "compute", "forward", "reset", "merge_state", *_SYNCING)
    return any(getattr(cls, name) is not getattr(base, name) for name in methods)


def overrides(metric: Any, method: str) -> bool:
    """Whether this method is a user's own, or torchmetrics'."""
    cls = type(metric)
    return not (is_ours(cls) or is_ours(owner_of(cls, method)))


def has_own_syncing(cls: type) -> bool:
    return any(not is_ours(owner_of(cls, name)) for name in _SYNCING)


def runs_users_code(metric: Any) -> bool:
    customised: bool = getattr(type(metric), "_is_customised", True)
    return customised


@contextlib.contextmanager
def swapped_stores(states: Sequence[MetricState], stores: Sequence[Store], in_forward: bool) -> Iterator[None]:
    """Lets the metrics' own code see other stores for a while."""
    before = [(state.store, state.local, state.in_forward) for state in states]
    try:
        for state, store in zip(states, stores):
            state.local, state.store, state.in_forward = state.local or state.store, store, in_forward
        yield
    finally:
        for state, shown in zip(states, before):
            state.store, state.local, state.in_forward = shown


def guard_init(init: Callable[..., None]) -> Callable[..., None]:
    """In a model that is built on the meta device, the defaults for `add_state` would hold no values."""

    @functools.wraps(init)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> None:
        with torch.device("cpu") if torch.empty(0).is_meta else contextlib.nullcontext():
            init(self, *args, **kwargs)

    return guarded


def guard_update(update: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(update)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> None:
        state = state_of(self)
        store, compiling = state.writable_store(), torch.compiler.is_compiling()
        if compiling:
            store.begin_change()
            with torch.no_grad():
                update(self, *args, **kwargs)
            store.end_change()
            return
        devices = [x.device for x in (*args, *kwargs.values()) if isinstance(x, Tensor) and (x.ndim or not x.is_cpu)]
        if devices and store.device.type in ("cpu", "meta"):
            store.follow(devices[0])
        lengths, updates = store.lengths(), store.updates - store.updates_set_by_hand
        try:
            with torch.set_grad_enabled(state.in_forward and torch.is_grad_enabled()):
                update(self, *args, **kwargs)
        except BaseException as error:
            store.begin_change()  # The state may have changed, and after an interrupt nobody knows how far.
            if isinstance(error, Exception):
                store.abandon_change()
            raise
        store.refuse_captured_appends(state.owner, lengths)
        store.record_own_update(updates)
        if not state.in_forward:
            store.tidy(lengths, state.options.compute_on_cpu)

    return guarded


def warn_if_never_updated(state: MetricState, values: object) -> None:
    if values is state.store.values and state.store.slots and state.store.is_empty:
        warn(f"{state.owner}: compute was called before any update.")


def _reason_for_nan(metric: Any, values: Values) -> str | None:
    state, built_in = state_of(metric), vars(metric).get("_built_in")
    if built_in is None or state.in_forward:
        return sync.stream_behind(state, values).loss
    reason: str | None = built_in.reason_for_nan()
    return reason


def _syncing_of(metric: Any) -> contextlib.AbstractContextManager[None]:
    """As in torchmetrics, `compute` goes through a subclass's own `sync_context`."""
    state = state_of(metric)
    if state.local is not None or not has_own_syncing(type(metric)):
        return contextlib.nullcontext()
    options = state.options
    own: contextlib.AbstractContextManager[None] = metric.sync_context(
        dist_sync_fn=options.dist_sync_fn, should_sync=options.sync_on_compute, should_unsync=True
    )
    return own


def guard_compute(compute: Callable[..., Any]) -> Callable[..., Any]:
    """Runs `compute` on the state of all ranks."""

    @functools.wraps(compute)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        state = state_of(self)

        def run() -> Any:
            with _syncing_of(self):
                store = state.store
                values = store.values if has_own_syncing(type(self)) else sync.state_of_all_ranks(state)
                warn_if_never_updated(state, values)
                shown = store if values is store.values else store.showing_synced(values)
                with swapped_stores([state], [shown], state.in_forward):
                    reason = _reason_for_nan(self, shown.values)
                    return nan_with_warning(state.owner, compute(self, *args, **kwargs), reason)

        # A module within this one changes without our knowledge.
        holds_modules = next(self.children(), None) is not None
        is_final = type(self).compute is guarded  # and not that of a base class
        return state.cached(run, is_final and not (args or kwargs or holds_modules))

    return guarded


def _stage_merges(work: Transaction, states: Sequence[MetricState], batches: Sequence[Store]) -> None:
    for state, batch in zip(states, batches):
        stage_merge(work, state.store, batch, state.options.compute_on_cpu)


def forward(metric: Any, args: Any, kwargs: Any) -> Any:
    """Counts a batch alone, adds it, and computes on it. So do the metrics within this one, ours or torchmetrics'."""
    states = [state_of(module) for module in metric.modules() if has_metric_state(module)]
    foreign = [module for module in metric.modules() if torchmetrics_compat.is_metric_class(type(module))]
    running = [state.writable_store() for state in states]
    with (
        swapped_stores(states, [store.emptied() for store in running], in_forward=True),
        torchmetrics_compat.showing(foreign, [torchmetrics_compat.empty_snapshot(module) for module in foreign]),
    ):
        metric.update(*args, **kwargs)
        batches, foreign_batches = (
            [state.store for state in states],
            [torchmetrics_compat.snapshot(module) for module in foreign],
        )
    if metric.full_state_update is False and not foreign and all(store.is_mergeable for store in running):
        all_or_none(_stage_merges, states, batches)
    else:
        metric.update(*args, **kwargs)
    batches = [
        batch.showing(sync.gather(state, batch)) if sync.syncs_on_step(state) else batch
        for state, batch in zip(states, batches)
    ]
    with swapped_stores(states, batches, in_forward=True), torchmetrics_compat.showing(foreign, foreign_batches):
        result = metric.compute()
    state_of(metric).step_result = map_tensors(Tensor.detach, result)
    return result
