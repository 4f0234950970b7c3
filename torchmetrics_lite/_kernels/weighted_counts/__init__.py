"""The tables of `counts` for a batch with weights. It adds to the tally in TABLE, and to WEIGHTED."""

import torch
from torch import Tensor

from .. import counts
from ..batch import TABLE, WEIGHTED, Batch, Staged, commit_now, layout_of
from ..dispatch import Family
from ..spec import KernelSpec
from ..tally import TALLY
from . import reference

KERNEL: Family[KernelSpec, Staged] = Family(__name__, reference.stage, layout_of)


def count_apart(spec: KernelSpec, batch: Batch) -> tuple[Tensor, Tensor]:
    """A batch's own tally and table: int64, or float64 if it has weights."""
    device, size = batch.preds.device, spec.size(batch.preds, batch.target)
    if batch.weight is None:
        table = torch.zeros(size, dtype=torch.int64, device=device)
        commit_now(counts.KERNEL.run(spec, batch, {TABLE: table}))
        return table[:TALLY], table[TALLY:]
    tally, table = (
        torch.zeros(TALLY, dtype=torch.int64, device=device),
        torch.zeros(size, dtype=torch.float64, device=device),
    )
    commit_now(KERNEL.run(spec, batch, {TABLE: tally, WEIGHTED: table}))
    return tally, table[TALLY:]
