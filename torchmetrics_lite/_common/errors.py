"""The one exception of our own, and warnings that point at the caller."""

import contextlib
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from types import FrameType
from typing import Any, TypeVar

import torch

from .progress import with_progress

Found = TypeVar("Found")
_LIBRARIES = tuple(os.path.dirname(path) + os.sep for path in (os.path.dirname(__file__), torch.__file__))


class InvalidInputError(ValueError, RuntimeError):
    """A batch or a saved state that a metric refuses. The metric is left as it was.

    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> try:
    ...     BinaryAccuracy().update([0.2, 0.9], [0, 2])
    ... except InvalidInputError as error:
    ...     print(error)
    BinaryAccuracy: 1 row is invalid. Labels must be 0 or 1. ...
    """


class GroupWarnings:
    """Holds warnings back, so that each is given once for all the groups that it is about."""

    def __init__(self) -> None:
        self.groups_by_message: dict[str, dict[object, None]] = {}
        self.group: object = None

    @contextlib.contextmanager
    def about(self, group: object) -> Iterator[None]:
        self.group, outer = group, _holding_back.set(self)
        try:
            yield
        finally:
            _holding_back.reset(outer)

    def release(self) -> None:
        for message, groups in self.groups_by_message.items():
            subject, _, text = message.partition(": ")
            warn(f"{subject}, {some_of('group', list(groups))}: {text}")


_holding_back: ContextVar[GroupWarnings | None] = ContextVar("holding_back", default=None)


def for_each_group(names: Collection[object], find: Callable[[int], Found]) -> dict[Any, Found]:
    """By name, what `find` gives for each group's index. It warns once for all of them."""
    warned, found = GroupWarnings(), {}
    for index, name in enumerate(with_progress(names, len(names), "groups")):
        with warned.about(name):
            found[name] = find(index)
    warned.release()
    return found


def some_of(kind: str, names: list[object]) -> str:
    """Such as "group 'a'", or "groups 0, 1, 2, 3, 4 and 95 more"."""
    more = f" and {len(names) - 5:,} more" if len(names) > 5 else ""
    return f"{kind}{'s' if len(names) > 1 else ''} {', '.join(map(repr, names[:5]))}{more}"


def warn(message: str) -> None:
    """Python shows a text once for each place that it points at, so it must hold no count that changes."""
    if (held := _holding_back.get()) is not None:
        held.groups_by_message.setdefault(message, {})[held.group] = None
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and (frame.f_code.co_filename.startswith(_LIBRARIES) or "contextlib" in str(frame.f_code)):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
