"""Groups and clusters by name: those that a wrapper is told of, and which of them each sample has."""

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Set
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._common.devices import CPU
from .._common.errors import InvalidInputError
from .._common.names import is_missing, key_of_name, listed_names
from .._kernels.screening import read_labels
from .._statistics.columns import array_of, frame_of, with_column
from .._statistics.name_index import NameIndex
from .partition import Partition
from .samples import names_in, one_per_sample

_MOST_GROUPS, _MOST_CLUSTERS = 1_000_000, 100_000


def _is_listing(given: Any) -> bool:
    return hasattr(given, "__iter__") and not isinstance(given, str | bytes) and getattr(given, "ndim", 1) == 1


def _require_few_groups(count: int) -> None:
    if count > _MOST_GROUPS:
        raise ValueError(f"ByGroup: there are {count:,} groups, and the limit is {_MOST_GROUPS:,}.")


def _require_none_missing(owner: str, role: str, names: Iterable[Any]) -> None:
    for odd in (name for name in names if not isinstance(name, str | int) and is_missing(name)):
        raise ValueError(f"{owner}: {role} holds {odd!r}, a missing value. Drop such rows, or fill in a name.")


def _group_names(groups: Any) -> tuple[Any, ...]:
    is_number = isinstance(groups, int | np.integer) and not isinstance(groups, bool)
    _require_few_groups(
        groups if is_number else len(groups) if _is_listing(groups) and hasattr(groups, "__len__") else 0
    )
    names: list[Any] = []
    if is_number:
        names = list(range(groups))
    elif _is_listing(groups) and not isinstance(groups, set | frozenset):
        names = listed_names(list(groups) if isinstance(groups, Mapping) else groups)
        _require_none_missing("ByGroup", "groups", names)
    if (
        not names
        or not all(isinstance(name, Hashable) for name in names)
        or len({*map(key_of_name, names)}) < len(names)
    ):
        raise ValueError(f"ByGroup: groups must be their number, or a list of distinct names, but is {groups!r:.80}.")
    return tuple(names)


def partition_by(groups: Any) -> Partition:
    """From `ByGroup`'s argument: the groups' names, their number, or a dict of the names to be crossed."""
    if not (isinstance(groups, Mapping) and groups and all(map(_is_listing, groups.values()))):
        return Partition(_group_names(groups))
    levels = [_group_names(names) for names in groups.values()]
    _require_few_groups(math.prod(map(len, levels)))
    return Partition(tuple(itertools.product(*levels)), factors=tuple(groups))


def _require_few_clusters(count: int) -> None:
    if not 2 <= count <= _MOST_CLUSTERS:
        advice = "For more, pass a number of buckets to hash them into."
        raise ValueError(f"Resampled: buckets takes 2 to {_MOST_CLUSTERS:,} ids, but has {count:,}. {advice}")


def cluster_ids(buckets: Any) -> tuple[Any, ...] | None:
    """From `Resampled`'s argument, if that lists them. They are sorted, so that ranks and models agree."""
    if not _is_listing(buckets):
        return None
    if isinstance(buckets, range | Set | Mapping):  # Their ids are distinct, and others may repeat.
        _require_few_clusters(len(buckets))
    elif isinstance(buckets, Tensor) or (isinstance(buckets, np.ndarray) and buckets.dtype.kind in "iu"):
        buckets = buckets.unique() if isinstance(buckets, Tensor) else np.unique(buckets)
        _require_few_clusters(len(buckets))
    given = set(
        buckets.tolist()
        if isinstance(buckets, Tensor)
        else listed_names(list(buckets) if isinstance(buckets, Set | Mapping) else buckets)
    )
    _require_none_missing("Resampled", with_column("buckets", buckets), given)
    ids = set(map(key_of_name, given))
    _require_few_clusters(len(ids))
    return tuple(sorted(ids, key=lambda item: (isinstance(item, str), item)))


class PartIndex:
    """Finds each sample's group or listed cluster."""

    def __init__(self, role: str, names: tuple[Any, ...]) -> None:
        self._role, self.names = role, names
        self._index = NameIndex([key_of_name(name) for name in names], "buckets" if role == "cluster" else "the groups")

    def indices(self, owner: str, given: Any, device: torch.device) -> Tensor:
        """That of an unknown name is out of range."""
        if given is None:
            raise InvalidInputError(f"{owner} needs each sample's {self._role.removesuffix('s')}: pass {self._role}=.")
        if type(given) is Tensor and not self._index.numbers_are_names and given.ndim == 1 and given.device == device:
            return given  # Whatever takes them checks them.
        if isinstance(given, Tensor):
            ids = given.view(torch.int64) if given.dtype == torch.uint64 else given
            return self._index.of_tensor(one_per_sample(owner, self._role, ids, device))
        if isinstance(given, Mapping) or ((frame := frame_of(given)) is not None and frame.shape[1] > 1):
            raise InvalidInputError(f"{owner}: {self._role} has several columns. To cross them, give ByGroup a dict.")
        found = self._index.of_array(f"{owner}: {with_column(self._role, given)}", names_in(owner, self._role, given))
        return one_per_sample(owner, self._role, found, device)

    def known_indices(self, owner: str, given: Any, device: torch.device) -> tuple[Tensor, Tensor]:
        """In int64, with 0 for an unknown name, and which are known."""
        return read_labels(
            one_per_sample(owner, self._role, self.indices(owner, given, device), device), len(self.names)
        )

    def stranger(self, owner: str, given: Any) -> str | None:
        """For a refusal: the first name that is unknown, if there is one."""
        if (known := self.known_indices(owner, given, CPU)[1]).all():
            return None
        item = array_of(given).ravel().tolist()[int(known.byte().argmin())]
        problem = "a missing value" if is_missing(item) else f"which is not among {list(self.names[:40])!r:.100}"
        return f"{with_column(self._role, given)} holds {item!r:.40}, {problem}"


class CrossedIndex(PartIndex):
    """For groups that are named by a tuple, and given as a dict or a DataFrame with a column for each factor."""

    def __init__(self, factors: tuple[str, ...], names: tuple[Any, ...]) -> None:
        self._role, self.names = "groups", names
        levels = (tuple(dict.fromkeys(column)) for column in zip(*names))
        self._factors = {factor: PartIndex(f"groups[{factor!r}]", own) for factor, own in zip(factors, levels)}

    def _columns(self, owner: str, given: Any) -> Mapping[str, Any]:
        columns = given if (frame := frame_of(given)) is None else frame.to_dict()
        for factor in self._factors:
            if not isinstance(columns, Mapping) or factor not in columns:
                raise InvalidInputError(f"{owner}: groups must be a dict or a DataFrame with the column {factor!r}.")
        return {factor: columns[factor] for factor in self._factors}

    def indices(self, owner: str, given: Any, device: torch.device) -> Tensor:
        given = self._columns(owner, given)
        found = [index.known_indices(owner, given[factor], device) for factor, index in self._factors.items()]
        combined, all_known = found[0]
        for (indices, known), index in list(zip(found, self._factors.values()))[1:]:
            if len(indices) != len(combined):
                raise InvalidInputError(f"{owner}: the columns of groups have {len(combined)} and {len(indices)} rows.")
            combined, all_known = combined * len(index.names) + indices, all_known & known
        return combined.where(all_known, -1)

    def stranger(self, owner: str, given: Any) -> str | None:
        columns = self._columns(owner, given)
        return next(filter(None, (self._factors[factor].stranger(owner, x) for factor, x in columns.items())), None)


def indexes_of(partition: Partition) -> dict[str, PartIndex]:
    """By the keyword of `update` that each reads."""
    indexes = {}
    if (groups := partition.groups) is not None:
        indexes["groups"] = (
            CrossedIndex(partition.factors, groups) if partition.factors else PartIndex("groups", groups)
        )
    if partition.clusters is not None:
        indexes["cluster"] = PartIndex("cluster", partition.clusters)
    return indexes
