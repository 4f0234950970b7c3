"""Matches the named columns of a batch's frames: to `class_names`, else to each other and to earlier batches."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from .._common.errors import InvalidInputError
from .._common.names import Key, Names, digest_of, key_of_name
from .columns import frame_of

Role = TypeVar("Role")
_MOST_KEPT = 4  # lists of columns in a state


def _columns_of(frame: Any) -> tuple[str, ...]:
    return tuple(str(key_of_name(column)) for column in frame.columns)


def _is_unnamed(frame: Any) -> bool:
    return list(frame.columns) == list(range(len(frame.columns)))


def _in_order(subject: str, frame: Any, names: Sequence[str], source: str) -> Any:
    """Columns of other names are taken as they come, unless one of these names is in another place."""
    place_of = {column: place for place, column in enumerate(_columns_of(frame))}
    if place_of.keys() == set(names):
        return frame if tuple(place_of) == tuple(names) else frame[:, [place_of[name] for name in names]]
    if any(place_of.get(name, place) != place for place, name in enumerate(names)):
        odd = min(place_of.keys() ^ set(names))
        raise InvalidInputError(f"{subject} must have a column for each of {source}, but they differ in {odd!r}.")
    return frame


def _in_class_order(subject: str, frame: Any, class_keys: Sequence[Key]) -> Any:
    names = tuple(map(str, class_keys))
    if len(frame.columns) < 2:
        return frame
    if not _is_unnamed(frame):
        return _in_order(subject, frame, names, "class_names")
    if names != _columns_of(frame) and set(names) == set(_columns_of(frame)):
        problem = "has the columns 0, 1 and so on, which may be positions or class_names"
        raise InvalidInputError(f"{subject} {problem}. Put them in the order of class_names.")
    return frame


def matched_columns(
    owner: str, inputs: Mapping[Role, Any], class_keys: Sequence[Key] | None, earlier: Names
) -> tuple[dict[Role, Any], Names]:
    """The frames among the inputs with their columns in order, and the names that a state has to keep for later."""
    frames = {role: frame for role, data in inputs.items() if (frame := frame_of(data)) is not None}
    orders, first = dict(earlier), None
    for role, frame in frames.items():
        subject = f"{owner}: {role if isinstance(role, str) else f'input {role}'}"
        if class_keys is not None:
            frame = frames[role] = _in_class_order(subject, frame, class_keys)
        if len(frame.columns) < 2 or _is_unnamed(frame):
            continue
        if first is not None:
            frame = _in_order(subject, frame, first, "the other inputs' columns")
        kind = f"columns {digest_of(sorted(_columns_of(frame)))}"
        if isinstance(order := orders.setdefault(kind, _columns_of(frame)), tuple):
            frame = _in_order(subject, frame, order, "the earlier columns")
        elif order != digest_of(_columns_of(frame)):
            raise InvalidInputError(f"{subject} has its columns in another order than the saved state. Use that order.")
        frames[role], first = frame, first or _columns_of(frame)
    return frames, {kind: orders[kind] for kind in list(orders)[len(earlier) : _MOST_KEPT]}
