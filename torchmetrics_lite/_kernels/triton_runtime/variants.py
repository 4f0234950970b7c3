"""Decides what the compiler may know about a launch, and so how many variants of a kernel there are.

Left alone, Triton compiles anew whenever an integer becomes 1, a multiple of 16 or too large for 32 bits, and whenever
an address changes its alignment. So it never sees a batch's own numbers: it compiles for stand-ins that carry only what
is worth a variant, and the result is launched with the real values.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from ..batch import ALIGNMENT


@dataclass(frozen=True)
class _Address:
    """As much of a tensor as the compiler asks about."""

    dtype: torch.dtype
    aligned: bool

    def data_ptr(self) -> int:
        return 0 if self.aligned else self.dtype.itemsize % ALIGNMENT


@dataclass(frozen=True)
class Varying:
    """An argument that may change within a variant. Two are equal if the compiler cannot tell them apart."""

    value: Any = field(compare=False)
    stand_in: Hashable


def address(tensor: Tensor | None, aligned: bool = False) -> Varying | None:
    return None if tensor is None else Varying(tensor, _Address(tensor.dtype, aligned))


def int64(value: int, aligned: bool = False) -> Varying:
    return Varying(value, 2**40 if aligned else 2**40 + 1)


def int32(value: int, aligned: bool = False) -> Varying:
    return Varying(value, ALIGNMENT if aligned else ALIGNMENT + 1)


def float32(value: float) -> Varying:
    return Varying(value, 0.0)


def _resolve(argument: Any, real: bool) -> Any:
    if isinstance(argument, Varying):
        return argument.value if real else argument.stand_in
    return tuple(_resolve(part, real) for part in argument) if isinstance(argument, tuple) else argument


class Launch(NamedTuple):
    """A kernel and its arguments by name. An argument that is not `Varying` is part of the variant."""

    kernel: Any
    programs: int
    warps: int
    arguments: dict[str, Any]

    def variant(self) -> Hashable:
        return self.kernel.fn, self.warps, self.stand_ins()

    def stand_ins(self) -> tuple[Any, ...]:
        """The arguments to compile for."""
        return tuple(_resolve(self.arguments[name], real=False) for name in self.kernel.arg_names)

    def values(self) -> tuple[Any, ...]:
        """The arguments to run with."""
        return tuple(_resolve(self.arguments[name], real=True) for name in self.kernel.arg_names)


Runner: TypeAlias = Callable[[Launch], None]  # launches one compiled variant
