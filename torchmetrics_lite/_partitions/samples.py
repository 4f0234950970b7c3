"""Arguments with one value for each sample: groups and clusters as users have them, and a batch's share for a part."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._common.devices import CPU, transfer
from .._common.errors import InvalidInputError
from .._statistics.columns import is_integer, items_of
from .._statistics.inputs import as_tensor, device_of, is_usual

_MOST_GROUPS = 1_000_000


def one_per_sample(owner: str, role: str, data: Any, device: torch.device) -> Tensor:
    """Groups or clusters often stay on the CPU while the batch moves, so they are taken from any device."""
    if is_usual(data) and data.ndim == 1 and data.device == device and not data.requires_grad:
        return data  # type: ignore[no-any-return]
    tensor = as_tensor(owner, role, data, device_of(CPU, data)).detach()
    if tensor.ndim > 1 and tensor.shape[1:] != (1,):
        raise InvalidInputError(f"{owner}: {role} must hold one value per sample, but has shape {tuple(tensor.shape)}.")
    return transfer(tensor if tensor.ndim == 1 else tensor.reshape(-1), device)


def group_names(owner: str, groups: Any) -> tuple[Any, ...]:
    """From the argument `groups`: their names, or their number."""
    is_number = isinstance(groups, int | np.integer) and not isinstance(groups, bool)
    if (count := groups if is_number else len(groups) if hasattr(groups, "__len__") else 0) > _MOST_GROUPS:
        raise ValueError(f"{owner}: there are {count:,} groups, and the limit is {_MOST_GROUPS:,}.")
    names: list[Any] = []
    if is_number:
        names = list(range(groups))
    elif hasattr(groups, "__iter__") and not isinstance(groups, str | set | frozenset):
        names = [name.item() if isinstance(name, Tensor | np.generic) else name for name in groups]
    if not names or not all(isinstance(name, str | int) for name in names) or len(set(names)) < len(names):
        raise ValueError(f"{owner}: groups must be their number, or a list of distinct names, but is {groups!r:.80}.")
    return tuple(names)


class GroupIndex:
    """Finds each sample's group by its name. If no name is a number, a number is an index."""

    def __init__(self, names: tuple[Any, ...]) -> None:
        self._names, self._index_of = names, {name: index for index, name in enumerate(names)}
        numbered = sorted((name, index) for name, index in self._index_of.items() if isinstance(name, int))
        self.takes_indices = not numbered or names == tuple(range(len(names)))
        self._numbered = None if self.takes_indices else torch.tensor(numbered, device=CPU).T.contiguous()

    def indices(self, owner: str, groups: Any, device: torch.device) -> tuple[Tensor, str]:
        """Each sample's index, which may be out of range, and a remark on any unknown names."""
        if groups is None:
            raise InvalidInputError(f"{owner} needs each sample's group: pass groups=.")
        if type(groups) is Tensor and self.takes_indices and groups.ndim == 1 and groups.device == device:
            return groups, ""  # Whatever takes them checks them.
        items = [] if isinstance(groups, Tensor) else items_of(groups)
        if any(isinstance(item, str) for item in items):
            found = [
                item if self.takes_indices and is_integer(item) else self._index_of.get(item, -1) for item in items
            ]
            remark = f" {items[found.index(-1)]!r:.40} is not among the groups." if -1 in found else ""
            return one_per_sample(owner, "groups", found, device), remark
        given = one_per_sample(owner, "groups", groups, device)
        if self._numbered is None:
            return given, ""
        (names, indices), whole = transfer(self._numbered, device), given.long().contiguous()
        place = torch.searchsorted(names, whole).clamp(max=len(names) - 1)
        is_known = (names[place] == whole) & (whole == given)
        return indices[place].where(is_known, -1), f" The groups are {list(self._names[:40])!r:.80}."


def length_of(value: Any) -> int | None:
    """None for what has no axis, such as one weight for a whole batch."""
    return len(value) if isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0 else None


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
