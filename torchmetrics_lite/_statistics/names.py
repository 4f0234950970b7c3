"""Reads a batch by `class_names`: text becomes indices, and a DataFrame's columns take the order of the classes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from .._common.errors import InvalidInputError
from .._common.settings import Settings
from .._kernels.batch import Batch
from .._kernels.screening import bad_label
from .columns import is_frame, is_integer, is_missing, items_of, may_hold_text, with_column

_SHOWN = {"extra": "preds_b"}


def _in_class_order(subject: str, frame: Any, names: Sequence[str]) -> Any:
    """Columns that are not named after the classes are taken as they come."""
    if list(frame.columns) == list(range(len(frame.columns))):
        return frame
    place_of = {str(column): place for place, column in enumerate(frame.columns)}
    if len(frame.columns) == len(names) and place_of.keys() == set(names):
        return frame.iloc[:, [place_of[name] for name in names]]
    if any(place_of.get(name, place) != place for place, name in enumerate(names)):
        odd = min(place_of.keys() ^ set(names), default="")
        raise InvalidInputError(f"{subject} must have a column for each of class_names, but they differ in {odd!r}.")
    return frame


def _as_indices(role: str, data: Any, settings: Settings) -> tuple[Any, str | None]:
    """With a bad label for each name that is unknown or missing, and what to say of the first."""
    names = settings.class_names or ()
    if isinstance(data, Tensor) or data is None:
        return data, None
    if is_frame(data):
        data = _in_class_order(f"{settings.name}: {role}", data, names)
    if settings.task == "multilabel" or not may_hold_text(data):
        return data, None
    items = items_of(data)
    kinds = set(map(type, items))
    has_text = any(issubclass(kind, str | bytes) for kind in kinds)
    if not (has_text or (items and all(map(is_missing, items)) and not is_frame(data) and np.ndim(data) == 1)):
        return data, None
    if any(issubclass(kind, list | tuple | np.ndarray | dict | set) for kind in kinds):
        return data, None
    index_of: dict[Any, int] = {
        spelling: index for index, name in enumerate(names) for spelling in (name, name.encode())
    }
    indices = [index_of.get(item, item if is_integer(item) else None) for item in items]
    remark = None
    if None in indices:
        stranger = items[indices.index(None)]
        remark = (
            f"{with_column(role, data)} holds {stranger!r:.60}, which is not among class_names {list(names)!r:.200}."
        )
        indices = [bad_label(settings.ignore_index) if index is None else index for index in indices]
    return np.array(indices, np.int64).reshape(np.shape(data)), remark


def _by_class_names(given: Batch, settings: Settings, roles: Sequence[str]) -> tuple[Batch, str | None]:
    found = {role: _as_indices(_SHOWN.get(role, role), getattr(given, role), settings) for role in roles}
    remark = next((remark for _, remark in found.values() if remark), None)
    return given.changed(**{role: data for role, (data, _) in found.items()}), remark


def by_shared_class_names(given: Batch, sharers: Sequence[Settings], roles: Sequence[str]) -> tuple[Batch, str | None]:
    """The batch with these fields in numbers, and what to say of a name that it should not hold.

    The metrics count into one state, and so must read the batch alike.
    """
    named = {settings.class_names: settings for settings in sharers if settings.class_names is not None}
    if not named:
        return given, None
    readings = [_by_class_names(given, settings, roles) for settings in named.values()]
    (first, _), *others = readings
    for other, _ in others:
        if not all(
            ours is theirs or np.array_equal(np.asarray(ours), np.asarray(theirs)) for ours, theirs in zip(first, other)
        ):
            found = " and ".join(f"{list(names)!r:.80}" for names in list(named)[:2])
            raise InvalidInputError(f"MetricCollection: members that count alike have the class_names {found}.")
    return readings[0]
