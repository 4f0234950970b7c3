"""Tables of weighted batches, by the kernels that count. See `reference.weighted`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..addresses import NotPlainError
from ..reference import weighted as reference
from ..spec import TALLY, KernelSpec
from .planning import Layout, Tiling, choose_weighted_tiling, describe, plan
from .proof import PROBE_PROGRAMS, Probe, as_batch, bins_log_odds, make_probe
from .summing import Plan, SummingKernel


def _probe(spec: KernelSpec, layout: Layout, tiling: Tiling) -> Probe:
    spec, layout = make_probe(spec, layout, tiling)
    operands = as_batch(spec, layout)
    tally = operands[0].new_zeros(TALLY, dtype=torch.int64)
    table = operands[0].new_zeros(spec.size(*operands[:2]), dtype=torch.float64)
    return Probe(spec, operands, (tally, table), plan(spec, layout, tiling, tally, PROBE_PROGRAMS, table))


def _plan(spec: KernelSpec, operands: tuple[Any, ...], outs: tuple[Tensor, ...], programs: int) -> Plan | None:
    tally, table = outs
    expected = [(torch.int64, (TALLY,)), (torch.float64, (spec.size(*operands[:2]),))]
    if [(out.dtype, out.shape) for out in outs] != expected:
        raise NotPlainError
    if (layout := describe(spec, *operands)) is None:
        return None
    tiling = choose_weighted_tiling(spec, layout)
    return Plan(plan(spec, layout, tiling, tally, programs, table), lambda: _probe(spec, layout, tiling))


def _agree_but_for_edges(got: tuple[Tensor, ...], expected: tuple[Tensor, ...]) -> bool:
    """A log-odds may round to either side of an edge. No weight may be lost, and hardly any may change bins."""
    moved, total = (got[1] - expected[1]).cumsum(0), expected[1].sum()
    return torch.equal(got[0], expected[0]) and bool(moved[-1].abs() < 1e-6 and moved.abs().sum() <= 4 + total / 1000)


_EXACT = SummingKernel(_plan, reference.add)
_OF_LOG_ODDS = SummingKernel(_plan, reference.add, _agree_but_for_edges)


def launcher(
    spec: KernelSpec, operands: tuple[Any, ...], outs: tuple[Tensor, ...], if_known: bool
) -> Callable[[bool], bool] | None:
    kernel, tally = _OF_LOG_ODDS if bins_log_odds(spec) else _EXACT, outs[0][:TALLY]
    if len(outs) == 2:
        return kernel.launcher(spec, operands, (tally, outs[1]), if_known)
    # Torch fills lists of cells. The next such batch can go straight to the running table, so its launch is made ready.
    table = torch.empty(spec.size(*operands[:2]), dtype=torch.float64, device="meta")
    kernel.launcher(spec, operands, (tally, table), if_known)
    return None
