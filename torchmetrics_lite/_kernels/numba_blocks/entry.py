"""Marks the functions that the build compiles, and gives them all one C signature: `int64 kernel(int64 *arguments)`.

Through ctypes, each separate argument would cost about as much as packing all of them.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from ..numba_runtime.records import NO_MEMORY, PRECISIONS
from .memory import inner, plan_at, pointer

_malloc = types.ExternalFunction("malloc", types.int64(types.int64))
_free = types.ExternalFunction("free", types.void(types.int64))
_LINE = 64  # bytes of a cache line


class Kernel:
    """A function of int64 numbers and addresses that returns an int64.

    If its last parameter is `like`, it is built once for each precision, and gets a zero of that type there.
    """

    def __init__(self, function: Callable[..., int], precisions: tuple[str, ...] = PRECISIONS) -> None:
        self._function, parameters = inner(function), list(inspect.signature(function).parameters)
        self.precisions = precisions if parameters[-1] == "like" else (None,)
        self.arguments = len(parameters) - (parameters[-1] == "like")

    def compile(self, precision: str | None) -> Any:
        """Numba's C callback."""
        function, count = self._function, self.arguments
        likes = [getattr(types, precision)] if precision else []
        unpacked = types.Tuple([types.int64] * count + likes)

        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            numbers = [builder.load(builder.gep(args[0], [context.get_constant(types.int64, i)])) for i in range(count)]
            zeros = [context.get_constant(like, 0) for like in likes]
            return context.make_tuple(builder, unpacked, numbers + zeros)

        unpack = intrinsic(lambda _, packed: (unpacked(packed), generate))
        return numba.cfunc(types.int64(types.CPointer(types.int64)))(lambda packed: function(*unpack(packed)))


class Share(NamedTuple):
    """What one thread does of a batch. `numba_runtime.launcher.Loop` describes what it adds to."""

    preds: int
    target: int  # This and the next three are 0 if there is none.
    groups: int
    weight: int
    mask: int
    begin: int
    end: int
    table: Any
    sums: Any
    amounts: Any
    cells: Any


def batch_loop(
    room: Callable[[Any], int], plan_at: Any = plan_at, precisions: tuple[str, ...] = PRECISIONS
) -> Callable[[Callable[..., int]], Kernel]:
    """For a function of a plan, a `Share` and room to work in, which a `Launcher` runs.

    `room` says how many float64 numbers must fit for a plan. The function gets them as a pointer in its precision.
    """
    room_for = inner(room)

    def decorate(function: Callable[..., int]) -> Kernel:
        loop = inner(function)

        def run(
            plan_address: int,
            preds: int,
            target: int,
            groups: int,
            weight: int,
            mask: int,
            begin: int,
            end: int,
            table: int,
            sums: int,
            amounts: int,
            cells: int,
            like: float,
        ) -> int:
            plan = plan_at(plan_address)
            integers = pointer(table, 0, np.int64), pointer(cells, 0, np.int64)
            floats = pointer(sums, 0, np.float64), pointer(amounts, 0, np.float64)
            share = Share(
                preds, target, groups, weight, mask, begin, end, integers[0], floats[0], floats[1], integers[1]
            )
            memory = _malloc(8 * room_for(plan) + _LINE)
            if not memory:
                return NO_MEMORY
            result: int = loop(plan, share, pointer(memory + -memory % _LINE, 0, like))
            _free(memory)
            return result

        return Kernel(run, precisions)

    return decorate
