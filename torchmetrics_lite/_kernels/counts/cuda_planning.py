"""From a batch's layout to a launch.

A tiling follows from which axis is dense and whether the batch is aligned, and hardly from its size. As batch size and
length vary, a metric therefore meets three variants at most: aligned, unaligned, and a general one for short or oddly
strided batches, which assumes nothing.
"""

import math
from typing import Any

import triton
from torch import Tensor

from ..backends import triton_version
from ..batch import ALIGNMENT
from ..modes import COUNTS, HISTOGRAM, MATRIX, THRESHOLD
from ..spec import KernelSpec
from ..strides import Strides, table_strides
from ..tally import TALLY
from ..triton_runtime.blocks import AS_LOGITS, AS_PROBABILITIES
from ..triton_runtime.tiling import WARP, C, Layout, M, N, Tiling, block_size, is_aligned, is_packed, operand_arguments
from ..triton_runtime.variants import Launch, address, float32, int32, int64
from . import cuda_class_bins, cuda_entries, cuda_thresholds
from .cuda_rows import count_rows

_MOST_LOCAL_BINS = 1024  # A block's histogram costs in proportion to its bins.
_ENTRIES_PER_BLOCK = 1024
_MOST_UNROLLED = 32
_FEW_CELLS = 128  # A block sums its weights for each cell of such a table. Atomics alone would wait for each other.
_BUSY_CELLS = 4  # In a larger table, it does so for this many cells.


def _local_bins(cells: int) -> int:
    return max(WARP, block_size(cells, _MOST_LOCAL_BINS)) if cells <= _MOST_LOCAL_BINS else 0


def _entry_tiling(spec: KernelSpec, layout: Layout) -> Tiling:
    n, c, m = layout.sizes
    steps = layout.operands["preds"].steps
    # Cells must not change along, so tables per sample always go along M.
    outer, along = (M, N) if m < min(n + 1, WARP) and not spec.per_sample else (N, M)
    strips = c > 1 or spec.per_sample
    if c > 1 and steps[C] == 1 and not layout.single_position:
        dense, across = C, block_size(c, 16)
    elif steps[along] == 1 and (not strips or (along == M and m >= _ENTRIES_PER_BLOCK // 2)):
        dense, across = along, 1
    elif not strips:
        return Tiling((outer, C, along), 1, _ENTRIES_PER_BLOCK)
    else:
        # The lines are short, so a block takes many of them.
        lines_are_labels = c > 1 and (along == M or m == 1)
        return Tiling((outer, C, along) if lines_are_labels else (C, outer, along), 16, _ENTRIES_PER_BLOCK // 16)
    aligned = is_aligned(layout, (dense,))
    return Tiling((outer, C, along), across, _ENTRIES_PER_BLOCK // across, dense=(dense,), aligned=aligned)


def _counts_by_threshold(spec: KernelSpec, layout: Layout) -> bool:
    return spec.mode == THRESHOLD and not spec.groups and "weight" not in layout.operands


def _threshold_tiling(spec: KernelSpec, layout: Layout) -> Tiling:
    """Each entry of a block takes seven counters, so blocks are small, and several are loaded together."""
    tiling = _entry_tiling(spec, layout)
    entry_bytes = sum(operand.tensor.element_size() for operand in layout.operands.values())
    return tiling._replace(along=tiling.along // 2, together=8 if entry_bytes <= 4 and tiling.aligned else 4)


def _bin_tiling(spec: KernelSpec, layout: Layout) -> Tiling:
    """From Triton 3.8 on a histogram is made by atomics in shared memory, and more warps hide the wait for loads."""
    tiling = _entry_tiling(spec, layout)
    return tiling._replace(warps=8) if spec.mode == HISTOGRAM and triton_version() >= (3, 8) else tiling


def _row_block(spec: KernelSpec, classes: int, score_bytes: int) -> tuple[int, int, int]:
    """How many of a row's many classes a block takes, of how many rows, and with how many warps.

    Reducing across threads is dear, and across warps dearer, so a row gets no more of them than it can keep busy.
    """
    if spec.mode not in (COUNTS, MATRIX):
        return block_size(classes, 512), 512 // block_size(classes, 512), 4
    if classes < 192:
        return 16, 32, 1
    if classes < 8192:
        return 256, 1, 1
    plain = spec.mode == COUNTS and spec.top_k == 1 and not spec.evidence
    return 8192 // score_bytes if plain else 1024, 1, 4


def _can_unroll(spec: KernelSpec, layout: Layout) -> bool:
    """Whether a row's winner is all that is needed, and its scores fit into a thread's registers."""
    winner_only = spec.mode in (COUNTS, MATRIX) and spec.top_k == 1 and not spec.evidence
    few = 2 <= layout.sizes[C] <= _MOST_UNROLLED and layout.operands["preds"].tensor.element_size() <= 4
    return layout.scored and winner_only and few


def _row_tiling(spec: KernelSpec, layout: Layout) -> Tiling:
    n, classes, m = layout.sizes
    preds, steps = layout.operands["preds"]
    outer, along = (M, N) if m == 1 or m < WARP <= n else (N, M)
    axes = outer, C, along
    classes_dense = classes > 1 and steps[C] == 1 and not layout.single_position
    rows_dense = steps[along] == 1 and (classes == 1 or m >= WARP)
    if classes > WARP and not rows_dense:
        across, rows, warps = _row_block(spec, classes, preds.element_size())
        if not classes_dense:
            return Tiling(axes, across, rows, warps)
        # Steps in a unit below ALIGNMENT show the compiler that rows of 1,000 scores allow wide loads.
        aligned = preds.data_ptr() % ALIGNMENT == 0
        return Tiling(axes, across, rows, warps, dense=(C,), unit=math.gcd(steps[N], steps[M], 8) if aligned else 0)
    rows = 512 if spec.mode in (COUNTS, MATRIX) else 128
    if not rows_dense and not (classes_dense and (along == M or m == 1)):
        return Tiling(axes, 1, rows)
    dense = (C, along) if classes_dense else (along,)
    aligned = is_aligned(layout, dense)
    if _can_unroll(spec, layout):
        wide_rows = 4 * WARP * ALIGNMENT // preds.element_size()  # One widest load of each class for each thread.
        if is_packed(layout, along):
            return Tiling(axes, 1, wide_rows, dense=dense, aligned=True, unrolled=True, packed=True)
        if not classes_dense:
            aligned = aligned and m % ALIGNMENT == 0
            narrow_rows = wide_rows // 4 if preds.element_size() == 2 else wide_rows  # Each score takes a register.
            return Tiling(axes, 1, wide_rows if aligned else narrow_rows, dense=dense, aligned=aligned, unrolled=True)
    return Tiling(axes, 1, rows, dense=dense, aligned=aligned)


def choose_tiling(spec: KernelSpec, layout: Layout) -> Tiling:
    if not spec.multiclass:
        return _threshold_tiling(spec, layout) if _counts_by_threshold(spec, layout) else _bin_tiling(spec, layout)
    tiling, classes = _row_tiling(spec, layout), layout.sizes[C]
    has_wide_rows = tiling.dense == (C,) and classes <= cuda_class_bins.MOST_CLASSES
    if spec.mode == HISTOGRAM and has_wide_rows and not spec.groups:
        across = block_size(classes, cuda_class_bins.MOST_CLASSES)
        return tiling._replace(across=across, along=max(1, 128 // across), warps=max(1, across // 128), whole_rows=True)
    return tiling


def choose_weighted_tiling(spec: KernelSpec, layout: Layout) -> Tiling:
    """The weights have no say: the compiler is told nothing of their layout."""
    if spec.multiclass:
        return _row_tiling(spec, _without_weight(layout))
    return _entry_tiling(spec, _without_weight(layout))._replace(warps=8)  # Each entry takes eight float64 totals.


def _without_weight(layout: Layout) -> Layout:
    return layout._replace(operands={name: operand for name, operand in layout.operands.items() if name != "weight"})


def _spec_arguments(spec: KernelSpec, preds: Tensor) -> dict[str, Any]:
    arguments: dict[str, Any] = {"MODE": spec.mode, "IGNORE": spec.ignore_index, "STRICT": spec.from_logits is False}
    arguments |= {"bins": int32(spec.bins), "GROUPS": spec.groups}
    arguments["group_step"] = int32(spec.group_step) if spec.groups else None
    if spec.mode not in (THRESHOLD, HISTOGRAM):
        return arguments | {"cuts": None, "guide": None, "origin": None, "scale": None, "SEARCH": (0, 0, spec.shift, 0)}
    cuts = spec.cuts(preds.dtype)
    if cuts.even is not None:
        readings = AS_PROBABILITIES.value * (not spec.from_logits) + AS_LOGITS.value * (spec.from_logits is not False)
        last = len(cuts.even) // readings.bit_count() - 1
        arguments |= {"cuts": address(cuts.even), "guide": None, "origin": None, "scale": float32(float(last))}
        return arguments | {"SEARCH": (0, 0, 0, readings)}
    arguments |= {"cuts": address(cuts.values), "guide": address(cuts.guide)}
    arguments |= {"origin": float32(cuts.origin), "scale": float32(cuts.scale)}
    return arguments | {"SEARCH": (len(cuts.guide), cuts.steps, 0, 0)}


def _plan_entries(spec: KernelSpec, layout: Layout, tiling: Tiling, programs: int, arguments: dict[str, Any]) -> Launch:
    def in_order(steps: Strides) -> tuple[Any, ...]:
        return tuple(int64(steps[axis]) for axis in tiling.axes)

    height, width, length = (layout.sizes[axis] for axis in tiling.axes)
    strips = height * triton.cdiv(width, tiling.across)
    by_threshold = _counts_by_threshold(spec, layout)
    most_blocks = (cuda_thresholds if by_threshold else cuda_entries).MOST_BLOCKS // tiling.together
    blocks = triton.cdiv(length, tiling.along * tiling.together)
    splits = max(triton.cdiv(blocks, most_blocks), min(blocks, triton.cdiv(programs, strips)))
    arguments |= {"length": int64(length), "splits": int32(splits)}
    if not tiling.dense:  # Samples or positions may lie across.
        arguments["width"] = int64(width)
    else:  # The number of labels does not vary, so the compiler may know more of it.
        arguments["width"] = 1 if width == 1 else int32(width, aligned=tiling.across > 1 and width % ALIGNMENT == 0)
    arguments["cell_steps"] = in_order(table_strides(spec))
    arguments |= dict.fromkeys(("cut_steps", "logit_offset"))
    if spec.mode == THRESHOLD and spec.cuts(layout.operands["preds"].tensor.dtype).values.shape[1] > 1:
        arguments |= {"cut_steps": in_order((0, 1, 0)), "logit_offset": int64(spec.classes)}
    binned = not spec.class_axis if spec.groups else spec.mode != THRESHOLD
    sums_locally = binned and tiling.across == 1 and "weight" not in layout.operands
    arguments["LOCAL_BINS"] = _local_bins(spec.cells * (spec.groups or 1)) if sums_locally else 0
    arguments |= {"ACROSS": tiling.across, "ALONG": tiling.along, "TOGETHER": tiling.together}
    kernel = cuda_thresholds.count_by_threshold if by_threshold else cuda_entries.count_entries
    return Launch(kernel, strips * splits, tiling.warps, arguments)


def _plan_rows(spec: KernelSpec, layout: Layout, tiling: Tiling, programs: int, arguments: dict[str, Any]) -> Launch:
    outer, _, along = tiling.axes
    height, classes, length = (layout.sizes[axis] for axis in tiling.axes)
    tiles = height * triton.cdiv(length, tiling.along)
    arguments |= {"length": int64(length, tiling.aligned_length), "tiles": int64(tiles)}
    arguments["classes"] = int32(classes, aligned=classes % ALIGNMENT == 0)
    arguments["limit"] = int32(spec.limit(classes if layout.scored else None))
    if tiling.unit:
        preds, steps = layout.operands["preds"]
        arguments["preds"] = address(preds, aligned=True)
        arguments["preds_steps"] = int64(steps[outer] // tiling.unit), 1, int64(steps[along] // tiling.unit)
    if tiling.packed:
        arguments["preds_steps"] = *arguments["preds_steps"][:2], classes
    cell_steps = table_strides(spec)
    arguments["cell_steps"] = int64(cell_steps[outer]), int32(cell_steps[C]), int64(cell_steps[along])
    arguments["raw_table"] = None if spec.from_logits else int64(TALLY)
    arguments["odds_table"] = None if spec.from_logits is False else int64(TALLY + spec.two_tables * spec.table_size)
    one_table = not (spec.per_sample or spec.groups or "weight" in layout.operands)
    sums_locally = spec.mode in (COUNTS, MATRIX) and one_table and tiling.along >= 128
    local_bins = _local_bins(spec.table_size) if sums_locally else 0
    arguments |= {"SCORED": layout.scored, "EVIDENCE": spec.evidence, "TOP_K": spec.top_k, "LOCAL_BINS": local_bins}
    arguments |= {"SHARED_CELLS": int(tiling.along >= WARP), "ALONG": tiling.along, "WIDE": tiling.across}
    arguments |= {"UNIT": tiling.unit or 1, "UNROLLED": classes if tiling.unrolled else 0, "PACKED": tiling.packed}
    if tiling.whole_rows:
        programs = max(triton.cdiv(tiles, cuda_class_bins.MOST_TILES), min(tiles, max(1, 2 * programs // tiling.warps)))
        return Launch(cuda_class_bins.bin_classes, programs, tiling.warps, arguments)
    return Launch(count_rows, min(tiles, programs if local_bins else 4 * programs), tiling.warps, arguments)


def _weight_arguments(spec: KernelSpec, layout: Layout, tiling: Tiling, sums: Tensor | None) -> dict[str, Any]:
    if sums is None:
        return dict.fromkeys(("weight", "weight_steps", "sums", "busy_cells"))
    weight, steps = layout.operands["weight"]
    few_cells = spec.group_step * (spec.groups or 1) <= _FEW_CELLS
    busy_cells = _FEW_CELLS if few_cells else _BUSY_CELLS if tiling.across == 1 else 0
    arguments = {"weight": address(weight), "sums": address(sums), "busy_cells": int32(busy_cells)}
    return arguments | {"weight_steps": tuple(int64(steps[axis]) for axis in tiling.axes)}


def launch_of(
    spec: KernelSpec, layout: Layout, tiling: Tiling, out: Tensor, programs: int, sums: Tensor | None = None
) -> Launch:
    """`programs` is about as many as fill the device. `sums` is the table for a layout with weights."""
    arguments = operand_arguments(layout, tiling) | _spec_arguments(spec, layout.operands["preds"].tensor)
    arguments |= _weight_arguments(spec, layout, tiling, sums) | {"out": address(out)}
    return (_plan_rows if spec.multiclass else _plan_entries)(spec, layout, tiling, programs, arguments)
