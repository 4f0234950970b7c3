"""Groups and clusters by name: those that a wrapper is told of, and which of them each sample has."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._common.devices import CPU, transfer
from .._common.errors import InvalidInputError
from .._kernels.screening import read_labels
from .._statistics.columns import is_frame, is_integer, is_missing, items_of, may_hold_text, with_column
from .partition import Partition
from .samples import one_per_sample

_MOST_GROUPS, _MOST_CLUSTERS = 1_000_000, 100_000


def _is_listing(given: Any) -> bool:
    return hasattr(given, "__iter__") and not isinstance(given, str | bytes) and getattr(given, "ndim", 1) == 1


def _listed(given: Any) -> list[Any]:
    return [name.item() if isinstance(name, Tensor | np.generic) else name for name in given]


def _require_few_groups(count: int) -> None:
    if count > _MOST_GROUPS:
        raise ValueError(f"ByGroup: there are {count:,} groups, and the limit is {_MOST_GROUPS:,}.")


def _group_names(groups: Any) -> tuple[Any, ...]:
    is_number = isinstance(groups, int | np.integer) and not isinstance(groups, bool)
    _require_few_groups(
        groups if is_number else len(groups) if _is_listing(groups) and hasattr(groups, "__len__") else 0
    )
    names: list[Any] = []
    if is_number:
        names = list(range(groups))
    elif _is_listing(groups) and not isinstance(groups, set | frozenset):
        names = _listed(groups)
    if not names or not all(isinstance(name, str | int) for name in names) or len(set(names)) < len(names):
        raise ValueError(f"ByGroup: groups must be their number, or a list of distinct names, but is {groups!r:.80}.")
    return tuple(names)


def partition_by(groups: Any) -> Partition:
    """From `ByGroup`'s argument: the groups' names, their number, or a dict of the names to be crossed."""
    if not (isinstance(groups, Mapping) and groups and all(map(_is_listing, groups.values()))):
        return Partition(_group_names(groups))
    levels = [_group_names(names) for names in groups.values()]
    _require_few_groups(math.prod(map(len, levels)))
    return Partition(tuple(itertools.product(*levels)), factors=tuple(groups))


def cluster_ids(buckets: Any) -> tuple[Any, ...] | None:
    """From `Resampled`'s argument, if that lists them. They are sorted, so that ranks and models agree."""
    if not _is_listing(buckets):
        return None
    ids = set(buckets.tolist() if hasattr(buckets, "tolist") else _listed(buckets))
    for odd in (item for item in ids if not isinstance(item, str | int)):
        raise ValueError(
            f"Resampled: {with_column('buckets', buckets)} must hold integers or text, but holds {odd!r:.40}."
        )
    if not 2 <= len(ids) <= _MOST_CLUSTERS:
        advice = "For more, pass a number of buckets to hash them into."
        raise ValueError(f"Resampled: buckets takes 2 to {_MOST_CLUSTERS:,} ids, but has {len(ids):,}. {advice}")
    return tuple(sorted(ids, key=lambda item: (isinstance(item, str), item)))


class NameIndex:
    """Finds each sample's place among the names. If no name is a number, a number is that place."""

    def __init__(self, role: str, names: tuple[Any, ...]) -> None:
        self._role, self.names, self._index_of = role, names, {name: index for index, name in enumerate(names)}
        numbered = sorted((name, index) for name, index in self._index_of.items() if isinstance(name, int))
        self._takes_indices = not numbered or names == tuple(range(len(names)))
        self._numbered = None if self._takes_indices else torch.tensor(numbered, device=CPU).T.contiguous()

    def indices(self, owner: str, given: Any, device: torch.device) -> Tensor:
        """That of an unknown name is out of range."""
        if given is None:
            raise InvalidInputError(f"{owner} needs each sample's {self._role.removesuffix('s')}: pass {self._role}=.")
        if type(given) is Tensor and self._takes_indices and given.ndim == 1 and given.device == device:
            return given  # Whatever takes them checks them.
        if (is_frame(given) and given.shape[1] > 1) or isinstance(given, Mapping):
            raise InvalidInputError(f"{owner}: {self._role} has several columns. To cross them, give ByGroup a dict.")
        items = items_of(given) if may_hold_text(given) else []
        if any(isinstance(item, str) or is_missing(item) for item in items if type(item) is not int):
            found = [x if self._takes_indices and is_integer(x) else self._index_of.get(x, -1) for x in items]
            return one_per_sample(owner, self._role, found, device)
        numbers = one_per_sample(owner, self._role, given, device)
        if self._numbered is None:
            return numbers
        (names, indices), whole = transfer(self._numbered, device), numbers.long().contiguous()
        place = torch.searchsorted(names, whole).clamp(max=len(names) - 1)
        nearest: Tensor = indices[place]
        return nearest.where((names[place] == whole) & (whole == numbers), -1)

    def known_indices(self, owner: str, given: Any, device: torch.device) -> tuple[Tensor, Tensor]:
        """In int64, with 0 for an unknown name, and which are known."""
        return read_labels(
            one_per_sample(owner, self._role, self.indices(owner, given, device), device), len(self.names)
        )

    def stranger(self, owner: str, given: Any) -> str | None:
        """For a refusal: the first name that is unknown, if there is one."""
        if (known := self.known_indices(owner, given, CPU)[1]).all():
            return None
        item = items_of(given.cpu() if isinstance(given, Tensor) else given)[int(known.byte().argmin())]
        return f"{with_column(self._role, given)} holds {item!r:.40}, which is not among {list(self.names[:40])!r:.100}"


class CrossedIndex(NameIndex):
    """For groups that are named by a tuple, and given as a dict or a DataFrame with a column for each factor."""

    def __init__(self, factors: tuple[str, ...], names: tuple[Any, ...]) -> None:
        super().__init__("groups", names)
        levels = (tuple(dict.fromkeys(column)) for column in zip(*names))
        self._factors = {factor: NameIndex(f"groups[{factor!r}]", own) for factor, own in zip(factors, levels)}

    def indices(self, owner: str, given: Any, device: torch.device) -> Tensor:
        has_columns = isinstance(given, Mapping) or is_frame(given)
        for factor in self._factors:
            if not has_columns or factor not in given:
                raise InvalidInputError(f"{owner}: groups must be a dict or a DataFrame with the column {factor!r}.")
        found = [index.known_indices(owner, given[factor], device) for factor, index in self._factors.items()]
        combined, all_known = found[0]
        for (indices, known), index in list(zip(found, self._factors.values()))[1:]:
            if len(indices) != len(combined):
                raise InvalidInputError(f"{owner}: the columns of groups have {len(combined)} and {len(indices)} rows.")
            combined, all_known = combined * len(index.names) + indices, all_known & known
        return combined.where(all_known, -1)

    def stranger(self, owner: str, given: Any) -> str | None:
        return next(
            filter(None, (index.stranger(owner, given[factor]) for factor, index in self._factors.items())), None
        )


def indexes_of(partition: Partition) -> dict[str, NameIndex]:
    """By the keyword of `update` that each reads."""
    indexes = {}
    if (groups := partition.groups) is not None:
        indexes["groups"] = (
            CrossedIndex(partition.factors, groups) if partition.factors else NameIndex("groups", groups)
        )
    if partition.clusters is not None:
        indexes["cluster"] = NameIndex("cluster", partition.clusters)
    return indexes
