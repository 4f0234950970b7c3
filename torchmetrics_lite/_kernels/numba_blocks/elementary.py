"""Exponentials, logarithms and maxima that LLVM vectorises. With the C library's, a loop takes one number at a time.

Each is computed in the precision of its argument, and is right to a few units in the last place.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .memory import inner


class _Format(NamedTuple):
    mantissa: int  # bits
    bias: int  # of the exponent
    lowest_gap: float  # whose exponential is still a normal number
    ln2: tuple[float, float]  # in two parts, of which the first times any exponent is exact
    exp_terms: int
    log_terms: int


_FORMATS = {
    types.float32: _Format(23, 127, -86.0, (355 / 512, math.log(2) - 355 / 512), 8, 5),
    types.float64: _Format(52, 1023, -707.0, (0.6931471803691238, 1.9082149292705877e-10), 14, 11),
}


@intrinsic
def use_widest_vectors(_: Any) -> Any:
    """For the calling function. LLVM stops at 256 bits by itself, which suits loops that wait for memory."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        # `add` takes only the attributes that llvmlite has a list of.
        builder.function.attributes.update(['"prefer-vector-width"="512"', "noinline"])
        return context.get_dummy_value()

    return types.none(), generate


def _multiply_add(builder: Any, factor: Any, other_factor: Any, summand: Any) -> Any:
    signature = ir.FunctionType(factor.type, [factor.type] * 3)
    function = builder.module.declare_intrinsic("llvm.fmuladd", [factor.type], signature)
    return builder.call(function, [factor, other_factor, summand])


def _polynomial(builder: Any, x: Any, coefficients: Sequence[float]) -> Any:
    result = x.type(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = _multiply_add(builder, result, x, x.type(coefficient))
    return result


@intrinsic
def exp_of_gap(_: Any, gap: Any) -> Any:
    """The exponential of a score less the largest. NaN, which is what equal infinities give, counts as no gap."""
    form, integer = _FORMATS[gap], ir.IntType(gap.bitwidth)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        real = args[0].type
        x = builder.select(builder.fcmp_ordered("<", args[0], real(0)), args[0], real(0))
        # x = power * ln 2 + rest. Adding `rounder` leaves the whole number `power` in the last bits of the mantissa.
        rounder = real(1.5 * 2**form.mantissa)
        rounded = _multiply_add(builder, x, real(1 / math.log(2)), rounder)
        power, rest = builder.fsub(rounded, rounder), x
        for part in form.ln2:
            rest = _multiply_add(builder, power, real(-part), rest)
        series = _polynomial(builder, rest, [1 / math.factorial(term) for term in range(form.exp_terms)])
        exponent = builder.shl(builder.bitcast(rounded, integer), integer(form.mantissa))
        result = builder.bitcast(builder.add(builder.bitcast(series, integer), exponent), real)
        return builder.select(builder.fcmp_ordered("<", x, real(form.lowest_gap)), real(0), result)

    return gap(gap), generate


@intrinsic
def logarithm(_: Any, value: Any, less_one: Any) -> Any:
    """The logarithm of a positive, normal number. Near 1 it is taken from `less_one`, which has more digits there."""
    form, integer = _FORMATS[value], ir.IntType(value.bitwidth)

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        real, shift = args[0].type, integer(form.mantissa)
        # value = 2**power * (1 + excess), with the last factor between the roots of 1/2 and of 2.
        exponent = builder.lshr(builder.bitcast(builder.fmul(args[0], real(math.sqrt(2))), integer), shift)
        power = builder.sub(exponent, integer(form.bias))
        factor = builder.bitcast(builder.sub(builder.bitcast(args[0], integer), builder.shl(power, shift)), real)
        excess = builder.select(builder.icmp_signed("==", power, integer(0)), args[1], builder.fsub(factor, real(1)))
        # log(1 + excess) = 2 atanh(ratio)
        ratio = builder.fdiv(excess, builder.fadd(excess, real(2)))
        series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / (2 * n + 1) for n in range(form.log_terms)])
        whole = builder.sitofp(builder.trunc(power, ir.IntType(32)), real)
        return _multiply_add(builder, whole, real(math.log(2)), builder.fmul(ratio, series))

    return value(value, value), generate


@intrinsic
def larger(_: Any, value: Any, other: Any) -> Any:
    """For a running maximum, in one instruction. Once a NaN has gone in, the result must not be used."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        signature = ir.FunctionType(args[0].type, [args[0].type] * 2)
        function = builder.module.declare_intrinsic("llvm.maxnum", [args[0].type], signature)
        return builder.call(function, args, fastmath=("nnan", "nsz"))

    return value(value, value), generate


@inner
def largest(values: Any, count: int) -> Any:
    """Of floats that are not NaN."""
    use_widest_vectors()
    top = values[0]
    for i in range(count):
        top = larger(top, values[i])
    return top
