"""Where the data leave no right number, the result is NaN in its usual shape, and a warning says why.

That is the second of three answers. The first is the right number, and the third, for a mistake in the program, an
error. A number that may be wrong never comes with a mere warning.
"""

import copy
import dataclasses
import functools
import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from .errors import warn
from .nested import map_tensors

Result = TypeVar("Result")


class Deferred(ABC):
    """A result that makes its tensors only when it is asked."""

    @abstractmethod
    def with_each_tensor(self, change: Callable[[Tensor], Tensor]) -> "Deferred": ...


def nan_with_warning(owner: str, result: Result, reason: str | None) -> Result:
    """The result, unless there is a reason against it."""
    if reason is None:
        return result
    warn(f"{owner}: the result is NaN, as {reason}")
    blank: Result = as_nan(result)
    return blank


def nan_where_unlike(owner: str, result: Result, alternative: Result, reason: str) -> Result:
    """For two results of which either may be the right one. Whole values within them that agree are kept."""
    if not _are_alike(result, alternative):
        warn(f"{owner}: the result is NaN, as {reason}")
    kept: Result = _common_part(result, alternative)
    return kept


class Flaw(NamedTuple):
    """A reason against a result, and whether it holds: for all of it, or for each of its values."""

    holds: Tensor | bool
    reason: str


def first_reason(flaws: Iterable[Flaw]) -> str | None:
    """Of those that hold anywhere. It waits for the device."""
    for holds, reason in flaws:
        if holds is True or (isinstance(holds, Tensor) and holds.any()):
            return reason
    return None


def nan_where_flawed(flaws: Iterable[Flaw], result: Result) -> Result:
    """In silence, and without waiting for the device. So a tensor of integers stays as it is."""
    conditions = [flaw.holds for flaw in flaws if flaw.holds is not False]
    if not conditions or (isinstance(result, Tensor) and not result.is_floating_point()):
        return result
    if any(holds is True for holds in conditions):
        return cast(Result, as_nan(result))
    holds = cast(Tensor, functools.reduce(operator.or_, conditions))

    def masked(value: Tensor) -> Tensor:
        return value.masked_fill(holds.to(value.device), math.nan) if value.is_floating_point() else value

    kept: Any = result.with_each_tensor(masked) if isinstance(result, Deferred) else map_tensors(masked, result)
    return cast(Result, kept)


def has_nan(result: Any) -> bool:
    """In a tensor, or in a tuple, list or dict of them. It waits for the device."""
    if isinstance(result, Tensor):
        return math.isnan(result.item()) if not result.ndim else bool(result.isnan().any())
    if type(result) in (tuple, list, dict):
        return any(map(has_nan, result.values() if isinstance(result, dict) else result))
    return False


@functools.singledispatch
def as_nan(result: Any) -> Any:
    """NaN in place of every number. Counts become floats. A type whose numbers lie elsewhere registers its own way."""
    if isinstance(result, Tensor):
        return (
            result + math.nan if result.is_floating_point() else torch.full_like(result, math.nan, dtype=torch.float32)
        )
    if isinstance(result, np.ndarray):
        return np.full(result.shape, math.nan)
    if isinstance(result, int | float | np.number) and not isinstance(result, bool):
        return math.nan
    if isinstance(result, tuple):
        return getattr(result, "_make", tuple)(map(as_nan, result))
    if dataclasses.is_dataclass(result) or isinstance(result, dict | list):
        return _with_nan_inside(copy.copy(result))
    return result


def _with_nan_inside(twin: Any) -> Any:
    if isinstance(twin, dict):
        twin.update({key: as_nan(value) for key, value in twin.items()})
    elif isinstance(twin, list):
        twin[:] = map(as_nan, twin)
    else:
        for field in dataclasses.fields(twin):
            object.__setattr__(twin, field.name, as_nan(getattr(twin, field.name)))
    return twin


@functools.singledispatch
def contents(result: Any) -> Any:
    """What two results are compared by."""
    return vars(result) if dataclasses.is_dataclass(result) else result


def _are_alike(first: Any, second: Any) -> bool:
    first, second = contents(first), contents(second)
    if isinstance(first, dict):
        return list(first) == list(second) and _are_alike(list(first.values()), list(second.values()))
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(_are_alike, first, second))
    if isinstance(first, Tensor):
        return first.shape == second.shape and bool(first.isclose(second, 1e-9, 0, equal_nan=True).all())
    return bool(first == second or (first != first and second != second))


def _common_part(first: Any, second: Any) -> Any:
    if type(first) is tuple:
        return tuple(map(_common_part, first, second))
    if type(first) is dict:
        return {key: _common_part(x, second[key]) if key in second else as_nan(x) for key, x in first.items()}
    return first if _are_alike(first, second) else as_nan(first)
