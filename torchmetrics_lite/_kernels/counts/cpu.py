"""From a batch's layout to the plan of the Numba loops that count. Other families start from the same plan."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..addresses import require_plain
from ..batch import Batch, Staged, State
from ..dispatch import on_copies
from ..modes import COUNTS, HISTOGRAM, MATRIX, THRESHOLD
from ..numba_runtime.launcher import ELEMENTS_PER_THREAD, Launcher, Loop, Writing
from ..numba_runtime.records import LANES, SHORTEST_RUN, TILE
from ..numba_runtime.views import KINDS, label_plan, plan_repeated, precision_for, readable, view_record
from ..spec import KernelSpec
from ..strides import Strides, batch_strides, strides, table_strides
from ..tally import TALLY
from . import KERNEL

_SHORT_TILE = 512  # The processor fetches this far ahead by itself, so reading overlaps with counting.
_SHORTEST_SAMPLE = 32  # multiclass rows that are worth a tile of their own
_MOST_PAIRS = 1 << 15  # of a label and a guess, whose table still fits the second cache
_HALVES = np.full(1, 0.5, np.float32)  # The cut between predicted labels.


def _plan_entries(spec: KernelSpec, fields: Any, sizes: Strides, steps: list[Strides], dtype: torch.dtype) -> list[int]:
    order = sorted(range(3), key=lambda axis: -steps[0][axis])
    fields["slot"] = view_record(0, sizes, table_strides(spec), order)
    cut_steps = (0, 0, 0)
    if spec.mode == THRESHOLD:
        fields["cuts"] = fields["logit_cuts"] = _HALVES.ctypes.data
        if dtype.is_floating_point:
            values = spec.cuts(dtype).values
            fields["cuts"], fields["logit_cuts"] = values.data_ptr(), values.data_ptr() + values[0].nbytes
            cut_steps = (0, int(values.shape[1] > 1), 0)
        kind = KINDS[torch.float64 if dtype == torch.float64 else torch.float32]
        fields["cut"] = view_record(kind, sizes, cut_steps, order)
    # Cells, cuts and groups stay the same along the innermost `run` entries. The first two repeat after every `period`.
    moves = [sizes[axis] > 1 and (table_strides(spec)[axis] or cut_steps[axis]) > 0 for axis in order]
    regroups = [sizes[axis] > 1 and steps[2][axis] > 0 for axis in order]
    lengths = [sizes[axis] for axis in order]
    run = math.prod(lengths[max((i + 1 for i in range(3) if moves[i] or regroups[i]), default=0) :])
    period = math.prod(lengths[moves.index(True) :]) if any(moves) else 1
    fields["periodic"], fields["tile"] = period == 1, TILE
    if spec.mode == THRESHOLD and run >= min(SHORTEST_RUN, math.prod(sizes)):
        fields["run"], fields["tile"] = run, _SHORT_TILE
    elif period <= TILE:
        longest = _SHORT_TILE if spec.groups and period <= _SHORT_TILE else TILE
        fields["periodic"], fields["tile"] = True, longest // period * period
    packed_entries = max(period, int(fields["tile"]))
    if spec.mode == THRESHOLD and not (spec.groups or fields["run"]) and math.prod(sizes) >= 16 * packed_entries:
        fields["packed_entries"] = packed_entries
    fields["one_cut"] = not any(cut_steps)
    return order


def _plan_rows(spec: KernelSpec, fields: Any, sizes: Strides, steps: list[Strides]) -> list[int]:
    n, c, m = sizes
    fields["slot"] = view_record(0, (n, m), (table_strides(spec)[0], 0), (0, 1))
    fields["periodic"], fields["rows"] = not spec.per_sample, n * m
    fields["raw_table"] = 0 if spec.from_logits else TALLY
    fields["odds_table"] = 0 if spec.from_logits is False else TALLY + spec.two_tables * spec.table_size
    run = n * m  # rows that share a table
    if spec.per_sample or spec.groups:
        groups_change_within_samples = m > 1 and steps[2][2] > 0
        run = 0 if m < _SHORTEST_SAMPLE or groups_change_within_samples else m
    fields["run"] = run
    pairs = int(fields["limit"]) ** 2 + 1
    lanes = LANES if LANES * pairs <= TILE else 1
    if pairs <= _MOST_PAIRS and run >= max(2 * TILE, 8 * pairs):
        fields["pair_lanes"], fields["pair_cells"] = lanes, -(-lanes * pairs // 8) * 8  # whole cache lines
    pixel_step, pixels = (steps[0][2], m) if m > 1 else (steps[0][0], n)
    planes = spec.top_k == 1 and not spec.evidence and (pixel_step < steps[0][1] or 2 < c < 8) and pixels >= 8
    fields["planes"], fields["tile"] = planes, TILE if planes else max(1, min(TILE, 2 * TILE // c))
    if not fields["scored"]:
        fields["tile"] = _SHORT_TILE
    return [1, 0, 2] if planes else [0, 2, 1]


def plan_batch(spec: KernelSpec, batch: Batch) -> np.ndarray | None:
    """An array of one PLAN record. None if an input has to be copied first."""
    preds, target, groups, weight = batch.preds, batch.target, batch.groups, batch.weight
    require_plain(preds, target, groups, weight, *spec.constants())
    steps = batch_strides(spec, preds, target, groups)
    tensors = (preds, target, target if groups is None else groups)
    if steps is None or any(tensor.dtype not in KINDS for tensor in tensors):
        return None
    sizes = n, c, m = spec.extent(preds, target)
    scored = spec.has_scores(preds, target)
    record = label_plan(spec, c if scored else None)
    fields = record[0]
    for name in ("mode", "top_k", "bins", "shift", "class_step", "table_size", "group_step", "groups", "evidence"):
        fields[name] = getattr(spec, name)
    fields["classes"], fields["scored"] = c, scored
    if spec.mode == HISTOGRAM:
        cuts = spec.cuts(preds.dtype)
        fields["cuts"], fields["guide"], fields["cells"] = (
            cuts.values.data_ptr(),
            cuts.guide.data_ptr(),
            len(cuts.guide),
        )
        fields["origin"], fields["scale"], fields["steps"] = cuts.origin, cuts.scale, cuts.steps
    if spec.multiclass:
        order = _plan_rows(spec, fields, sizes, steps)
    else:
        order = _plan_entries(spec, fields, sizes, steps, preds.dtype)
    rows = (n, 1, m) if spec.multiclass else sizes
    for name, tensor, extent, step in zip(("preds", "target"), tensors, (sizes, rows), steps):
        fields[name] = view_record(KINDS[tensor.dtype], extent, step, order)
    if groups is not None:
        plan_repeated(fields, "group", groups, rows, steps[2], order)
    if weight is not None:
        if weight.dtype not in KINDS or (weight_steps := strides(weight, spec.class_axis)) is None:
            return None
        plan_repeated(fields, "weight", weight, rows, weight_steps, order)
    return record


def plan(spec: KernelSpec, batch: Batch, _: State) -> Callable[..., Staged]:
    if (record := plan_batch(spec, batch)) is None:
        return on_copies(KERNEL, readable)
    kernel = "count_entries" if not spec.multiclass else "count_rows" if spec.mode in (COUNTS, MATRIX) else "bin_rows"
    cells = spec.size(batch.preds, batch.target)
    # Each further thread fills a table of its own, which must be small beside its share of the input.
    most_threads = batch.preds.numel() // max(ELEMENTS_PER_THREAD, 16 * cells)
    loop = Loop(kernel, record, batch.target.numel(), most_threads, cells, writing=Writing.IN_PLACE)
    return Launcher(loop, batch, precision_for(spec, batch))
