"""Raw memory for Numba: typed pointers, stack tiles, 16-bit floats and two vector operations.

Kernels take addresses because wrapping a tensor in an array costs more than counting a small batch.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..numba_runtime.records import BOOL, FLOAT16, PLAN, READS_FLOAT16, TILE

_STORED = [types.float32, types.float64, types.uint16, types.uint16]
_STORED += [types.int64, types.int32, types.int16, types.int8, types.uint8, types.uint8]
KIND_BYTES = np.array([stored.bitwidth // 8 for stored in _STORED])
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def inner(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. Leaving out its Python entry points shortens compilation."""
    return numba.njit(function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


def summing(function: Callable[..., Any]) -> Any:
    """As `inner`, but floats may be added in lanes. Their order is fixed when it is compiled, so results repeat."""
    options = {"fastmath": {"reassoc"}, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, error_model="numpy", **options)


def inline(function: Callable[..., Any]) -> Any:
    """A function that is pasted into its caller, so that constant arguments stay constants."""
    return numba.njit(function, error_model="numpy", inline="always")


@inline
def tile_starts(begin: int, end: int, length: int) -> Any:
    """A `range` whose step is known not to be 0. Any other could raise, and that needs Numba's runtime."""
    return range(begin, end, max(length, 1))


def _element(like: Any) -> Any:
    return like.dtype if isinstance(like, types.CPointer | types.NumberClass) else like


def record_reader(dtype: np.dtype[Any]) -> Any:
    """A function with which a kernel finds the record of this dtype at an address."""
    record = numba.from_dtype(dtype)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(record))

    @intrinsic
    def record_at(_: Any, address: Any) -> Any:
        return record(address), generate

    return record_at


plan_at = record_reader(PLAN)


@intrinsic
def pointer(_: Any, address: Any, index: Any, like: Any) -> Any:
    """A pointer to element `index` after an address or a pointer, of the type that `like` is, has or points to."""
    result = types.CPointer(_element(like))

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        cast = builder.bitcast if isinstance(address, types.CPointer) else builder.inttoptr
        return builder.gep(cast(args[0], context.get_value_type(result)), [args[1]])

    return result(address, types.int64, like), generate


@intrinsic
def tile(_: Any, like: Any) -> Any:
    """Room for TILE elements on the stack."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        room = cgutils.alloca_once(builder, context.get_data_type(_element(like)), size=TILE)
        room.align = 64
        return room

    return types.CPointer(_element(like))(like), generate


@intrinsic
def convert(_: Any, value: Any, like: Any) -> Any:
    result = _element(like)
    return result(value, like), lambda context, builder, _, args: context.cast(builder, args[0], value, result)


@intrinsic
def in_byte(_: Any, value: Any, index: Any) -> Any:
    """An int32 moved up by `index` % 4 bytes. Numba would shift in 64 bits, and halve the width of each vector."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.shl(args[0], builder.and_(builder.shl(args[1], _I32(3)), _I32(31)))

    return types.int32(types.int32, types.int32), generate


@intrinsic
def bit_width(_: Any, like: Any) -> Any:
    return types.int64(like), lambda *_: _I64(_element(like).bitwidth)


@intrinsic
def bits_like(_: Any, like: Any) -> Any:
    """The integer 0, as wide as `like`."""
    width = _element(like).bitwidth
    return types.Integer.from_bitwidth(width)(like), lambda *_: ir.IntType(width)(0)


@intrinsic
def kind_of(_: Any, like: Any) -> Any:
    return types.int64(like), lambda *_: _I64(_STORED.index(_element(like)))


@intrinsic(prefer_literal=True)
def read(_: Any, kind: Any, address: Any, index: Any) -> Any:
    """One element of a constant kind. 16-bit floats come back as float32."""
    stored = _STORED[kind.literal_value]

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        start = builder.inttoptr(args[1], context.get_data_type(stored).as_pointer())
        value = builder.load(builder.gep(start, [args[2]]))
        if kind.literal_value == BOOL:  # Any byte but 0 is true, and Pillow writes 255.
            return builder.zext(builder.icmp_unsigned("!=", value, value.type(0)), value.type)
        if stored != types.uint16:
            return value
        if kind.literal_value == FLOAT16 and READS_FLOAT16:
            return builder.fpext(builder.bitcast(value, ir.HalfType()), ir.FloatType())
        return builder.bitcast(builder.shl(builder.zext(value, _I32), _I32(16)), ir.FloatType())

    return (types.float32 if stored == types.uint16 else stored)(kind, types.int64, types.int64), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Asks for the cache line at an address. It need not be memory of ours."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        raw = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [raw, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(args[0], raw), _I32(0), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return types.none(types.int64), generate


def _load_vector(builder: Any, start: Any, index: Any, width: int) -> Any:
    vector = ir.VectorType(start.type.pointee, width)
    return builder.load(builder.bitcast(builder.gep(start, [index]), vector.as_pointer()), align=4)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, len(lanes))(lanes))


@intrinsic(prefer_literal=True)
def peak(_: Any, scores: Any, index: Any, width: Any) -> Any:
    """The largest of `width` scores, and whether one is NaN. LLVM does not vectorise this loop by itself."""
    result = types.Tuple([scores.dtype, types.boolean])

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        half = width.literal_value
        vector, nan = _load_vector(builder, args[0], args[1], half), None
        while half := half // 2:
            low, high = (_shuffle(builder, vector, list(range(start, start + half))) for start in (0, half))
            if nan is None:
                lanes = builder.bitcast(builder.fcmp_unordered("uno", low, high), ir.IntType(half))
                nan = builder.icmp_unsigned("!=", lanes, lanes.type(0))
            vector = builder.select(builder.fcmp_ordered(">", low, high), low, high)
        return context.make_tuple(builder, result, [builder.extract_element(vector, _I32(0)), nan])

    return result(scores, types.int64, width), generate


@intrinsic(prefer_literal=True)
def find(_: Any, scores: Any, index: Any, value: Any, width: Any) -> Any:
    """The position of the first of `width` scores that equals `value`."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        lanes = width.literal_value
        vector = _load_vector(builder, args[0], args[1], lanes)
        wanted = _shuffle(builder, builder.insert_element(vector, args[2], _I32(0)), [0] * lanes)
        equal = builder.bitcast(builder.fcmp_ordered("==", vector, wanted), ir.IntType(lanes))
        return builder.cttz(builder.zext(equal, _I64) if lanes < 64 else equal, ir.IntType(1)(0))

    return types.int64(scores, types.int64, scores.dtype, width), generate
