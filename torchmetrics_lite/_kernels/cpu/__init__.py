"""The Numba backend: turns a batch's layout into a plan once, then launches by address."""

import ctypes
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..addresses import address_of, require_plain, span, table_address
from ..layout import Strides, batch_strides, layout_key, remember, strides, table_strides
from ..spec import ANY_CLASS, BAD, COUNTS, HISTOGRAM, MATRIX, NAN, TALLY, THRESHOLD, KernelSpec
from .entries import SHORTEST_RUN, count_entries
from .memory import KINDS, PLAN, TILE
from .ranking import ordered_pairs, rank, weighted_share
from .rows import LANES, bin_rows, count_rows
from .threads import side_by_side

__all__ = ["accepts", "count", "ordered_pairs", "rank", "weighted_share"]

ELEMENTS_PER_THREAD = 1 << 18
_SHORT_TILE = 512  # The processor fetches this far ahead by itself, so reading overlaps with counting.
_SHORTEST_SAMPLE = 32  # multiclass rows that are worth a tile of their own
_HALVES = np.full(1, 0.5, np.float32)  # The cut between predicted labels.


class Launch(NamedTuple):
    kernel: Any
    address: int  # of the plan
    length: int  # entries, or multiclass rows
    spans: tuple[int, int, int]  # of preds, target and groups
    cells: int  # of the table, with its tally
    most_threads: int
    plan: np.ndarray  # keeps `address` alive


def accepts(tensor: Tensor) -> bool:
    return tensor.is_cpu


def view_record(kind: int, sizes: Sequence[int], steps: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    """A VIEW record that walks the axes in `order`, with neighbours joined where their strides allow."""
    axes: list[tuple[int, int]] = []
    for size, step in ((sizes[axis], steps[axis]) for axis in order if sizes[axis] > 1):
        if axes and axes[-1][1] == size * step:
            size *= axes.pop()[0]
        axes.append((size, step))
    (_, outer_step), (middle, middle_step), (inner, inner_step) = [(1, 0)] * (3 - len(axes)) + axes
    return kind, middle, inner, outer_step, middle_step, inner_step


def _plan_repeated(plan: Any, name: str, tensor: Tensor, rows: Strides, steps: Strides, order: list[int]) -> None:
    """The innermost axes along which a weight or a group stays the same leave its view, and make up its repeat."""
    sizes, repeat = list(rows), 1
    for axis in reversed(order):
        if sizes[axis] > 1 and steps[axis]:
            break
        repeat *= sizes[axis]
        sizes[axis] = 1
    plan[name], plan[f"{name}_repeat"] = view_record(KINDS[tensor.dtype], sizes, steps, order), repeat


def _plan_entries(spec: KernelSpec, plan: Any, sizes: Strides, steps: list[Strides], dtype: torch.dtype) -> list[int]:
    order = sorted(range(3), key=lambda axis: -steps[0][axis])
    plan["slot"] = view_record(0, sizes, table_strides(spec), order)
    cut_steps = (0, 0, 0)
    if spec.mode == THRESHOLD:
        plan["cuts"] = plan["logit_cuts"] = _HALVES.ctypes.data
        if dtype.is_floating_point:
            values = spec.cuts(dtype).values
            plan["cuts"], plan["logit_cuts"] = values[0].data_ptr(), values[1].data_ptr()
            cut_steps = (0, int(values.shape[1] > 1), 0)
        kind = KINDS[torch.float64 if dtype == torch.float64 else torch.float32]
        plan["cut"] = view_record(kind, sizes, cut_steps, order)
    # Cells, cuts and groups stay the same along the innermost `run` entries. The first two repeat after every `period`.
    moves = [sizes[axis] > 1 and (table_strides(spec)[axis] or cut_steps[axis]) > 0 for axis in order]
    regroups = [sizes[axis] > 1 and steps[2][axis] > 0 for axis in order]
    lengths = [sizes[axis] for axis in order]
    run = math.prod(lengths[max((i + 1 for i in range(3) if moves[i] or regroups[i]), default=0) :])
    period = math.prod(lengths[moves.index(True) :]) if any(moves) else 1
    plan["periodic"], plan["tile"] = period == 1, TILE
    if spec.mode == THRESHOLD and run >= min(SHORTEST_RUN, math.prod(sizes)):
        plan["run"], plan["tile"] = run, _SHORT_TILE
    elif period <= TILE:
        longest = _SHORT_TILE if spec.groups and period <= _SHORT_TILE else TILE
        plan["periodic"], plan["tile"] = True, longest // period * period
    lap = max(period, int(plan["tile"]))
    if spec.mode == THRESHOLD and not (spec.groups or plan["run"]) and math.prod(sizes) >= 16 * lap:
        plan["lap"] = lap
    plan["one_cut"] = not any(cut_steps)
    return order


def _plan_rows(spec: KernelSpec, plan: Any, sizes: Strides, steps: list[Strides]) -> list[int]:
    n, c, m = sizes
    plan["slot"] = view_record(0, (n, m), (table_strides(spec)[0], 0), (0, 1))
    plan["periodic"], plan["rows"] = not spec.per_sample, n * m
    plan["raw_table"] = 0 if spec.from_logits else TALLY
    plan["odds_table"] = 0 if spec.from_logits is False else TALLY + spec.two_tables * spec.table_size
    run = n * m  # rows that share a table
    if spec.per_sample or spec.groups:
        groups_change_within_samples = m > 1 and steps[2][2] > 0
        run = 0 if m < _SHORTEST_SAMPLE or groups_change_within_samples else m
    plan["run"] = run
    plan["pairs"] = LANES * (int(plan["limit"]) ** 2 + 1) <= TILE <= run // 2
    pixel_step, pixels = (steps[0][2], m) if m > 1 else (steps[0][0], n)
    planes = spec.top_k == 1 and not spec.evidence and (pixel_step < steps[0][1] or 2 < c < 8) and pixels >= 8
    plan["planes"], plan["tile"] = planes, TILE if planes else max(1, min(TILE, 2 * TILE // c))
    if not plan["scored"]:
        plan["tile"] = _SHORT_TILE
    return [1, 0, 2] if planes else [0, 2, 1]


def plan_batch(
    spec: KernelSpec, preds: Tensor, target: Tensor, groups: Tensor | None, weight: Tensor | None = None
) -> np.ndarray | None:
    """An array of one PLAN record. None if an input has to be copied first."""
    require_plain(preds, target, groups, weight, *spec.constants())
    steps = batch_strides(spec, preds, target, groups)
    tensors = (preds, target, target if groups is None else groups)
    if steps is None or any(tensor.dtype not in KINDS for tensor in tensors):
        return None
    sizes = n, c, m = spec.extent(preds, target)
    scored = spec.has_scores(preds, target)
    record = np.zeros(1, PLAN)
    plan = record[0]
    for name in ("mode", "top_k", "bins", "shift", "class_step", "table_size", "group_step", "groups", "evidence"):
        plan[name] = getattr(spec, name)
    plan["classes"], plan["scored"], plan["strict"] = c, scored, spec.from_logits is False
    plan["limit"] = min(spec.limit(c if scored else None), ANY_CLASS)
    plan["ignore"], plan["has_ignore"] = spec.ignore_index or 0, spec.ignore_index is not None
    if spec.mode == HISTOGRAM:
        cuts = spec.cuts(preds.dtype)
        plan["cuts"], plan["guide"], plan["cells"] = cuts.values.data_ptr(), cuts.guide.data_ptr(), len(cuts.guide)
        plan["origin"], plan["scale"], plan["steps"] = cuts.origin, cuts.scale, cuts.steps
    if spec.multiclass:
        order = _plan_rows(spec, plan, sizes, steps)
    else:
        order = _plan_entries(spec, plan, sizes, steps, preds.dtype)
    rows = (n, 1, m) if spec.multiclass else sizes
    for name, tensor, extent, step in zip(("preds", "target"), tensors, (sizes, rows), steps):
        plan[name] = view_record(KINDS[tensor.dtype], extent, step, order)
    if groups is not None:
        _plan_repeated(plan, "group", groups, rows, steps[2], order)
    if weight is not None:
        if weight.dtype not in KINDS or (weight_steps := strides(weight, spec.class_axis)) is None:
            return None
        _plan_repeated(plan, "weight", weight, rows, weight_steps, order)
    return record


def precision(spec: KernelSpec, preds: Tensor, target: Tensor) -> np.floating:
    """A number of the type that a kernel holds the scores in."""
    double = spec.has_scores(preds, target) and preds.dtype == torch.float64
    like: np.floating = np.float64(0) if double else np.float32(0)
    return like


def _plan(spec: KernelSpec, preds: Tensor, target: Tensor, groups: Tensor | None) -> Launch | None:
    """None if an input has to be copied first."""
    if (record := plan_batch(spec, preds, target, groups)) is None:
        return None
    kernel = count_entries if not spec.multiclass else count_rows if spec.mode in (COUNTS, MATRIX) else bin_rows
    spans = span(preds), span(target), 0 if groups is None else span(groups)
    cells = spec.size(preds, target)
    # Each further thread fills a table of its own, which must be small beside its share of the input.
    most_threads = preds.numel() // max(ELEMENTS_PER_THREAD, 16 * cells)
    compiled = kernel.entry_point(0, 0, 0, 0, 0, 0, 0, precision(spec, preds, target))
    return Launch(compiled, record.ctypes.data, target.numel(), spans, cells, most_threads, record)


def plain_copy(tensor: Tensor) -> Tensor:
    if tensor.dtype not in KINDS:
        tensor = tensor.float() if tensor.is_floating_point() else tensor.long()
    return tensor.contiguous()


def count(
    spec: KernelSpec, preds: Tensor, target: Tensor, groups: Tensor | None, out: Tensor, if_known: bool = False
) -> tuple[int, int] | None:
    """Returns the bad and the NaN rows. With `if_known`, a new layout is not counted, and gives None."""
    launch = spec.launches.get(key := layout_key(preds, target, groups))
    if launch is None:
        if if_known:
            return None
        if (launch := remember(spec, key, _plan(spec, preds, target, groups))) is None:
            return count(
                spec, plain_copy(preds), plain_copy(target), None if groups is None else plain_copy(groups), out
            )
    kernel, plan, length, spans, cells, most_threads, _ = launch
    scores, labels = address_of(preds, spans[0]), address_of(target, spans[1])
    members = 0 if groups is None else address_of(groups, spans[2])
    table = table_address(out, cells)
    if most_threads < 2 or (threads := min(most_threads, torch.get_num_threads())) < 2:
        # The last argument is there for its type, the precision to count in, which the compiled kernel has fixed.
        left_out: tuple[int, int] = kernel(plan, scores, labels, members, table, 0, length, 0.0)
        return left_out
    return _count_in_threads(launch, (scores, labels, members), table, threads, owners=(spec, preds, target, groups))


def _count_in_threads(
    launch: Launch, inputs: tuple[int, int, int], table: int, threads: int, owners: object
) -> tuple[int, int]:
    """Each thread counts into a table of its own, so the real one changes in one step, or not at all."""

    def count_share(own: np.ndarray, begin: int, end: int, _owners: object) -> None:
        """A task holds on to all the memory that it touches."""
        launch.kernel(launch.address, *inputs, own.ctypes.data, begin, end, 0.0)

    tables = np.zeros((threads, launch.cells), np.int64)
    ends = [launch.length * part // threads for part in range(threads + 1)]
    side_by_side([functools.partial(count_share, *share, owners) for share in zip(tables, ends, ends[1:])])
    total = tables.sum(0)
    left_out = int(total[BAD]), int(total[NAN])
    out = np.ctypeslib.as_array(ctypes.cast(table, ctypes.POINTER(ctypes.c_int64)), total.shape)
    out += total
    return left_out
