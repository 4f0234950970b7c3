"""Where a metric's state lives, and the operations on it that do not depend on the metric."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from ._devices import concatenate, has_float64, refuse_during_capture, transfer, transfer_into

Values: TypeAlias = dict[str, Any]  # a tensor or a list of tensors for each slot
Reduction: TypeAlias = str | Callable[[Tensor], Any] | None

CPU = torch.device("cpu")
_PAIRWISE: dict[str, Any] = {"sum": torch.add, "mean": torch.add, "max": torch.maximum, "min": torch.minimum}


@dataclass(frozen=True)
class Slot:
    """One declared state."""

    default: Tensor | None  # None for a list
    reduction: Reduction
    zeros: bool = False  # the default is all zeros, so no upload is needed to restore it
    lazy: bool = False  # absent from the values, and as good as zero, until it is first needed


class Part(NamedTuple):
    """A state on its way to the other ranks."""

    slots: Mapping[str, Slot]
    values: Values
    device: torch.device  # the metric's
    back_on_cpu: bool = False  # whether the combined state belongs on the CPU instead

    @property
    def destination(self) -> torch.device:
        return CPU if self.back_on_cpu else self.device


def summed(*shape: int, dtype: torch.dtype = torch.int64, lazy: bool = False) -> Slot:
    """A slot of zeros whose default takes no memory."""
    return Slot(torch.zeros((), dtype=dtype, device=CPU).expand(shape), "sum", True, lazy)


GROWING = Slot(None, "cat")


def storage_device(device: torch.device, dtype: torch.dtype) -> torch.device:
    """Where a metric on `device` keeps a tensor of this dtype."""
    return device if dtype != torch.float64 or has_float64(device) else CPU


def to_float64(tensor: Tensor) -> Tensor:
    """The tensor in float64, on the CPU if its own device has none."""
    return (tensor if has_float64(tensor.device) else tensor.cpu()).double()


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    """Applies `function` to the tensors in nested lists, tuples and dicts, and rebuilds those."""
    if isinstance(value, Tensor):
        return function(value)
    if type(value) is dict:
        return {key: map_tensors(function, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)([map_tensors(function, item) for item in value])
    return value


def initial(slot: Slot, device: torch.device) -> Any:
    if slot.default is None:
        return []
    device = storage_device(device, slot.default.dtype)
    if slot.zeros:
        return torch.zeros(slot.default.shape, dtype=slot.default.dtype, device=device)
    return transfer(slot.default, device, copy=True)


def fresh(slots: Mapping[str, Slot], device: torch.device) -> Values:
    return {name: initial(slot, device) for name, slot in slots.items() if not slot.lazy}


def combine(reduction: Reduction, parts: list[Any]) -> Any:
    """One state out of the same state of several ranks or batches."""
    if isinstance(parts[0], list):
        joined = [item for part in parts for item in part]
        return reduction(joined) if callable(reduction) else joined  # type: ignore[arg-type]
    if reduction == "cat":
        return concatenate([torch.atleast_1d(part) for part in parts])
    if isinstance(reduction, str):
        total = functools.reduce(_PAIRWISE[reduction], parts)
        return total / len(parts) if reduction == "mean" else total
    return torch.stack(parts) if reduction is None else reduction(torch.stack(parts))


class Store:
    """The state of one metric, or of several in a collection that count alike.

    Not buffers: DDP would overwrite every rank's counts with rank 0's. Fixed-size tensors keep their addresses through
    resets, merges and loads, so that a captured CUDA graph stays valid, and none is ever an inference tensor.
    """

    def __init__(self, slots: Mapping[str, Slot], device: torch.device, values: Values | None = None) -> None:
        self.slots = dict(slots)
        self.device = device
        self.values: Values = {} if values is None else values
        self.owned: dict[str, Tensor] = {}  # The tensors that are ours to overwrite; a subclass may assign others.
        self.sharers = 1
        self.touched = False
        self.captured = False
        self.updates = 0  # A subclass's "mean" states are weighted by it.
        self.stamp: object = None  # Replaced by None at every change, so it dates what was cached.

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, captured=False, stamp=None)
        self.convert(lambda tensor: tensor.clone() if tensor.is_inference() else tensor)
        # torch.load may have mapped the tensors to another device.
        if devices := [value.device for value in self.values.values() if isinstance(value, Tensor)]:
            self.device = max(devices, key=CPU.__ne__)

    def declare(self, name: str, slot: Slot) -> None:
        self.slots[name] = slot
        with torch.inference_mode(False):
            added = fresh({name: slot}, self.device)
        self.values.update(added)
        self.owned.update({name: value for name, value in added.items() if isinstance(value, Tensor)})

    def emptied(self) -> "Store":
        other = Store({}, self.device)
        for name, slot in self.slots.items():
            other.declare(name, slot)
        return other

    def copy(self) -> "Store":
        refuse_during_capture(self.device)
        other = Store(self.slots, self.device, self.values)
        other.convert(torch.clone)
        other.touched, other.updates = self.touched or self.captured, self.updates
        return other

    def convert(self, function: Callable[[Tensor], Tensor]) -> None:
        """Replaces every tensor of the state by what `function` makes of it."""
        before = self.values
        with torch.inference_mode(False):
            self.values = map_tensors(function, before)
        self.owned = {
            name: value
            for name, value in self.values.items()
            if isinstance(value, Tensor) and (value is not before[name] or value is self.owned.get(name))
        }

    def move(self, device: torch.device, lists_on_cpu: bool = False) -> None:
        if device == self.device:
            return
        refuse_during_capture(device)
        blank = all(slot.zeros or slot.default is None for slot in self.slots.values())
        if self.device.type == "meta" or (blank and not (self.touched or self.captured)):
            with torch.inference_mode(False):
                self.values = fresh(self.slots, device)
            self.owned = {name: value for name, value in self.values.items() if isinstance(value, Tensor)}
        else:
            lists = {name: self.values.pop(name) for name in self.lengths() if lists_on_cpu}
            self.convert(lambda tensor: transfer(tensor, storage_device(device, tensor.dtype)))
            self.values.update(lists)
        self.device, self.captured = device, False

    def lengths(self) -> dict[str, int]:
        return {name: len(value) for name, value in self.values.items() if isinstance(value, list)}

    def tidy(self, lengths: Mapping[str, int], lists_on_cpu: bool) -> None:
        """Copies what was assigned, or appended beyond `lengths`: it may hold a graph, or be a reused buffer."""
        for name, value in self.values.items():
            if isinstance(value, list):
                start, device = lengths.get(name, 0), CPU if lists_on_cpu else None
                value[start:] = map_tensors(lambda x: x.detach().to(device, copy=True), value[start:])  # noqa: B023
            elif isinstance(value, Tensor) and value is not self.owned.get(name):
                if not self.captured:
                    self.owned.pop(name, None)  # The subclass may still hold the old value under another name.
                self.put(name, value)

    def put(self, name: str, value: Any) -> None:
        """Sets a state to a copy of `value`, in place where it fits."""
        own = self.owned.get(name)
        with torch.inference_mode(False), torch.no_grad():
            if isinstance(value, Tensor) and own is not None and (own.shape, own.dtype) == (value.shape, value.dtype):
                self.values[name] = transfer_into(own, value) if own is not value else own
                return
            self.values[name] = map_tensors(
                lambda x: x.detach().to(storage_device(self.device, x.dtype), copy=True), value
            )
        if isinstance(value, Tensor):
            self.owned[name] = self.values[name]

    def reset(self) -> None:
        for name, slot in self.slots.items():
            if slot.lazy and not (self.captured and name in self.values):
                self.values.pop(name, None)
                self.owned.pop(name, None)
            elif slot.default is None:
                self.values[name] = []
            elif slot.zeros and self.values[name] is self.owned.get(name):
                self.values[name].zero_()
            else:
                self.put(name, slot.default)
        self.touched, self.updates, self.stamp = False, 0, None

    def merge(self, other: "Store") -> None:
        """Adds another state with the same slots, which is left as it was."""
        for name, theirs in other.values.items():
            theirs = map_tensors(lambda x: x.detach().to(storage_device(self.device, x.dtype)), theirs)
            ours, reduction = self.values.get(name), self.slots[name].reduction
            if isinstance(ours, list) and isinstance(theirs, list):
                self.values[name] = ours + theirs
            elif ours is None:
                self.put(name, theirs)
            elif reduction == "mean":
                share = other.updates / max(self.updates + other.updates, 1)
                self.put(name, (1 - share) * ours + share * theirs)
            else:
                self.put(name, combine(reduction, [ours, theirs]))
        self.touched |= other.touched or other.captured
        self.updates, self.stamp = self.updates + other.updates, None
