"""Arguments with one value for each sample: groups and clusters as users have them, and a batch's share for a part."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._common.devices import CPU, transfer
from .._common.errors import InvalidInputError
from .._statistics.columns import array_of, length_of, rows_at
from .._statistics.inputs import as_tensor, device_of, is_usual


def one_per_sample(owner: str, role: str, data: Any, device: torch.device) -> Tensor:
    """Groups or clusters often stay on the CPU while the batch moves, so they are taken from any device."""
    if is_usual(data) and data.ndim == 1 and data.device == device and not data.requires_grad:
        return data  # type: ignore[no-any-return]
    tensor = as_tensor(owner, role, data, device_of(CPU, data)).detach()
    if tensor.ndim > 1 and tensor.shape[1:] != (1,):
        raise InvalidInputError(f"{owner}: {role} must hold one value per sample, but has shape {tuple(tensor.shape)}.")
    return transfer(tensor if tensor.ndim == 1 else tensor.reshape(-1), device)


def names_in(owner: str, role: str, data: Any) -> np.ndarray:
    """Of a list, an array or a column."""
    try:
        names = array_of(data)
        if isinstance(data, list | tuple) and names.dtype == np.float64:  # NumPy rounds a list of large integers.
            names = np.array(data, object)
        set(names.flat if names.dtype == object else ())
    except (TypeError, ValueError, RuntimeError):
        raise InvalidInputError(f"{owner}: {role} must hold one name for each sample, but is {data!r:.60}.") from None
    if np.ma.is_masked(data):
        raise InvalidInputError(f"{owner}: {role} is a masked array with masked entries. Fill them in.")
    return names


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
    return rows_at(value, samples) if length_of(value) == length else value
