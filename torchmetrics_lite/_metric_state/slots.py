"""How one state is declared, how it begins, and how two of its kind are combined."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .._common.devices import CPU, concatenate, storage_device, transfer

Values: TypeAlias = dict[str, Any]  # a tensor or a list of tensors for each slot
Reduction: TypeAlias = str | Callable[[Tensor], Any] | None

_PAIRWISE: dict[str, Any] = {"sum": torch.add, "mean": torch.add, "max": torch.maximum, "min": torch.minimum}
IN_PLACE: dict[Any, Callable[[Tensor, Any], Tensor]] = {
    "sum": lambda total, part: total.add_(part),
    "max": lambda highest, part: highest.clamp_(min=part),
    "min": lambda lowest, part: lowest.clamp_(max=part),
}
_NUMPY_TYPES = {torch.int64: np.int64, torch.float64: np.float64}


@dataclass(frozen=True)
class Slot:
    """One declared state."""

    default: Tensor | None  # None for a list
    reduction: Reduction
    zeros: bool = False  # the default is all zeros, so no upload is needed to restore it
    lazy: bool = False  # absent from the values, and as good as zero, until it is first needed
    in_manifest: bool = False  # for a few integers that older checkpoints have no entry for
    added: bool = False  # by `add_state`, so a pickle has to describe it

    @property
    def has_fixed_shape(self) -> bool:
        return self.default is not None and self.default.numel() > 0

    def takes(self, shape: Sequence[int]) -> bool:
        """Whether a state of zeros may have this shape. The first batch decides on an axis of length 0."""
        assert self.default is not None
        return len(shape) == self.default.ndim and all(own in (0, n) for own, n in zip(self.default.shape, shape))

    def shaped_for(self, part: Tensor) -> "Slot":
        """With the lengths that a first batch has decided on."""
        assert self.default is not None
        return self if self.has_fixed_shape else replace(self, default=self.default.new_zeros(()).expand(part.shape))


def summed(*shape: int, dtype: torch.dtype = torch.int64, lazy: bool = False) -> Slot:
    """A slot of zeros whose default takes no memory."""
    return Slot(torch.zeros((), dtype=dtype, device=CPU).expand(shape), "sum", True, lazy)


GROWING = Slot(None, "cat")


def initial(slot: Slot, device: torch.device) -> Any:
    if slot.default is None:
        return []
    default = slot.default
    if not slot.zeros:
        return transfer(default, storage_device(device, default.dtype), copy=True)
    if device != CPU or is_dynamo_compiling():
        return torch.zeros_like(default, device=storage_device(device, default.dtype))
    # torch would write each zero, while NumPy's take no time or memory until they are used.
    return torch.from_numpy(np.zeros(default.shape, _NUMPY_TYPES[default.dtype]))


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


def take_in(ours: Any, part: Any, reduction: Reduction) -> None:
    """Combines a state with a part of its kind, in place."""
    if isinstance(part, list):
        ours.extend(part)
    elif callable(reduction):
        ours.copy_(reduction(torch.stack([ours, part])))
    elif reduction != "sum":
        IN_PLACE[reduction](ours, part)
    elif part.numel() < ours.numel() and part.ndim == 1:
        ours[: len(part)].add_(part)
    else:
        ours.add_(part)


def completed(slots: Mapping[str, Slot], parts: Values, device: torch.device) -> Values:
    """The whole state of one batch, from those of its states that it adds to."""
    values = dict(parts)
    for name, slot in slots.items():
        if not (slot.lazy or name in values):
            values[name] = initial(slot, device)
    return values
