"""Plans the Triton kernels of `counts` for a batch with weights."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from ..batch import TABLE, WEIGHTED, Batch, Staged, State
from ..counts.cuda import as_batch, make_probe
from ..counts.cuda_planning import choose_weighted_tiling, launch_of
from ..dispatch import on_copies
from ..spec import KernelSpec
from ..tally import TALLY
from ..triton_runtime.compiler import programs_to_fill
from ..triton_runtime.launcher import Launcher, Plan
from ..triton_runtime.self_test import PROBE_PROGRAMS, Probe, bins_log_odds, sums_agree
from ..triton_runtime.tiling import Layout, Tiling, describe
from . import KERNEL, reference


def _probe(spec: KernelSpec, layout: Layout, tiling: Tiling) -> Probe:
    spec, layout = make_probe(spec, layout, tiling)
    batch = as_batch(spec, layout)
    tally = batch.preds.new_zeros(TALLY, dtype=torch.int64)
    table = batch.preds.new_zeros(spec.size(batch.preds, batch.target), dtype=torch.float64)
    launch = launch_of(spec, layout, tiling, tally, PROBE_PROGRAMS, table)
    return Probe(spec, batch, {TABLE: tally, WEIGHTED: table}, launch)


def _agree_but_for_edges(got: State, expected: State) -> bool:
    """A log-odds may round to either side of an edge. No weight may be lost, and hardly any may change bins."""
    moved, total = (got[WEIGHTED] - expected[WEIGHTED]).cumsum(0), expected[WEIGHTED].sum()
    keeps_weights = bool(moved[-1].abs() < 1e-6 and moved.abs().sum() <= 4 + total / 1000)
    return keeps_weights and torch.equal(got[TABLE], expected[TABLE])


def plan(spec: KernelSpec, batch: Batch, state: State) -> Callable[..., Staged]:
    if (layout := describe(spec, batch)) is None:
        return on_copies(KERNEL, Tensor.contiguous)
    tiling = choose_weighted_tiling(spec, layout)
    planned = Plan(
        launch_of(spec, layout, tiling, state[TABLE], programs_to_fill(batch.preds.device), state[WEIGHTED]),
        {TABLE: ("out", TALLY), WEIGHTED: ("sums", spec.size(batch.preds, batch.target))},
        functools.partial(_probe, spec, layout, tiling),
        reference.stage,
        _agree_but_for_edges if bins_log_odds(spec) else sums_agree,
    )
    return Launcher(planned, spec, batch)
