"""The sum, the mean or an extreme of plain values, in one launch.

A block is a few samples by a few of their rows. With groups, each sample's totals go to its group after each block.
"""

import functools
import math
import struct
from collections.abc import Callable
from typing import NamedTuple

import torch
import triton
import triton.language as tl

from .. import tally as tallies
from ..batch import ROWS, TABLE, Batch, Staged, State
from ..strides import strides
from ..triton_runtime.blocks import BAD, COUNTED, INF, NAN, add, load, load_weights, validate_labels
from ..triton_runtime.compiler import programs_to_fill
from ..triton_runtime.launcher import Launcher, Plan
from ..triton_runtime.self_test import PROBE_PROGRAMS, Probe, made_up_labels, made_up_weights, uniform
from ..triton_runtime.variants import Launch, address, int32, int64
from . import reference
from .options import ValueSpec

_BLOCK = 1024
_SHORT_SAMPLE = 32  # rows across a block, for samples that would not fill one
_INPUTS = ("preds", "target", "weight", "groups", "mask")  # as a `Batch` orders them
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
def _add_totals(outs: tl.tensor, part: tl.tensor, totals: tl.tensor, counts: tl.tensor, SIGN: tl.constexpr) -> None:
    """Of values and of weights, for a part or for a block of parts."""
    if SIGN == 1:
        tl.atomic_max(outs[0] + part, totals[0], mask=counts, sem="relaxed")
    elif SIGN == -1:
        tl.atomic_min(outs[0] + part, totals[0] * -1, mask=counts, sem="relaxed")
    else:
        for i in tl.static_range(len(outs)):
            tl.atomic_add(outs[i] + part, totals[i], mask=counts, sem="relaxed")


@triton.jit
def _at(start: tl.tensor, steps: tl.tensor, samples: tl.tensor, rows: tl.tensor) -> tl.tensor:
    return start + samples[:, None] * steps[0] + rows[None, :] * steps[1]


@triton.jit
def add_values(
    preds: tl.tensor,
    target: tl.tensor,
    weight: tl.tensor,
    mask: tl.tensor,
    groups: tl.tensor,
    tally_out: tl.tensor,
    values_out: tl.tensor,
    weights_out: tl.tensor,
    rows_out: tl.tensor,
    preds_steps: tl.tensor,
    target_steps: tl.tensor,
    weight_steps: tl.tensor,
    mask_steps: tl.tensor,
    groups_steps: tl.tensor,
    extent: tl.tensor,
    parts: tl.tensor,
    low_bits: tl.tensor,
    high_bits: tl.tensor,
    nan_bits: tl.tensor,
    SIGN: tl.constexpr,
    REPLACES_NAN: tl.constexpr,
    DOWN: tl.constexpr,
    ACROSS: tl.constexpr,
) -> None:
    """SIGN is 1 for the largest value, -1 for the smallest, and 0 for a sum."""
    none = tl.zeros([DOWN, ACROSS], tl.int32)
    counted, bad, nans, not_binary, weighed = none, none, none, none, none
    nothing = tl.full([DOWN, ACROSS], -INF if SIGN else 0, tl.float64)
    total, weight_total = nothing, nothing
    outs = (values_out,) if weights_out is None else (values_out, weights_out)
    block, blocks_across = tl.program_id(0).to(tl.int64), tl.cdiv(extent[1], ACROSS)
    while block < blocks_across * tl.cdiv(extent[0], DOWN):
        samples = block // blocks_across * DOWN + tl.arange(0, DOWN)
        rows = block % blocks_across * ACROSS + tl.arange(0, ACROSS)
        live = (samples < extent[0])[:, None] & (rows < extent[1])[None, :]
        values = _load_values(_at(preds, preds_steps, samples, rows), live, nan_bits, REPLACES_NAN)
        weights, is_nan = tl.full([DOWN, ACROSS], 1, tl.float64), values != values
        is_bad = (values < _as_float(low_bits)) | (values > _as_float(high_bits))
        if target is not None:
            weights = _load_values(_at(target, target_steps, samples, rows), live, nan_bits, REPLACES_NAN)
            is_nan = is_nan | (weights != weights)
        if weight is not None:
            sample_weights, is_usable = load_weights(_at(weight, weight_steps, samples, rows), live)
            weights, is_bad = tl.where(sample_weights != 0, weights * sample_weights, 0), is_bad | ~is_usable
        if groups is not None:
            given = load(groups + samples * groups_steps[0], samples < extent[0], False)
            part, is_known, _ = validate_labels(given, parts, None)
            is_bad = is_bad | ~is_known[:, None]
        if mask is not None:
            live = live & (tl.load(_at(mask, mask_steps, samples, rows), mask=live, other=0) != 0)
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
        if groups is not None:
            of_samples = tl.sum(counts.to(tl.int32), 1)
            add(rows_out + part, of_samples)
            totals = tl.max(total, 1) if SIGN else tl.sum(total, 1), tl.sum(weight_total, 1)
            _add_totals(outs, part, totals, of_samples > 0, SIGN)
            total, weight_total = nothing, nothing
        block += tl.num_programs(0)
    add(tally_out + COUNTED, tl.sum(counted.to(tl.int64)))
    add(tally_out + BAD, tl.sum(bad.to(tl.int64)))
    add(tally_out + NAN, tl.sum(nans.to(tl.int64)))
    add(tally_out + NOT_BINARY, tl.sum(not_binary.to(tl.int64)))
    add(tally_out + WEIGHED, tl.sum(weighed.to(tl.int64)))
    if groups is None and values_out is not None:
        _add_totals(outs, 0, (tl.max(total) if SIGN else tl.sum(total), tl.sum(weight_total)), None, SIGN)


class _Walk(NamedTuple):
    """A batch as samples and their rows."""

    extent: tuple[int, int]
    steps: dict[str, tuple[int, int]]  # of each tensor that it has
    across: int  # rows of a block


def _walk(batch: Batch) -> _Walk | None:
    """None if a sample's rows do not lie evenly. Without groups, a batch that lies evenly as a whole is one sample."""
    samples, rows, steps = len(batch.preds), batch.preds.shape[1:].numel(), {}
    for name, tensor in zip(_INPUTS, batch):
        if tensor is not None:
            if (found := strides(tensor, False)) is None:
                return None
            steps[name] = found[0], found[2]
    if batch.groups is None and (rows == 1 or all(down == rows * along for down, along in steps.values())):
        return _Walk((1, samples * rows), {name: (0, x[rows > 1]) for name, x in steps.items()}, _BLOCK)
    return _Walk((samples, rows), steps, 1 if rows == 1 else _SHORT_SAMPLE if rows < _BLOCK // 2 else _BLOCK)


def _bits(number: float) -> object:
    return int64(struct.unpack("q", struct.pack("d", number))[0])


def _launch(spec: ValueSpec, batch: Batch, walk: _Walk, state: State, programs: int) -> Launch:
    options, down = spec.options, _BLOCK // walk.across
    arguments: dict[str, object] = {"tally_out": address(state[TABLE]), "extent": tuple(map(int64, walk.extent))}
    for name, tensor in zip(_INPUTS, batch):
        arguments |= {name: address(tensor), f"{name}_steps": tuple(map(int64, walk.steps.get(name, (0, 0))))}
    arguments |= dict.fromkeys(_OUTS) | {out: address(state[name]) for out, name in zip(_OUTS, options.states)}
    arguments |= {"rows_out": address(state[ROWS]) if spec.groups else None, "parts": int32(spec.groups)}
    arguments |= {"low_bits": _bits(options.limits[0]), "high_bits": _bits(options.limits[1])}
    arguments |= {"nan_bits": _bits(options.nan_value or 0), "REPLACES_NAN": options.nan_value is not None}
    arguments |= {"SIGN": {"sum": 0, "max": 1, "min": -1}[options.reduction], "DOWN": down, "ACROSS": walk.across}
    blocks = triton.cdiv(walk.extent[0], down) * triton.cdiv(walk.extent[1], walk.across)
    return Launch(add_values, min(blocks, programs), 8, arguments)


def _probe(spec: ValueSpec, batch: Batch, across: int) -> Probe:
    """Whole blocks and a partial one on each axis, with zeros, ones and a few NaN."""
    random, shape = torch.Generator().manual_seed(0), (3 * _BLOCK // across // 2 + 2, 3 * across // 2, 1)
    spec = spec.changed(groups=min(spec.groups, 3))
    numbers = (8 * uniform(shape, random) - 2).where(uniform(shape, random) < 0.7, uniform(shape, random).round())
    with_nans = numbers.where(uniform(shape, random) < 0.95, torch.nan)
    may_be_nan = batch.preds.is_floating_point() and not math.isnan(spec.options.nan_value or 0)
    made_up = Batch(
        with_nans if may_be_nan else numbers.abs(),
        numbers.abs().flip(0),
        None if batch.weight is None else made_up_weights(shape, batch.weight.dtype, random),
        made_up_labels((shape[0], 1, 1), spec.groups, None, random).expand(shape),
        uniform(shape, random) < 0.8,
    )
    alike = (
        None if x is None or own is None else own[..., 0].contiguous().to(x.device, x.dtype)
        for own, x in zip(made_up, batch)
    )
    probe, parts = Batch._make(alike), (spec.groups,) if spec.groups else ()
    state = {name: probe.preds.new_zeros(parts, dtype=torch.float64) for name in spec.options.states}
    state[TABLE] = probe.preds.new_zeros(tallies.TALLY, dtype=torch.int64)
    if spec.groups:
        state[ROWS] = probe.preds.new_zeros(parts, dtype=torch.int64)
    walk = _Walk(shape[:2], dict.fromkeys(_INPUTS, (shape[1], 1)), across)
    return Probe(spec, probe, state, _launch(spec, probe, walk, state, PROBE_PROGRAMS))


def plan(spec: ValueSpec, batch: Batch, state: State) -> Callable[..., Staged] | None:
    options, walk = spec.options, _walk(batch)
    keeps_nan_in_extreme = options.reduction != "sum" and math.isnan(options.nan_value or 0)  # Atomics would drop it.
    if walk is None or keeps_nan_in_extreme:
        return None
    outs = {name: (out, spec.groups or 1) for out, name in zip(_OUTS, options.states)}
    outs |= {TABLE: ("tally_out", tallies.TALLY)} | ({ROWS: ("rows_out", spec.groups)} if spec.groups else {})
    launch = _launch(spec, batch, walk, state, programs_to_fill(batch.preds.device))
    probe = functools.partial(_probe, spec, batch, walk.across)
    return Launcher(Plan(launch, outs, probe, reference.stage), spec, batch)
