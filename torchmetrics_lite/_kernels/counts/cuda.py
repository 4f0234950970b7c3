"""Plans the Triton kernels that count, and the made-up batch that proves a variant."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from ..batch import ALIGNMENT, TABLE, Batch, Staged, State
from ..dispatch import on_copies
from ..spec import KernelSpec
from ..strides import Strides
from ..tally import TALLY
from ..triton_runtime.compiler import programs_to_fill
from ..triton_runtime.launcher import Launcher, Plan
from ..triton_runtime.self_test import (
    PROBE_PROGRAMS,
    Probe,
    bins_log_odds,
    laid_out_like,
    made_up_labels,
    made_up_scores,
    made_up_weights,
    probe_spec,
    sums_agree,
)
from ..triton_runtime.tiling import C, Layout, M, N, Tiling, describe
from . import KERNEL, reference
from .cuda_planning import choose_tiling, launch_of


def _probe_sizes(spec: KernelSpec, layout: Layout, tiling: Tiling) -> Strides:
    outer, across, along = tiling.axes
    rest = ALIGNMENT if tiling.aligned_length else 1
    sizes = {
        outer: 2,
        across: tiling.across * 3 // 2 + 1,
        along: max(tiling.along * tiling.together * 5 // 2, 32) + rest,
    }
    classes = layout.sizes[C]
    if spec.multiclass:
        # More than any variant unrolls or sums locally, and with the alignment that this one was compiled for.
        sizes[C] = max(tiling.across, 512 if tiling.across == 1 else 64) + ALIGNMENT + classes % ALIGNMENT
    elif across == C and tiling.across > 1:
        sizes[C] = ALIGNMENT + (classes % ALIGNMENT or ALIGNMENT)
    return sizes[N], min(sizes[C], classes), sizes[M]


def make_probe(spec: KernelSpec, layout: Layout, tiling: Tiling) -> tuple[KernelSpec, Layout]:
    """A small spec and a batch for it, for which `tiling` gives the same variant as for the user's."""
    sizes = n, classes, m = _probe_sizes(spec, layout, tiling)
    spec = probe_spec(spec, layout, classes)
    random = torch.Generator().manual_seed(0)  # The user's own random numbers stay as they were.
    rows = (n, 1, m) if spec.multiclass else sizes
    limit = spec.limit(classes if layout.scored else None)
    values = {
        "preds": made_up_scores(spec, sizes, random) if layout.scored else made_up_labels(rows, limit, None, random),
        "target": made_up_labels(rows, limit, spec.ignore_index, random),
        "groups": made_up_labels(rows, spec.groups, None, random),
    }
    if "weight" in layout.operands:
        values["weight"] = made_up_weights(rows, layout.operands["weight"].tensor.dtype, random)
    aligned = tiling.aligned or tiling.unit > 0
    operands = {name: laid_out_like(values[name], model, aligned) for name, model in layout.operands.items()}
    return spec, Layout(sizes, operands, layout.scored)


def as_batch(spec: KernelSpec, probe: Layout) -> Batch:
    """In the shapes that the reference takes."""
    tensors = {name: operand.tensor for name, operand in probe.operands.items()}
    preds, target = tensors["preds"], tensors["target"]
    if not spec.class_axis:
        preds, target = preds if spec.multiclass and probe.scored else preds[:, 0], target[:, 0]
    return Batch(preds, target, tensors.get("weight"), tensors.get("groups"))


def _probe(spec: KernelSpec, layout: Layout, tiling: Tiling) -> Probe:
    spec, layout = make_probe(spec, layout, tiling)
    batch = as_batch(spec, layout)
    table = batch.preds.new_zeros(spec.size(batch.preds, batch.target), dtype=torch.int64)
    return Probe(spec, batch, {TABLE: table}, launch_of(spec, layout, tiling, table, PROBE_PROGRAMS))


def _agree_but_for_edges(bins: int, got: State, expected: State) -> bool:
    """A log-odds may round to either side of an edge. Each class must keep its rows, and hardly any may change bins."""
    ours, theirs = got[TABLE], expected[TABLE]
    moved = (ours - theirs)[TALLY:].view(-1, bins).cumsum(1)
    same_totals = torch.equal(ours[:TALLY], theirs[:TALLY]) and not moved[:, -1].any()
    return same_totals and int(moved.abs().sum()) <= 1 + int(theirs[TALLY:].sum()) // 1000


def plan(spec: KernelSpec, batch: Batch, state: State) -> Callable[..., Staged]:
    if (layout := describe(spec, batch)) is None:
        return on_copies(KERNEL, Tensor.contiguous)
    tiling = choose_tiling(spec, layout)
    planned = Plan(
        launch_of(spec, layout, tiling, state[TABLE], programs_to_fill(batch.preds.device)),
        {TABLE: ("out", spec.size(batch.preds, batch.target))},
        functools.partial(_probe, spec, layout, tiling),
        reference.stage,
        functools.partial(_agree_but_for_edges, spec.bins) if bins_log_odds(spec) else sums_agree,
        loose=("LOCAL_BINS",),  # The probe's table is no larger.
    )
    return Launcher(planned, spec, batch)
