"""The one walk through nested results and states, and the copies that users are handed."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from torch import Tensor

Nested = TypeVar("Nested")


def map_leaves(function: Callable[[Any], Any], value: Any, leaf: type) -> Any:
    """Applies `function` to each `leaf` in nested lists, tuples and dicts, and rebuilds those."""
    if isinstance(value, leaf):
        return function(value)
    if type(value) is dict:
        return {key: map_leaves(function, item, leaf) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)([map_leaves(function, item, leaf) for item in value])
    return value


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    return function(value) if isinstance(value, Tensor) else map_leaves(function, value, Tensor)


def squeezed(tensor: Tensor) -> Tensor:
    """As in torchmetrics, a class's result of one element has no axes."""
    return tensor.squeeze() if tensor.ndim and tensor.numel() == 1 else tensor


def copied(value: Nested) -> Nested:
    """A copy that shares no tensor, array or container with the original. Other objects are shared."""
    twin: Any = value
    if isinstance(value, Tensor):
        twin = value.clone()
    elif isinstance(value, np.ndarray | set):
        twin = value.copy()
    elif isinstance(value, dict):
        twin = copy.copy(value)
        for key, item in value.items():
            twin[key] = copied(item)
    elif isinstance(value, list):
        twin = copy.copy(value)  # The constructor of a subclass may take anything.
        twin[:] = [copied(item) for item in twin]
    elif type(value) is tuple:
        twin = tuple([copied(item) for item in twin])
    elif isinstance(value, tuple) and hasattr(value, "_make"):
        twin = value._make(copied(item) for item in twin)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        twin = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(twin, field.name, copied(getattr(value, field.name)))
    return twin  # type: ignore[no-any-return]


def handed_out(result: Nested) -> Nested:
    """A result as `compute` returns it: the caller's own copy."""
    return map_tensors(squeezed, copied(result))  # type: ignore[no-any-return]
