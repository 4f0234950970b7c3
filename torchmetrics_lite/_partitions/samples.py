"""Arguments with one value for each sample: groups and clusters as users have them, and a batch's share for a part."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._common.devices import CPU, transfer
from .._common.errors import InvalidInputError
from .._statistics.inputs import as_tensor, device_of, is_usual


def one_per_sample(owner: str, role: str, data: Any, device: torch.device) -> Tensor:
    """Groups or clusters often stay on the CPU while the batch moves, so they are taken from any device."""
    if is_usual(data) and data.ndim == 1 and data.device == device and not data.requires_grad:
        return data  # type: ignore[no-any-return]
    tensor = as_tensor(owner, role, data, device_of(CPU, data)).detach()
    if tensor.ndim > 1 and tensor.shape[1:] != (1,):
        raise InvalidInputError(f"{owner}: {role} must hold one value per sample, but has shape {tuple(tensor.shape)}.")
    return transfer(tensor if tensor.ndim == 1 else tensor.reshape(-1), device)


def length_of(value: Any) -> int | None:
    """None for what has no axis, such as one weight for a whole batch."""
    return len(value) if isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0 else None


class Share(NamedTuple):
    """The arguments of an `update`. Those of a batch's length have an item for each sample."""

    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    def has_samples(self, length: int) -> bool:
        return any(length_of(value) == length for value in (*self.args, *self.kwargs.values()))

    def of_samples(self, samples: Tensor, length: int) -> "Share":
        args = [_of_samples(value, samples, length) for value in self.args]
        return Share(args, {name: _of_samples(value, samples, length) for name, value in self.kwargs.items()})


def _of_samples(value: Any, samples: Tensor, length: int) -> Any:
    if length_of(value) != length:
        return value
    if isinstance(value, Tensor):
        return value[samples.to(value.device)]
    if isinstance(value, list | tuple):
        return [value[i] for i in samples.tolist()]
    return value.take(samples.numpy(), axis=0)
