"""The sum, the mean or an extreme of plain values, in one launch. Groups, and rows with gaps, are left to torch."""

import functools
import math
import struct
from collections.abc import Callable

import torch
import triton
import triton.language as tl
from torch import Tensor

from .. import tally as tallies
from ..batch import TABLE, Batch, Staged, State
from ..triton_runtime.blocks import BAD, COUNTED, INF, NAN, add, load_weights
from ..triton_runtime.compiler import programs_to_fill
from ..triton_runtime.launcher import Launcher, Plan
from ..triton_runtime.self_test import PROBE_PROGRAMS, Probe, made_up_weights, uniform
from ..triton_runtime.variants import Launch, address, int64
from . import reference
from .options import ValueSpec

_BLOCK = 1024
_OUTS = ("values_out", "weights_out")
NOT_BINARY, WEIGHED = tl.constexpr(tallies.NOT_BINARY), tl.constexpr(tallies.WEIGHED)


@triton.jit
def _as_float(bits: tl.tensor) -> tl.tensor:
    return bits.to(tl.int64).to(tl.float64, bitcast=True)


@triton.jit
def _load_values(pointers: tl.tensor, there: tl.tensor, nan_bits: tl.tensor, REPLACES_NAN: tl.constexpr) -> tl.tensor:
    values = tl.load(pointers, mask=there, other=0)
    if values.dtype == tl.float16 or values.dtype == tl.bfloat16:
        values = values.to(tl.float32)
    values = values.to(tl.float64)
    if REPLACES_NAN:
        values = tl.where(values == values, values, _as_float(nan_bits))
    return values


@triton.jit
def add_values(
    preds: tl.tensor,
    target: tl.tensor,
    weight: tl.tensor,
    mask: tl.tensor,
    tally_out: tl.tensor,
    values_out: tl.tensor,
    weights_out: tl.tensor,
    target_step: tl.tensor,
    weight_step: tl.tensor,
    mask_step: tl.tensor,
    length: tl.tensor,
    low_bits: tl.tensor,
    high_bits: tl.tensor,
    nan_bits: tl.tensor,
    SIGN: tl.constexpr,
    REPLACES_NAN: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """SIGN is 1 for the largest value, -1 for the smallest, and 0 for a sum."""
    counted, bad, nans = tl.zeros([BLOCK], tl.int32), tl.zeros([BLOCK], tl.int32), tl.zeros([BLOCK], tl.int32)
    not_binary, weighed = tl.zeros([BLOCK], tl.int32), tl.zeros([BLOCK], tl.int32)
    total, weight_total = tl.full([BLOCK], -INF if SIGN else 0, tl.float64), tl.zeros([BLOCK], tl.float64)
    start = tl.program_id(0).to(tl.int64) * BLOCK
    while start < length:
        index = start + tl.arange(0, BLOCK)
        live = index < length
        values = _load_values(preds + index, live, nan_bits, REPLACES_NAN)
        weights, is_nan = tl.full([BLOCK], 1, tl.float64), values != values
        is_bad = (values < _as_float(low_bits)) | (values > _as_float(high_bits))
        if target is not None:
            weights = _load_values(target + index * target_step, live, nan_bits, REPLACES_NAN)
            is_nan = is_nan | (weights != weights)
        if weight is not None:
            sample_weights, is_usable = load_weights(weight + index * weight_step, live)
            weights, is_bad = tl.where(sample_weights != 0, weights * sample_weights, 0), is_bad | ~is_usable
        if mask is not None:
            live = live & (tl.load(mask + index * mask_step, mask=live, other=0) != 0)
        counts = live & ~is_bad
        if not REPLACES_NAN:
            nans += (counts & is_nan).to(tl.int32)
            counts = counts & ~is_nan
        counted, bad = counted + counts.to(tl.int32), bad + (live & is_bad).to(tl.int32)
        not_binary += (counts & (values != 0) & (values != 1)).to(tl.int32)
        weighed += (counts & (weights != 1)).to(tl.int32)
        if SIGN:
            total = tl.where(counts & (SIGN * values > total), SIGN * values, total)
        else:
            total += tl.where(counts & (weights != 0), values * weights, 0)
            weight_total += tl.where(counts, weights, 0)
        start += tl.num_programs(0).to(tl.int64) * BLOCK
    add(tally_out + COUNTED, tl.sum(counted.to(tl.int64)))
    add(tally_out + BAD, tl.sum(bad.to(tl.int64)))
    add(tally_out + NAN, tl.sum(nans.to(tl.int64)))
    add(tally_out + NOT_BINARY, tl.sum(not_binary.to(tl.int64)))
    add(tally_out + WEIGHED, tl.sum(weighed.to(tl.int64)))
    if SIGN == 1:
        tl.atomic_max(values_out, tl.max(total), sem="relaxed")
    elif SIGN == -1:
        tl.atomic_min(values_out, tl.max(total) * -1, sem="relaxed")
    elif values_out is not None:
        tl.atomic_add(values_out, tl.sum(total), sem="relaxed")
    if weights_out is not None:
        tl.atomic_add(weights_out, tl.sum(weight_total), sem="relaxed")


def _step(rows: Tensor | None) -> int | None:
    """From each row to the next. None if that is not always the same."""
    if rows is None or rows.is_contiguous():
        return 1
    return None if any(step for size, step in zip(rows.shape, rows.stride()) if size > 1) else 0


def _bits(number: float) -> object:
    return int64(struct.unpack("q", struct.pack("d", number))[0])


def _launch(spec: ValueSpec, batch: Batch, state: State, programs: int) -> Launch:
    options, length = spec.options, batch.preds.numel()
    arguments: dict[str, object] = {"preds": address(batch.preds), "tally_out": address(state[TABLE])}
    for name, rows in (("target", batch.target), ("weight", batch.weight), ("mask", batch.mask)):
        arguments |= {name: address(rows), f"{name}_step": int64(_step(rows) or 0)}
    arguments |= dict.fromkeys(_OUTS) | {out: address(state[name]) for out, name in zip(_OUTS, options.states)}
    arguments |= {"length": int64(length), "low_bits": _bits(options.limits[0]), "high_bits": _bits(options.limits[1])}
    arguments |= {"nan_bits": _bits(options.nan_value or 0), "REPLACES_NAN": options.nan_value is not None}
    arguments |= {"SIGN": {"sum": 0, "max": 1, "min": -1}[options.reduction], "BLOCK": _BLOCK}
    return Launch(add_values, min(triton.cdiv(length, _BLOCK), programs), 8, arguments)


def _probe(spec: ValueSpec, batch: Batch) -> Probe:
    """Whole blocks and a partial one, with zeros, ones and a few NaN."""
    random, shape = torch.Generator().manual_seed(0), (5 * _BLOCK // 2, 1, 1)
    numbers = (8 * uniform(shape, random) - 2).where(uniform(shape, random) < 0.7, uniform(shape, random).round())
    with_nans = numbers.where(uniform(shape, random) < 0.95, torch.nan)
    may_be_nan = batch.preds.is_floating_point() and not math.isnan(spec.options.nan_value or 0)
    made_up = Batch(
        with_nans if may_be_nan else numbers.abs(),
        numbers.abs().flip(0),
        None if batch.weight is None else made_up_weights(shape, batch.weight.dtype, random),
        mask=uniform(shape, random) < 0.8,
    )
    alike = (
        None if x is None or own is None else own.flatten().to(x.device, x.dtype) for own, x in zip(made_up, batch)
    )
    probe = Batch._make(alike)
    state = {name: probe.preds.new_zeros((), dtype=torch.float64) for name in spec.options.states}
    state[TABLE] = probe.preds.new_zeros(tallies.TALLY, dtype=torch.int64)
    return Probe(spec, probe, state, _launch(spec, probe, state, PROBE_PROGRAMS))


def plan(spec: ValueSpec, batch: Batch, state: State) -> Callable[..., Staged] | None:
    options, steps = spec.options, [_step(rows) for rows in (batch.target, batch.weight, batch.mask)]
    keeps_nan_in_extreme = options.reduction != "sum" and math.isnan(options.nan_value or 0)  # Atomics would drop it.
    if spec.groups or not batch.preds.is_contiguous() or None in steps or keeps_nan_in_extreme:
        return None
    outs = {TABLE: ("tally_out", tallies.TALLY), **{name: (out, 1) for out, name in zip(_OUTS, options.states)}}
    launch = _launch(spec, batch, state, programs_to_fill(batch.preds.device))
    return Launcher(Plan(launch, outs, functools.partial(_probe, spec, batch), reference.stage), spec, batch)
