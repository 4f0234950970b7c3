"""State, sync options and cached results of one metric. Collections work on these, not on metrics."""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor

from .._common.devices import moved
from .._common.names import Key, Names, as_text
from .._common.nested import handed_out
from .migrations import current_name
from .slots import Slot, Values
from .store import Store

Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Options:
    """The keywords that every metric takes."""

    compute_on_cpu: bool = False
    compute_with_cache: bool = True
    dist_sync_fn: Callable[..., list[Tensor]] | None = None
    dist_sync_on_step: bool = False
    distributed_available_fn: Callable[[], bool] | None = None
    process_group: Any = None
    sync_on_compute: bool = True


PICKLED_AS = "_ledger"  # the key of a `MetricState` among a pickled metric's attributes, which is format
OPTION_NAMES = frozenset(field.name for field in dataclasses.fields(Options))


def parse_options(owner: str, given: Mapping[str, Any]) -> Options:
    for option, value in given.items():
        if option not in OPTION_NAMES:
            raise ValueError(f"{owner}: unknown argument {option!r}.")
        if isinstance(getattr(Options, option), bool) and not isinstance(value, bool):
            raise ValueError(f"{owner}: {option} must be True or False, but is {value!r}.")
        if option.endswith("_fn") and not (value is None or callable(value)):
            raise ValueError(f"{owner}: {option} must be callable or None, but is {value!r}.")
    return Options(**given)


class _ForCopies:
    """The state of all ranks. A copy keeps it, so that one rank can ask the copy alone. A pickle has None."""

    def __init__(self, values: Values) -> None:
        self.values = values

    def __deepcopy__(self, memo: dict[int, Any]) -> "_ForCopies":
        return _ForCopies(copy.deepcopy(self.values, memo))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


class MetricState:
    def __init__(self, owner: str, store: Store, options: Options) -> None:
        self.owner = owner
        self.store = store
        self.options = options
        self.config: dict[str, Any] = {}  # what two states must have in common to be merged, loaded or synced
        self.declared_names: dict[str, tuple[str, ...]] = {}
        self.persistent: set[str] = set()
        self.local: Store | None = None  # this rank's running state, while `store` shows a synced one or one batch
        self.in_forward = False
        self.stays_local = False  # for a wrapper's own state, which `compute` never syncs
        self.synced: tuple[object, Values] | None = None  # dated by the stamp, as is the result
        self.computed: tuple[object, Any] | None = None
        self.marked: tuple[object, str] | None = None  # its config, and how torchmetrics' containers know that
        self.step_result: Any = None
        self.arriving: dict[str, Tensor] = {}  # the entries of a saved state that is being assigned one by one

    def as_dict(self) -> dict[str, Any]:
        """What a pickle keeps. These keys are format."""
        kept = {"store": self.store, "local": self.local, "in_forward": self.in_forward, "persistent": self.persistent}
        has_synced = self.synced is not None and self.synced[0] is self.stamp()
        return (
            kept | vars(self.options) | {"synced": _ForCopies(self.synced[1]) if self.synced and has_synced else None}
        )

    @classmethod
    def from_dict(cls, owner: str, kept: Mapping[str, Any]) -> "MetricState":
        state = cls(owner, kept["store"], Options(**{name: kept[name] for name in OPTION_NAMES}))
        state.local, state.in_forward = kept["local"], kept["in_forward"]
        state.persistent = {name if name in state.store.values else current_name(name) for name in kept["persistent"]}
        (state.local or state.store).settle_after_unpickling(keep_every_ranks=not state.options.sync_on_compute)
        if kept.get("synced") is not None:
            state.synced = state.stamp(), kept["synced"].values
        return state

    def declare_built_in(self, slots: Mapping[str, Slot]) -> None:
        for store in filter(None, (self.store, self.local)):
            store.declare_built_in(slots)

    def declare_names(self, kind: str, keys: Iterable[Key] | None) -> None:
        """Those that the metric's arguments give."""
        self.declared_names.pop(kind, None)
        if keys is not None:
            self.declared_names[kind] = as_text(keys)

    @property
    def names(self) -> Names:
        """What its rows were counted under."""
        return {**self.store.names, **self.declared_names}

    @property
    def shows_synced_state(self) -> bool:
        return self.local is not None and not self.in_forward

    def require_local_state(self) -> None:
        if self.shows_synced_state:
            raise RuntimeError(f"{self.owner} shows its synced state: call unsync() before changing it.")

    def show_local_state(self) -> None:
        if self.local is not None and not self.in_forward:
            self.store, self.local = self.local, None

    def keep_synced_state(self) -> None:
        """Takes the state that it shows for its own, and never syncs it again."""
        if self.local is not None:
            self.local = None
            self.store.take_as_running()
        self.set_option("sync_on_compute", False)

    def writable_store(self) -> Store:
        """The store, ready to be changed by this metric alone."""
        if self.local is not None:
            self.require_local_state()
        if self.store.sharers > 1:
            self.store = self.store.unshared()
        return self.store

    def set_option(self, name: str, value: Any) -> None:
        if value != getattr(self.options, name):
            if name == "compute_on_cpu":
                self.store = self.store.unshared()
            self.options = dataclasses.replace(self.options, **{name: value})
            self.synced = self.computed = None

    def move(self, device: torch.device) -> None:
        """A member that shares the store may have moved it already."""
        for store in filter(None, (self.store, self.local)):
            store.move(device, self.options.compute_on_cpu)
        self.computed = None
        if self.synced is not None and not self.options.compute_on_cpu:
            # It stays valid, as a rank that moves alone must not sync again alone.
            self.synced = self.synced[0], moved(self.synced[1], device)

    def forget(self) -> None:
        self.synced = self.computed = self.step_result = None

    def stamp(self) -> object:
        """What dates a cached value."""
        return self.store.current_stamp() if self.options.compute_with_cache else object()

    def cached(self, compute: Callable[[], Result], is_final: bool = True) -> Result:
        """The result of `compute`, which is kept until the next change. The caller gets a copy.

        One that a subclass makes its own result of is not `is_final`, and is not kept.
        """
        if not is_final or self.local is not None or not self.options.compute_with_cache:
            return handed_out(compute())
        if self.computed is None or self.computed[0] is not self.stamp():
            result = compute()
            self.computed = self.stamp(), result
        kept: Result = self.computed[1]
        return handed_out(kept)


def state_of(metric: Any) -> MetricState:
    """The one door through which the rest of the package reaches a metric's state."""
    state: MetricState = metric._metric_state
    return state


def has_metric_state(module: Any) -> bool:
    """Whether this is one of our metrics. `isinstance` is also true of torchmetrics'."""
    return isinstance(getattr(module, "__dict__", {}).get("_metric_state"), MetricState)
