"""The base class of every metric."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic

import torch
from torch import Tensor, nn
from typing_extensions import Self, TypeVar, Unpack

from ._accumulation.evaluator import Evaluator
from ._common.devices import CPU, default_device
from ._common.help import changed_settings
from ._common.nested import copied
from ._common.types import BaseOptions
from ._composition import loading, tree
from ._composition.members import step_outcome
from ._composition.tree import Node, Outcome, StepOutcome
from ._interop import scripting, subclassing, torchmetrics_compat, torchmetrics_pickles
from ._metric_state import checkpoint, former_pickles, merging
from ._metric_state.metric_state import OPTION_NAMES, PICKLED_AS, MetricState, Options, parse_options
from ._metric_state.slots import Reduction, Slot
from ._metric_state.store import Store
from ._metric_state.transaction import Transaction, all_or_none
from ._presentation.description import Description

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ._presentation.plots import Picture

__all__ = ["Metric"]

Result = TypeVar("Result", default=Any)


class Metric(Node, torchmetrics_compat.Protocol, ABC, Generic[Result]):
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
        torchmetrics_compat.refuse_hooks(type(self))
        super().__init__()
        name = type(self).__name__
        for option in OPTION_NAMES:
            self.__dict__.pop(option, None)
        self._metric_state = MetricState(name, Store({}, default_device()), parse_options(name, kwargs))
        self._dtype = torch.float32

    def __init_subclass__(cls, *, wrap: bool = True, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        scripting.leave_uncompiled(cls)
        if subclassing.is_ours(cls):
            return
        cls._is_customised = subclassing.is_customised(cls)
        if "__init__" in vars(cls):
            cls.__init__ = subclassing.guard_init(cls.__init__)  # type: ignore[method-assign]
        if not wrap:
            return
        for name, guard in (("update", subclassing.guard_update), ("compute", subclassing.guard_compute)):
            owner = subclassing.owner_of(cls, name)
            needs_guard = name == "compute" and subclassing.is_ours(owner) and subclassing.has_own_syncing(cls)
            if owner is cls or Metric not in owner.__mro__ or needs_guard:
                setattr(cls, name, guard(vars(owner)[name]))

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        """Code that picks metrics by `isinstance` must also find those that stay on torchmetrics."""
        return True if cls is Metric and torchmetrics_compat.is_metric_class(other) else NotImplemented

    @abstractmethod
    def update(self, *args: Any, **kwargs: Any) -> None:
        """Adds a batch to the state."""

    @abstractmethod
    def compute(self) -> Result:
        """The result over all batches since the last reset, and over all ranks."""

    def forward(self, *args: Any, **kwargs: Any) -> Result:
        """Adds a batch to the state, and returns the result of that batch alone."""
        result: Result = subclassing.forward(self, args, kwargs)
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
        if isinstance(default, Tensor) and default.is_meta:
            raise ValueError(f"add_state: the default of {name!r} is on the meta device. Make it with device='cpu'.")
        if not callable(dist_reduce_fx) and dist_reduce_fx not in ("sum", "mean", "max", "min", "cat", None):
            raise ValueError(f"add_state: dist_reduce_fx is {dist_reduce_fx!r}, not a known name, a function or None.")
        dist_reduce_fx = torchmetrics_compat.named_reduction(dist_reduce_fx)
        with torch.inference_mode(False):
            slot = Slot(default.detach().clone() if isinstance(default, Tensor) else None, dist_reduce_fx, added=True)
        self.__dict__.pop(name, None)
        self._metric_state.writable_store().declare(name, slot)
        if persistent:
            self._metric_state.persistent.add(name)

    def __getattr__(self, name: str) -> Any:
        if (state := self.__dict__.get("_metric_state")) is not None:
            if name in state.store.values:
                return state.store.lend(name)
            if name in OPTION_NAMES:
                return getattr(state.options, name)
            if torchmetrics_compat.knows_attribute(state, name):
                return torchmetrics_compat.read_attribute(state, name)
            if state.persistent and checkpoint.is_entry(state, name):
                return checkpoint.entry(state, name)  # Loaders look each key of a state dict up as an attribute.
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        state = self.__dict__.get("_metric_state")
        if state is None:
            super().__setattr__(name, value)
        elif state.persistent and isinstance(value, nn.Parameter) and checkpoint.is_entry(state, name):
            loading.take_assigned(self, name, value.detach())
        elif name in state.store.slots:
            state.store.assign(name, value)
        elif name in OPTION_NAMES:
            state.set_option(name, value)
        elif not torchmetrics_compat.write_state(state, name, value):
            super().__setattr__(name, value)
            if name not in ("training", "_computed", "_forward_cache"):
                state.computed = None  # A subclass's `compute` may read any attribute.

    @property
    def metric_state(self) -> dict[str, Any]:
        """Copies of this rank's declared states, by name."""
        return copied(self._metric_state.store.values)

    @property
    def update_called(self) -> bool:
        """Whether there was an update since the last reset."""
        return self._metric_state.store.touched

    @property
    def update_count(self) -> int:
        """The updates since the last reset, without those in compiled steps, which a counter would recompile."""
        return self._metric_state.store.updates

    def reset(self) -> None:
        """Forgets every batch."""
        self._metric_state.show_local_state()
        self._metric_state.writable_store().reset()
        self._metric_state.forget()

    def merge_state(self, incoming_state: "Metric[Any] | Mapping[str, Any]") -> None:
        """Adds the state of another metric that counts alike, or its `metric_state`."""
        all_or_none(merging.stage_incoming, self, incoming_state)

    # Devices and dtypes

    @property
    def device(self) -> torch.device:
        """Where the state is."""
        return self._metric_state.store.device

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of floating-point results."""
        return self._dtype

    def set_dtype(self, dst_type: torch.dtype) -> Self:
        """Sets the dtype of results, and of a subclass's floating-point states. `.half()` and `.to(dtype)` do not."""
        if not (isinstance(dst_type, torch.dtype) and dst_type.is_floating_point):
            raise ValueError(f"{type(self).__name__}: set_dtype takes a floating-point dtype, but got {dst_type!r}.")
        self._dtype = dst_type
        for held in tree.held_by(self).values():
            held.set_dtype(dst_type)
        if (built_in := vars(self).get("_built_in")) is not None:
            built_in.set_dtype(dst_type)
        else:
            self._metric_state.writable_store().cast(lambda x: x.to(dst_type) if x.is_floating_point() else x)
        return self

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        start = CPU if self.device.type == "meta" else self.device  # No tensor can be copied out of that device.
        device = fn(torch.empty(0, dtype=torch.uint8, device=start)).device
        self._metric_state.move(device)
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        return self

    # Copying and saving

    def clone(self) -> Self:
        """An independent copy, with its state."""
        return copy.deepcopy(self)

    def __getstate__(self) -> dict[str, Any]:
        attributes: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        attributes.pop("_built_in", None)  # It is made anew from the settings.
        attributes[PICKLED_AS] = attributes.pop("_metric_state").as_dict()
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        if torchmetrics_pickles.is_theirs(attributes):
            loading.load(self, torchmetrics_pickles.rebuild(self, attributes), "")
            self._metric_state.store.set_updates(attributes["_update_count"])
            return
        attributes = former_pickles.upgraded(attributes)  # a copy
        state = MetricState.from_dict(type(self).__name__, attributes.pop(PICKLED_AS))
        super().__setstate__(attributes | {"_metric_state": state})  # type: ignore[no-untyped-call]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo[id(self.process_group)] = self.process_group  # A group cannot be copied, and needs no copy.
        twin = memo[id(self)] = object.__new__(type(self))
        with torch.inference_mode(False):
            twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def persistent(self, mode: bool = False) -> None:
        """Sets whether `state_dict` holds the state, with that of any metrics within this one."""
        self._metric_state.persistent = set(self._metric_state.store.slots) if mode else set()
        for held in tree.held_by(self).values():
            held.persistent(mode)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self._metric_state.persistent:
            destination.update({prefix + key: tensor for key, tensor in checkpoint.save(self._metric_state).items()})

    # Within a tree of metrics

    def _tree_stage(self, work: Transaction, args: Sequence[Any], kwargs: Mapping[str, Any]) -> StepOutcome:
        evaluator: Evaluator = self._built_in
        evaluator.state.writable_store()
        own = evaluator.stage(work, args, kwargs, (evaluator,))
        return functools.partial(step_outcome, evaluator, own) if work.scores_batch else None

    def _tree_merge(self, work: Transaction, other: Any) -> None:
        merging.stage_incoming(work, self, other)
        if self._modules and isinstance(other, nn.Module):
            tree.stage_merging_held(work, self, other)

    def _tree_outcome(self) -> Outcome:
        result, evaluator = self.compute(), vars(self).get("_built_in")
        return (
            tree.plain_outcome(result)
            if evaluator is None
            else Outcome(result, functools.partial(evaluator.defined, result))
        )

    def _tree_describe(self) -> Description:
        return Description(type(self).__name__, higher_is_better=self.higher_is_better)

    def _tree_is_traceable(self) -> bool:
        return bool(self._built_in.traceable)

    # Other tools

    def extra_repr(self) -> str:
        """The settings that differ from their defaults, for `repr`."""
        state = vars(self).get("_metric_state")  # A debugger also shows a metric that is still being made.
        return "" if state is None else changed_settings(vars(state.options), vars(Options()))

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws a result (by default `compute()`) as bars, or a list of results as lines. Returns (figure, axes)."""
        from ._presentation.plots import draw_values

        return draw_values(tree.describe(self), tree.defined_result(self) if val is None else val, ax, label)

    def _plot(self, val: Any = None, ax: "Axes | None" = None) -> "Picture":
        # What a subclass written for torchmetrics calls from its own `plot`.
        return Metric.plot(self, val, ax)


scripting.leave_uncompiled(Metric)
