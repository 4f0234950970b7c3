"""From the layout of a batch to a launch of `sum_losses`, and to the made-up batch that proves its variant.

As in `planning`, a tiling follows from the number of classes, the dense axis and the alignment, not the batch size.
"""

import dataclasses
import math
from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor

from ..reference import losses
from ..spec import TALLY, KernelSpec
from .loss_sums import sum_losses
from .planning import C, Layout, M, N, Tiling, describe, is_aligned, is_packed, operand_arguments
from .proof import PROBE_PROGRAMS, Probe, laid_out_like, made_up_labels, made_up_scores, uniform
from .summing import Plan, SummingKernel, Tensors
from .variants import ALIGNMENT, Launch, address, int32, int64

_WARP = 32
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
        return _Walk(Tiling(axes, 1, 4 * _WARP, warps=1))
    return _Walk(Tiling(axes, 1, 8 * _WARP, warps=1, dense=(along,), aligned=is_aligned(layout, (along,))))


def _shared_row_walk(layout: Layout, axes: tuple[int, int, int], classes_dense: bool) -> _Walk:
    """Threads share a row, each with one widest load of a block. A row gets no more of them than it can keep busy."""
    classes = layout.sizes[C]
    preds, steps = layout.operands["preds"]
    threads = 4 if classes < 512 else _WARP if classes < _LONG_ROW else 4 * _WARP
    lanes = threads * ALIGNMENT // preds.element_size()
    depth = min(triton.cdiv(classes, lanes), 4 if preds.element_size() == 2 else 8)  # 32 scores a thread
    tiling = Tiling(axes, lanes, max(1, _WARP // threads), warps=max(1, threads // _WARP))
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
        return _Walk(Tiling(axes, 1, run * _WARP, 1, dense=(C, along), aligned=True, unrolled=True, packed=True))
    if steps[along] == 1 and m >= _WARP:
        if few:
            aligned = is_aligned(layout, (along,))
            return _Walk(Tiling(axes, 1, 4 * _WARP, 1, dense=(along,), aligned=aligned, unrolled=True))
        return _Walk(Tiling(axes, 1, 2 * _WARP, 1, dense=(along,)), 8)
    if classes <= _MOST_UNROLLED:
        return _Walk(Tiling(axes, 1, 2 * _WARP, 1), 4)
    return _shared_row_walk(layout, axes, classes_dense)


def _choose_walk(spec: KernelSpec, layout: Layout) -> _Walk:
    n, _, m = layout.sizes
    axes = (M, C, N) if m == 1 or m < _WARP <= n else (N, C, M)
    return _multiclass_walk(layout, axes) if spec.multiclass else _binary_walk(layout, axes)


def _cells(spec: KernelSpec) -> int:
    """The sums that a program keeps, padded to a power of two."""
    cells: int = triton.next_power_of_2(len(losses.readings(spec)) * losses.width(spec.options, 1))
    return cells


def _spec_arguments(spec: KernelSpec) -> dict[str, Any]:
    options = spec.options
    return {
        "MEASURE": options.measure,
        "READINGS": losses.readings(spec),
        "SQUARED": options.squared,
        "HALVED": options.measure == losses.BRIER and spec.classes == 2,
        "ONE_VS_ALL": options.one_vs_all and spec.multiclass,
        "BINS": options.bins,
        "CELLS": _cells(spec),
        "MULTICLASS": spec.multiclass,
        "IGNORE": spec.ignore_index,
        "STRICT": spec.evidence and spec.from_logits is False,
        "EVIDENCE": spec.evidence,
        "DISTRIBUTIONS": losses.wants_distributions(spec),
    }


def _launch(spec: KernelSpec, layout: Layout, walk: _Walk, outs: tuple[Tensor, ...], programs: int) -> Launch:
    tiling = walk.tiling
    outer, _, along = tiling.axes
    height, classes, length = (layout.sizes[axis] for axis in tiling.axes)
    tiles, unit = height * triton.cdiv(length, tiling.along), tiling.unit or 1
    arguments = operand_arguments(layout, tiling) | _spec_arguments(spec)
    arguments |= {"weight": arguments["groups"], "weight_steps": arguments["groups_steps"]}
    if tiling.packed:
        arguments["preds_steps"] = *arguments["preds_steps"][:2], classes
    if tiling.unit:
        preds, steps = layout.operands["preds"]
        arguments["preds"] = address(preds, aligned=True)
        arguments["preds_steps"] = int64(steps[outer] // unit), 1, int64(steps[along] // unit)
    arguments |= {"tally_out": address(outs[0]), "sums_out": address(outs[1])}
    arguments |= {"class_units": int32(classes // unit), "length": int64(length), "tiles": int64(tiles)}
    arguments |= {"ALONG": tiling.along, "LANES": tiling.across, "DEPTH": walk.depth, "UNIT": unit}
    arguments |= {"UNROLLED": classes if tiling.unrolled else 0, "PACKED": tiling.packed}
    # A processor holds twice as many programs of a single warp.
    return Launch(sum_losses, min(tiles, programs * (2 if tiling.warps == 1 else 1)), tiling.warps, arguments)


def _made_up_weights(shape: tuple[int, int, int], random: torch.Generator) -> Tensor:
    """Some are 0, and a few cannot be used."""
    weights, kind = 4 * uniform(shape, random), uniform(shape, random)
    weights[kind < 0.1] = 0
    weights[kind > 0.95] = -1
    return weights


def _probe(spec: KernelSpec, layout: Layout, walk: _Walk) -> Probe:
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
        "groups": _made_up_weights(rows, random),
    }
    if spec.options.measure == losses.LOG:  # One infinite loss would hide every error in its sum.
        values["preds"] = scores.clamp(-50, 50)
    aligned = tiling.aligned or tiling.unit > 0
    laid_out = {name: laid_out_like(values[name], model, aligned) for name, model in layout.operands.items()}
    preds, target = laid_out["preds"].tensor, laid_out["target"].tensor[:, 0]
    weight = laid_out["groups"].tensor[:, 0] if "groups" in laid_out else None
    sums = len(losses.readings(spec)), losses.width(spec.options, classes)
    outs = preds.new_zeros(TALLY, dtype=torch.int64), preds.new_zeros(sums, dtype=torch.float64)
    launch = _launch(spec, Layout(sizes, laid_out, scored=True), walk, outs, PROBE_PROGRAMS)
    return Probe(spec, (preds if spec.multiclass else preds[:, 0], target, weight), outs, launch)


def _plan(spec: KernelSpec, operands: Tensors, outs: tuple[Tensor, ...], programs: int) -> Plan | None:
    preds, target, weight = operands
    layout = describe(spec, preds, target, weight)  # It knows the weights as "groups", which have the same shape.
    if layout is None or not preds.is_floating_point():
        return None
    if _cells(spec) > _MOST_CELLS or layout.sizes[C] > _MOST_CLASSES:
        return None
    tally, sums = outs
    cells = len(losses.readings(spec)) * losses.width(spec.options, layout.sizes[C])
    if (tally.dtype, tally.numel(), sums.dtype, sums.numel()) != (torch.int64, TALLY, torch.float64, cells):
        return None
    walk = _choose_walk(spec, layout)
    return Plan(_launch(spec, layout, walk, outs, programs), lambda: _probe(spec, layout, walk))


launcher = SummingKernel(_plan, losses.add_every_reading).launcher
