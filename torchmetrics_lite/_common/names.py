"""The names of classes, groups, clusters and columns: when two are the same, and when two states' names clash."""

import datetime
import enum
import json
import numbers
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from torch import Tensor

Key: TypeAlias = int | float | str  # what a name is matched by
# What a state was counted under, such as its "class_names". A checkpoint keeps only a digest of each list.
Names: TypeAlias = Mapping[str, tuple[str, ...] | int]


def plain_name(name: Any) -> Any:
    """Python's own object for a scalar of NumPy or torch."""
    if isinstance(name, np.datetime64):
        return name.astype("datetime64[us]").item()
    return name.item() if isinstance(name, Tensor | np.generic) else name


def is_missing(name: Any) -> bool:
    return name is None or repr(plain_name(name)) in ("None", "nan", "<NA>", "NaT")


def key_of_name(name: Any) -> Key:
    """Equal for the forms in which one name may come, such as 3 and 3.0, text and its bytes, an enum and its value."""
    name = plain_name(name)
    if isinstance(name, enum.Enum):
        name = name.value if isinstance(name, str | int) else name.name
    if isinstance(name, str | int):
        return name
    if isinstance(name, numbers.Real):
        return int(float(name)) if float(name).is_integer() else float(name)
    if isinstance(name, bytes):
        return name.decode(errors="surrogateescape")
    if type(name) is datetime.date:
        name = datetime.datetime(name.year, name.month, name.day)
    return str(name)


def listed_names(given: Any) -> list[Any]:
    """From a list, an array or a column, or from a dict by index such as a model's `id2label`."""
    if isinstance(given, Mapping):
        by_index = {int(index): name for index, name in given.items()}
        if by_index.keys() != set(range(len(given))):
            raise ValueError("The indices must run from 0.")
        return [by_index[index] for index in range(len(given))]
    if isinstance(given, str | bytes | set | frozenset):
        raise ValueError("The names must have an order.")
    return [plain_name(name) for name in (given.to_pylist() if hasattr(given, "to_pylist") else given)]


def as_text(keys: Iterable[Key]) -> tuple[str, ...]:
    return tuple(map(str, keys))


def digest_of(names: Iterable[str] | int) -> int:
    """Saved states rely on it."""
    return names if isinstance(names, int) else zlib.crc32(json.dumps(list(names)).encode())


def clash_of(theirs: Names, ours: Names) -> str | None:
    """How they differ, if they do. A state without names of some kind goes with any."""
    for kind in sorted(theirs.keys() & ours.keys()):
        if digest_of(theirs[kind]) != digest_of(ours[kind]):
            shown = " and ".join(f"{list(x)!r:.80}" for x in (theirs[kind], ours[kind]) if not isinstance(x, int))
            return f"the {kind.split()[0]} differ, or are in another order" + (shown and f" ({shown})")
    return None
