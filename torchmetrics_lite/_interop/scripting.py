"""Lets TorchScript compile a model that holds metrics. Nothing of the metrics themselves is compiled.

`__prepare_scriptable__` would be shorter, but torch then swaps the metrics out of the user's own model.
"""

import inspect

import torch
from torch import nn

_OF_EVERY_MODULE = frozenset(vars(nn.Module()))


def _own_attributes(module: nn.Module) -> list[str]:
    return [name for name in vars(module) if name not in _OF_EVERY_MODULE and not name.startswith("__")]


class _AllProperties:
    """The names of a class's properties, found only when they are asked for, as hundreds of classes never are."""

    def __get__(self, _: object, cls: type) -> list[str]:
        return [name for base in cls.__mro__ for name, member in vars(base).items() if isinstance(member, property)]


def leave_uncompiled(cls: type) -> None:
    """Hides a class's `forward`, its properties and its instances' attributes."""
    if inspect.isfunction(forward := vars(cls).get("forward")):
        torch.jit.unused(forward)
    listed = vars(cls).get("__jit_ignored_attributes__", [])  # by a user's subclass
    ignored = property(lambda module: [*listed, *_own_attributes(module)])
    cls.__jit_ignored_attributes__ = ignored  # type: ignore[attr-defined]
    cls.__jit_unused_properties__ = _AllProperties()  # type: ignore[attr-defined]
