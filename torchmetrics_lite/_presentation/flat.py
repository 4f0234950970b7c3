"""Any result as plain numbers by name, for a logger."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from .description import Description, Kind, is_keyed, leaves
from .groups import group_text


def key_of(*names: object) -> str:
    return "/".join([str(name) for name in names if name != ""])


def _numbers(description: Description, result: Any) -> Iterator[tuple[str, Any, float]]:
    """Each with its key and its group. Curves, matrices and values per sample give none."""
    name = "" if is_keyed(result) else description.name
    for leaf in leaves(description, result):
        if not leaf.has_numbers or leaf.description.kind is Kind.MATRIX:
            continue
        axes, key = leaf.axes, key_of(name, *leaf.keys)
        if not axes:
            yield key, leaf.group, leaf.number
        elif not any(axis.kind in ("sample", "row") for axis in axes):
            for place, number in leaf.numbers():
                classes_last = sorted(place, key=lambda along: along[0] == "class")
                yield key_of(key, *(along for _, along in classes_last)), leaf.group, number


def flat_numbers(owner: str, description: Description, result: Any) -> dict[str, float]:
    """A group's name ends a key. If that could pass for a class's, it is marked as a group's."""
    numbers = list(_numbers(description, result))
    for mark in ("", "group_"):
        keys = [key if group is None else key_of(key, mark + group_text(group, "/")) for key, group, _ in numbers]
        if len(set(keys)) == len(keys):
            return {key: number for key, (_, _, number) in zip(keys, numbers)}
    ((twice, _),) = Counter(keys).most_common(1)
    raise ValueError(f"{owner}: two values would both be named {twice!r}. Rename a member, a class or a group.")


def named_numbers(description: Description, result: Any) -> dict[str, float]:
    """For bars and lines: all numbers, also those per sample, by a name for people. A lone number's is empty."""
    named = {}
    for leaf in leaves(description, result):
        if not leaf.has_numbers:
            what = f"{key_of(*leaf.keys) or description.name} is {leaf.description.kind.value}"
            raise ValueError(f"plot: only numbers can be drawn as bars or lines, but {what}. Use that metric's plot.")
        if leaf.description.is_measure or leaf.keys[-1] != "threshold":
            for place, number in leaf.numbers():
                along = ", ".join(str(name) for _, name in place)
                group = None if leaf.group is None else group_text(leaf.group)
                named[" ".join(map(str, filter(_is_given, (*leaf.keys, along, group))))] = number
    return named


def _is_given(name: Any) -> bool:
    return name is not None and name != ""
