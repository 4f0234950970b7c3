"""The base class of every metric: state, `forward`, devices, ranks, copying and saving."""

import contextlib
import copy
import dataclasses
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self, Unpack

import torch
from torch import Tensor, nn
from typing_extensions import TypeVar

from ._errors import warn
from ._runtime import checkpoint, collectives, frameworks
from ._state import CPU, Part, Reduction, Slot, Store, Values, map_tensors, storage_device
from ._types import BaseOptions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ._plots import Picture

__all__ = ["Metric"]

Result = TypeVar("Result", default=Any)

_OPTIONS: dict[str, Any] = dict.fromkeys(("dist_sync_fn", "distributed_available_fn", "process_group"))
_OPTIONS |= {"compute_on_cpu": False, "compute_with_cache": True, "dist_sync_on_step": False, "sync_on_compute": True}
_TRANSIENT = dict.fromkeys(("_synced", "_computed", "_forward_cache"))


class Metric(nn.Module, ABC, Generic[Result]):
    """State that grows with each `update`, and a result that `compute` makes of it over all ranks.

    A subclass declares its state with `add_state` and writes those two methods.

    >>> class Positives(Metric):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.add_state("total", torch.tensor(0), dist_reduce_fx="sum")
    ...     def update(self, target):
    ...         self.total += target.sum()
    ...     def compute(self):
    ...         return self.total
    >>> metric = Positives()
    >>> metric(torch.tensor([1, 0, 1])), metric(torch.tensor([1])), metric.compute()
    (tensor(2), tensor(1), tensor(3))
    """

    higher_is_better: bool | None = None
    is_differentiable: bool | None = None
    full_state_update: bool | None = None  # False promises that a batch's state can be merged into the running one.

    compute_on_cpu: bool
    compute_with_cache: bool
    dist_sync_fn: Callable[..., list[Tensor]] | None
    dist_sync_on_step: bool
    distributed_available_fn: Callable[[], bool] | None
    process_group: Any
    sync_on_compute: bool

    def __init__(self, **kwargs: Unpack[BaseOptions]) -> None:
        super().__init__()
        for option, value in kwargs.items():
            if option not in _OPTIONS:
                raise ValueError(f"{type(self).__name__}: unknown argument {option!r}.")
            if isinstance(_OPTIONS[option], bool) and not isinstance(value, bool):
                raise ValueError(f"{type(self).__name__}: {option} must be True or False, but is {value!r}.")
            if option.endswith("_fn") and not (value is None or callable(value)):
                raise ValueError(f"{type(self).__name__}: {option} must be callable or None, but is {value!r}.")
        self.__dict__.update(_OPTIONS, **kwargs)
        self._store = Store({}, torch.empty(0).device)
        self._dtype = torch.float32
        self._persistent: set[str] = set()
        self._local: Store | None = None  # This rank's running state, while `_store` shows a synced one or one batch.
        self._in_forward = False
        self._synced: tuple[object, Values] | None = None  # Both are dated by the store's stamp.
        self._computed: tuple[object, Any] | None = None
        self._forward_cache: Any = None  # Lightning logs this on each step.
        frameworks.announce(Metric)

    def __init_subclass__(cls, *, wrap: bool = True, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, wrapper in (("update", _guard_update), ("compute", _guard_compute)):
            owner = next(base for base in cls.__mro__ if name in vars(base))
            if wrap and (owner is cls or not issubclass(owner, Metric)):
                setattr(cls, name, wrapper(vars(owner)[name]))

    @abstractmethod
    def update(self, *args: Any, **kwargs: Any) -> None:
        """Adds a batch to the state."""

    @abstractmethod
    def compute(self) -> Result:
        """The result over all batches since the last reset, and over all ranks."""

    def forward(self, *args: Any, **kwargs: Any) -> Result:
        """Adds a batch to the state, and returns the result of that batch alone."""
        family = [module for module in self.modules() if isinstance(module, Metric)]
        running = [metric._own() for metric in family]
        with _showing(family, [store.emptied() for store in running], in_forward=True):
            self.update(*args, **kwargs)
            batches = [metric._store for metric in family]
        if self.full_state_update is False and all(map(_mergeable, running)):
            for metric, batch in zip(family, batches):
                metric._follow(batch.device)
                lengths = metric._store.lengths()
                metric._store.merge(batch)
                metric._store.tidy(lengths, metric.compute_on_cpu)
        else:
            self.update(*args, **kwargs)
        for metric, batch in zip(family, batches):
            if metric.dist_sync_on_step and metric._distributed():
                batch.values = metric._gather(batch)
        with _showing(family, batches, in_forward=True):
            result = self.compute()
        self.__dict__["_forward_cache"] = map_tensors(Tensor.detach, result)
        return result

    if TYPE_CHECKING:

        def __call__(self, *args: Any, **kwargs: Any) -> Result: ...

    # State

    def add_state(
        self, name: str, default: Tensor | list[Any], dist_reduce_fx: Reduction = None, persistent: bool = False
    ) -> None:
        """Declares `self.<name>`: a tensor or an empty list, which ranks combine by `dist_reduce_fx`.

        That is "sum", "mean", "max", "min", "cat", a function of the stacked tensors, or None to only stack them.
        """
        if not name.isidentifier():
            raise ValueError(f"add_state: name must be an identifier, but is {name!r}.")
        if not isinstance(default, Tensor) and default != []:
            raise ValueError(f"add_state: default must be a tensor or an empty list, but is {default!r}.")
        if not callable(dist_reduce_fx) and dist_reduce_fx not in ("sum", "mean", "max", "min", "cat", None):
            raise ValueError(f"add_state: dist_reduce_fx is {dist_reduce_fx!r}, not a known name, a function or None.")
        with torch.inference_mode(False):
            slot = Slot(default.detach().clone() if isinstance(default, Tensor) else None, dist_reduce_fx)
        self.__dict__.pop(name, None)
        self._own().declare(name, slot)
        if persistent:
            self._persistent.add(name)

    def __getattr__(self, name: str) -> Any:
        store = self.__dict__.get("_store")
        if store is not None and name in store.values:
            return store.values[name]
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        store = self.__dict__.get("_store")
        if store is not None and name in store.slots:
            store.values[name] = value
            store.stamp = None
        else:
            super().__setattr__(name, value)

    @property
    def metric_state(self) -> dict[str, Any]:
        """This rank's declared states, by name."""
        return dict(self._store.values)

    @property
    def update_called(self) -> bool:
        """Whether there was an update since the last reset."""
        return self._store.touched

    @property
    def update_count(self) -> int:
        """The updates since the last reset, without those in compiled steps, which a counter would recompile."""
        return self._store.updates

    def _own(self) -> Store:
        """The store, ready to be changed by this metric alone."""
        if self._local is not None and not self._in_forward:
            raise RuntimeError(f"{type(self).__name__} shows its synced state: call unsync() before changing it.")
        if self._store.sharers > 1:
            shared, self._store = self._store, self._store.copy()
            shared.sharers -= 1
        return self._store

    def reset(self) -> None:
        """Forgets every batch."""
        if self._local is not None and not self._in_forward:
            self.unsync()
        self._own().reset()
        self._forget()

    def _forget(self) -> None:
        self.__dict__.update(_TRANSIENT)

    def _description(self) -> dict[str, Any]:
        """The settings that two states must have in common to be merged, or one loaded for the other."""
        return {}

    def merge_state(self, incoming_state: "Metric[Any] | Mapping[str, Any]") -> None:
        """Adds the state of another metric that counts alike, or its `metric_state`."""
        name, slots = type(self).__name__, self._store.slots
        if isinstance(incoming_state, Metric):
            if changed := checkpoint.differences(incoming_state._description(), self._description()):
                raise ValueError(f"{name}: cannot merge a state that was counted under other settings: {changed}.")
            if not self._description() and not isinstance(incoming_state, type(self)):
                raise ValueError(f"{name}: cannot merge the state of a {type(incoming_state).__name__}.")
            other = incoming_state._store
        else:
            other = Store(slots, self.device, dict(incoming_state))
            other.touched, other.updates = True, 1
        for state in {*slots, *other.values}:
            slot, value = slots.get(state), other.values.get(state)
            if slot is None or (value is None and not slot.lazy):
                raise ValueError(f"{name}: cannot merge, as only one side has a state {state!r}.")
            if slot.zeros and value is not None and value.shape != slot.default.shape:  # type: ignore[union-attr]
                raise ValueError(f"{name}: cannot merge, as state {state!r} has another shape.")
        if not _mergeable(self._store):
            raise ValueError(f"{name}: cannot merge a tensor state whose dist_reduce_fx is None.")
        store = self._own()
        if other.touched and not (store.touched or store.captured):
            store.move(other.device)
        lengths = store.lengths()
        store.merge(other)
        store.tidy(lengths, self.compute_on_cpu)

    # Devices and dtypes

    @property
    def device(self) -> torch.device:
        """Where the state is."""
        return self._store.device

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of floating-point results."""
        return self._dtype

    def set_dtype(self, dst_type: torch.dtype) -> Self:
        """Sets the dtype of results, and of a subclass's floating-point states. `.half()` and `.to(dtype)` do not."""
        if not (isinstance(dst_type, torch.dtype) and dst_type.is_floating_point):
            raise ValueError(f"{type(self).__name__}: set_dtype takes a floating-point dtype, but got {dst_type!r}.")
        self._dtype, self._computed = dst_type, None
        for child in self.children():
            if hasattr(child, "set_dtype"):
                child.set_dtype(dst_type)  # type: ignore[operator]
        self._cast_states(lambda tensor: tensor.to(dst_type) if tensor.is_floating_point() else tensor)
        return self

    def _cast_states(self, cast: Callable[[Tensor], Tensor]) -> None:
        store = self._own()
        store.convert(cast)
        for name, slot in store.slots.items():
            store.slots[name] = dataclasses.replace(slot, default=map_tensors(cast, slot.default))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        frameworks.announce(Metric)  # Lightning moves a model before it runs it, whenever it was imported.
        device = fn(torch.empty(0, dtype=torch.uint8, device=self.device)).device
        if device != self.device:
            for store in filter(None, (self._store, self._local)):
                store.move(device, self.compute_on_cpu)
            self._computed = None
            if self._synced is not None:
                self._synced = (
                    self._synced[0],
                    map_tensors(lambda x: x.to(storage_device(device, x.dtype)), self._synced[1]),
                )
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        return self

    def _follow(self, device: torch.device) -> None:
        """Moves a state that has seen nothing to the device of its first batch."""
        store = self._store
        if device != store.device and not (store.touched or store.captured):
            store.move(device)

    # Ranks

    def _distributed(self) -> bool:
        available = (self.distributed_available_fn or collectives.initialized)()
        return available and (self.dist_sync_fn is not None or collectives.world_size(self.process_group) > 1)

    def _can_refuse_now(self) -> bool:
        """One rank that raises alone would leave the others waiting in their next collective."""
        return collectives.world_size(self.process_group) < 2

    def _part(self, store: Store) -> Part:
        return Part(store.slots, store.values, store.device, self.compute_on_cpu and bool(store.lengths()))

    def _gather(self, store: Store) -> Values:
        return collectives.synchronise([self._part(store)], self.process_group, self.dist_sync_fn)[0]

    def _stamp(self) -> object:
        """What dates a cached value. A replayed CUDA graph changes the state without a trace, so nothing keeps."""
        store = self._store
        if store.stamp is None or store.captured or not self.compute_with_cache:
            store.stamp = object()
        return store.stamp

    def _needs_sync(self) -> bool:
        if self._local is not None or not (self.sync_on_compute and self._store.slots and self._distributed()):
            return False
        return self._synced is None or self._synced[0] is not self._stamp()

    def _whole(self) -> Values:
        """The state that results are made of: that of all ranks, which is kept until the next change."""
        if self._needs_sync():
            self._synced = self._stamp(), self._gather(self._store)
        synced = self._synced
        current = synced is not None and self.sync_on_compute and self._local is None and synced[0] is self._store.stamp
        return synced[1] if synced is not None and current else self._store.values

    def _cached(self, compute: Callable[[], Result]) -> Result:
        # A metric within this one changes without our knowledge.
        if self._local is not None or self._modules or not self.compute_with_cache:
            result = compute()
        else:
            if self._computed is None or self._computed[0] is not self._stamp():
                result = compute()
                self.__dict__["_computed"] = self._store.stamp or self._stamp(), result
            result = self._computed[1]  # type: ignore[index]
        return map_tensors(_handed_out, result)  # type: ignore[no-any-return]

    def sync(
        self,
        dist_sync_fn: Callable[..., list[Tensor]] | None = None,
        process_group: Any = None,
        should_sync: bool = True,
        distributed_available: Callable[[], bool] | None = None,
    ) -> None:
        """Shows the state of all ranks in place of this rank's, until `unsync`. Every rank must call it."""
        if self._local is not None and should_sync:
            raise RuntimeError(f"{type(self).__name__} is synced already.")
        if should_sync:
            store, values = self._store, self._store.values
            if (distributed_available or self._distributed)():
                group, gather = process_group or self.process_group, dist_sync_fn or self.dist_sync_fn
                (values,) = collectives.synchronise([self._part(store)], group, gather)
            self._local, self._store = store, _view(store, values)

    def unsync(self, should_unsync: bool = True) -> None:
        """Goes back to this rank's own state."""
        if should_unsync:
            if self._local is None:
                raise RuntimeError(f"{type(self).__name__} is not synced.")
            self._store, self._local = self._local, None

    @contextlib.contextmanager
    def sync_context(
        self,
        dist_sync_fn: Callable[..., list[Tensor]] | None = None,
        process_group: Any = None,
        should_sync: bool = True,
        should_unsync: bool = True,
        distributed_available: Callable[[], bool] | None = None,
    ) -> Iterator[None]:
        """`sync` on entry and `unsync` on exit."""
        self.sync(dist_sync_fn, process_group, should_sync, distributed_available)
        try:
            yield
        finally:
            self.unsync(should_unsync and self._local is not None)

    # Copying and saving

    def clone(self) -> Self:
        """An independent copy, with its state."""
        return copy.deepcopy(self)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), **_TRANSIENT}  # type: ignore[no-untyped-call]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo[id(self.process_group)] = self.process_group  # A group cannot be copied, and needs no copy.
        twin = memo[id(self)] = object.__new__(type(self))
        with torch.inference_mode(False):
            twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))  # type: ignore[no-untyped-call]
        return twin

    def persistent(self, mode: bool = False) -> None:
        """Sets whether `state_dict` holds the state."""
        self._persistent = set(self._store.slots) if mode else set()
        for child in self.children():
            if hasattr(child, "persistent"):
                child.persistent(mode)  # type: ignore[operator]

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self._persistent:
            saved = checkpoint.save(self._store, self._persistent, self._description(), collectives.own_rank())
            destination.update({prefix + key: tensor for key, tensor in saved.items()})

    def _read_saved(self, state_dict: Mapping[str, Any], prefix: str) -> checkpoint.Saved | None:
        entries = {
            key[len(prefix) :]: state_dict[key] for key in checkpoint.own_keys(state_dict, prefix, self._store.slots)
        }
        return (
            checkpoint.read(type(self).__name__, entries, self._store.slots, self._description()) if entries else None
        )

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        name, saved = type(self).__name__, self._read_saved(state_dict, prefix)
        if saved is not None:
            store = self._own()
            if store.device.type == "meta":
                store.move(CPU)
            store.reset()
            if saved.rank == collectives.own_rank():
                for state, value in saved.values.items():
                    store.put(state, value)
                store.touched, store.updates = saved.touched, saved.updates
                store.tidy({}, self.compute_on_cpu)
            elif saved.touched:
                warn(f"{name}: the saved state is rank {saved.rank}'s, so rank {collectives.own_rank()} starts empty.")
        elif self._persistent:
            warn(f"{name} is persistent, but the state dict holds no state for it, so it keeps its own.")
        for key in checkpoint.own_keys(state_dict, prefix, self._store.slots):
            del state_dict[key]  # torch's own copy, in which it would report these as unexpected
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    # Other tools

    def attach(self, engine: Any, name: str) -> None:
        """Runs the metric over each epoch of an Ignite engine, and puts the result in `engine.state.metrics[name]`."""
        frameworks.attach(self, engine, name)

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws a result (by default `compute()`) as bars, or a list of results as lines. Returns (figure, axes)."""
        from ._plots import draw_values

        return draw_values(self.compute() if val is None else val, ax, type(self).__name__, label)

    def _plot(self, val: Any = None, ax: "Axes | None" = None) -> "Picture":
        # What a subclass written for torchmetrics calls from its own `plot`.
        return Metric.plot(self, val, ax)


def squeezed(tensor: Tensor) -> Tensor:
    """As in torchmetrics, a class's result of one element has no axes."""
    return tensor.squeeze() if tensor.ndim and tensor.numel() == 1 else tensor


def _handed_out(tensor: Tensor) -> Tensor:
    return squeezed(tensor.clone())


def _mergeable(store: Store) -> bool:
    return all(slot.default is None or slot.reduction is not None for slot in store.slots.values())


def _view(store: Store, values: Values) -> Store:
    """A stand-in for `store` that holds other values. Assigning to it changes nothing else."""
    view = Store(store.slots, store.device, map_tensors(lambda tensor: tensor, values))
    view.touched, view.updates = store.touched, store.updates
    return view


@contextlib.contextmanager
def _showing(metrics: Sequence[Metric], stores: Sequence[Store], in_forward: bool) -> Iterator[None]:
    """Lets the metrics' own code see other stores for a while."""
    before = [{key: vars(metric)[key] for key in ("_store", "_local", "_in_forward")} for metric in metrics]
    for metric, store in zip(metrics, stores):
        vars(metric).update(_local=metric._local or metric._store, _store=store, _in_forward=in_forward)
    try:
        yield
    finally:
        for metric, attributes in zip(metrics, before):
            vars(metric).update(attributes)


def _guard_update(update: Callable[..., None]) -> Callable[..., None]:
    """Gives a subclass's `update` what the built-in ones do for themselves."""

    @functools.wraps(update)
    def guarded(self: Metric, *args: Any, **kwargs: Any) -> None:
        store = self._own()
        if torch.compiler.is_compiling():
            with torch.no_grad():
                update(self, *args, **kwargs)
            store.touched, store.stamp = True, None
            return
        devices = [x.device for x in (*args, *kwargs.values()) if isinstance(x, Tensor) and (x.ndim or not x.is_cpu)]
        if devices and self.device.type in ("cpu", "meta"):
            self._follow(devices[0])
        lengths, updates = store.lengths(), store.updates
        with torch.set_grad_enabled(self._in_forward and torch.is_grad_enabled()):
            update(self, *args, **kwargs)
        store.touched, store.updates, store.stamp = True, updates + 1, None
        store.captured |= store.device.type == "cuda" and torch.cuda.is_current_stream_capturing()
        if not self._in_forward:
            store.tidy(lengths, self.compute_on_cpu)

    return guarded


def _guard_compute(compute: Callable[..., Any]) -> Callable[..., Any]:
    """Runs a subclass's `compute` on the state of all ranks."""

    @functools.wraps(compute)
    def guarded(self: Metric, *args: Any, **kwargs: Any) -> Any:
        def run() -> Any:
            values = self._whole()
            local = values is self._store.values
            if local and self._store.slots and not (self.update_called or self._store.captured):
                warn(f"{type(self).__name__}: compute was called before any update.")
            with _showing([self], [self._store if local else _view(self._store, values)], self._in_forward):
                return compute(self, *args, **kwargs)

        return map_tensors(_handed_out, run()) if args or kwargs else self._cached(run)

    return guarded
