"""From the layout of a batch to a launch of `sum_losses`, and to the made-up batch that proves its variant.

As for counts, a tiling follows from the number of classes, the dense axis and the alignment, not the batch size.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor

from ..batch import ALIGNMENT, SUMS, SUPPORT, TABLE, Batch, Staged, State
from ..dispatch import on_copies
from ..tally import TALLY
from ..triton_runtime.compiler import programs_to_fill
from ..triton_runtime.launcher import Launcher, Plan
from ..triton_runtime.self_test import (
    PROBE_PROGRAMS,
    Probe,
    laid_out_like,
    made_up_labels,
    made_up_scores,
    made_up_weights,
    uniform,
)
from ..triton_runtime.tiling import WARP, C, Layout, M, N, Tiling, describe, is_aligned, is_packed, operand_arguments
from ..triton_runtime.variants import Launch, address, int32, int64
from . import KERNEL, options as losses, reference
from .cuda_sums import sum_losses
from .options import LossSpec

_MOST_UNROLLED = 32
_MOST_CELLS = 1024  # of sums that a program keeps in its registers
_MOST_CLASSES = 2**24  # that a float32 can count
_LONG_ROW = 8192


class _Walk(NamedTuple):
    tiling: Tiling  # `across` is the lanes that share a row
    depth: int = 1  # blocks of classes that are loaded at once


def _binary_walk(layout: Layout, axes: tuple[int, int, int]) -> _Walk:
    along = axes[2]
    if layout.operands["preds"].steps[along] != 1:
        return _Walk(Tiling(axes, 1, 4 * WARP, warps=1))
    return _Walk(Tiling(axes, 1, 8 * WARP, warps=1, dense=(along,), aligned=is_aligned(layout, (along,))))


def _shared_row_walk(layout: Layout, axes: tuple[int, int, int], classes_dense: bool) -> _Walk:
    """Threads share a row, each with one widest load of a block. A row gets no more of them than it can keep busy."""
    classes = layout.sizes[C]
    preds, steps = layout.operands["preds"]
    threads = 4 if classes < 512 else WARP if classes < _LONG_ROW else 4 * WARP
    lanes = threads * ALIGNMENT // preds.element_size()
    depth = min(triton.cdiv(classes, lanes), 4 if preds.element_size() == 2 else 8)  # 32 scores a thread
    tiling = Tiling(axes, lanes, max(1, WARP // threads), warps=max(1, threads // WARP))
    if classes_dense:
        unit = math.gcd(classes, steps[N], steps[M], 8) if preds.data_ptr() % ALIGNMENT == 0 else 0
        tiling = tiling._replace(dense=(C,), unit=unit)
    return _Walk(tiling, depth)


def _multiclass_walk(layout: Layout, axes: tuple[int, int, int]) -> _Walk:
    _, classes, m = layout.sizes
    preds, steps = layout.operands["preds"]
    along = axes[2]
    classes_dense = steps[C] == 1 and not layout.single_position
    few = classes <= _MOST_UNROLLED and preds.element_size() <= 4
    if few and classes_dense and is_packed(layout, along):
        # A thread takes the shortest run of rows that fills whole loads, and at least four.
        run = max(4, ALIGNMENT // math.gcd(classes * preds.element_size(), ALIGNMENT))
        return _Walk(Tiling(axes, 1, run * WARP, 1, dense=(C, along), aligned=True, unrolled=True, packed=True))
    if steps[along] == 1 and m >= WARP:
        if few:
            aligned = is_aligned(layout, (along,))
            return _Walk(Tiling(axes, 1, 4 * WARP, 1, dense=(along,), aligned=aligned, unrolled=True))
        return _Walk(Tiling(axes, 1, 2 * WARP, 1, dense=(along,)), 8)
    if classes <= _MOST_UNROLLED:
        return _Walk(Tiling(axes, 1, 2 * WARP, 1), 4)
    return _shared_row_walk(layout, axes, classes_dense)


def _choose_walk(spec: LossSpec, layout: Layout) -> _Walk:
    n, _, m = layout.sizes
    axes = (M, C, N) if m == 1 or m < WARP <= n else (N, C, M)
    return _multiclass_walk(layout, axes) if spec.multiclass else _binary_walk(layout, axes)


def _cells(spec: LossSpec) -> int:
    """The sums that a program keeps, padded to a power of two."""
    cells: int = triton.next_power_of_2(len(losses.readings(spec)) * losses.width(spec.options, 1))
    return cells


def _spec_arguments(spec: LossSpec) -> dict[str, Any]:
    options = spec.options
    return {
        "MEASURE": options.measure,
        "READINGS": losses.readings(spec),
        "SQUARED": options.squared,
        "HALVED": options.measure == losses.BRIER and spec.classes == 2,
        "ONE_VS_ALL": options.one_vs_all and spec.multiclass,
        "BINS": options.bins,
        "CELLS": _cells(spec),
        "KEPT_CLASSES": _MOST_UNROLLED if 0 < losses.support_cells(spec) <= _MOST_UNROLLED else 1,
        "MULTICLASS": spec.multiclass,
        "IGNORE": spec.ignore_index,
        "STRICT": spec.evidence and spec.from_logits is False,
        "EVIDENCE": spec.evidence,
        "DISTRIBUTIONS": losses.wants_distributions(spec),
    }


def _launch(spec: LossSpec, layout: Layout, walk: _Walk, state: State, programs: int) -> Launch:
    tiling = walk.tiling
    outer, _, along = tiling.axes
    height, classes, length = (layout.sizes[axis] for axis in tiling.axes)
    tiles, unit = height * triton.cdiv(length, tiling.along), tiling.unit or 1
    arguments = operand_arguments(layout, tiling) | _spec_arguments(spec)
    if tiling.packed:
        arguments["preds_steps"] = *arguments["preds_steps"][:2], classes
    if tiling.unit:
        preds, steps = layout.operands["preds"]
        arguments["preds"] = address(preds, aligned=True)
        arguments["preds_steps"] = int64(steps[outer] // unit), 1, int64(steps[along] // unit)
    arguments |= {"tally_out": address(state[TABLE]), "sums_out": address(state[SUMS])}
    arguments["support_out"] = address(state[SUPPORT]) if losses.support_cells(spec) else None
    arguments |= {"class_units": int32(classes // unit), "length": int64(length), "tiles": int64(tiles)}
    arguments |= {"ALONG": tiling.along, "LANES": tiling.across, "DEPTH": walk.depth, "UNIT": unit}
    arguments |= {"UNROLLED": classes if tiling.unrolled else 0, "PACKED": tiling.packed}
    # A processor holds twice as many programs of a single warp.
    return Launch(sum_losses, min(tiles, programs * (2 if tiling.warps == 1 else 1)), tiling.warps, arguments)


def _probe(spec: LossSpec, layout: Layout, walk: _Walk) -> Probe:
    """Whole tiles and a partial one, whose rows have whole steps of the loop over classes and a partial one."""
    tiling = walk.tiling
    outer, _, along = tiling.axes
    classes = layout.sizes[C]
    if not tiling.unrolled:
        classes = min(classes, max(2 * walk.depth * tiling.across, 2 * ALIGNMENT) + ALIGNMENT + classes % ALIGNMENT)
    extents = {outer: 2, along: max(tiling.along * 5 // 2, 8) + 1}
    sizes, rows = (extents[N], classes, extents[M]), (extents[N], 1, extents[M])
    spec = dataclasses.replace(spec, classes=min(spec.classes, max(classes, 3)))
    random = torch.Generator().manual_seed(0)
    scores = made_up_scores(spec, sizes, random)
    if spec.multiclass:  # A third of the rows sum to 1.
        scores = torch.where(uniform(rows, random) < 0.3, scores.softmax(C), scores)
    values = {
        "preds": scores,
        "target": made_up_labels(rows, classes if spec.multiclass else 2, spec.ignore_index, random),
    }
    if "weight" in layout.operands:
        values["weight"] = made_up_weights(rows, layout.operands["weight"].tensor.dtype, random)
    if spec.options.measure == losses.LOG:  # One infinite loss would hide every error in its sum.
        values["preds"] = scores.clamp(-50, 50)
    elif spec.options.measure == losses.UNCLIPPED_LOG:
        values["preds"] = scores.abs().clamp(1e-4, 50)
    aligned = tiling.aligned or tiling.unit > 0
    laid_out = {name: laid_out_like(values[name], model, aligned) for name, model in layout.operands.items()}
    preds, target = laid_out["preds"].tensor, laid_out["target"].tensor[:, 0]
    weight = laid_out["weight"].tensor[:, 0] if "weight" in laid_out else None
    sums = len(losses.readings(spec)), losses.width(spec.options, classes)
    state = {TABLE: preds.new_zeros(TALLY, dtype=torch.int64), SUMS: preds.new_zeros(sums, dtype=torch.float64)}
    if support := losses.support_cells(spec):
        state[SUPPORT] = preds.new_zeros(support + 1, dtype=torch.float64)
    launch = _launch(spec, Layout(sizes, laid_out, scored=True), walk, state, PROBE_PROGRAMS)
    return Probe(spec, Batch(preds if spec.multiclass else preds[:, 0], target, weight), state, launch)


def plan(spec: LossSpec, batch: Batch, state: State) -> Callable[..., Staged] | None:
    if (layout := describe(spec, batch)) is None:
        return on_copies(KERNEL, Tensor.contiguous)
    if _cells(spec) > _MOST_CELLS or layout.sizes[C] > _MOST_CLASSES:
        return None
    walk, cells = _choose_walk(spec, layout), len(losses.readings(spec)) * losses.width(spec.options, layout.sizes[C])
    support = {SUPPORT: ("support_out", classes)} if (classes := losses.support_cells(spec)) else {}
    planned = Plan(
        _launch(spec, layout, walk, state, programs_to_fill(batch.preds.device)),
        {TABLE: ("tally_out", TALLY), SUMS: ("sums_out", cells), **support},
        functools.partial(_probe, spec, layout, walk),
        reference.stage_every_reading,
    )
    return Launcher(planned, spec, batch)
