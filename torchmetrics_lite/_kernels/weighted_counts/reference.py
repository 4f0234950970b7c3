"""Weighted counts in plain torch operations."""

import torch

from ..batch import TABLE, WEIGHTED, Batch, Staged, State, left_out, staged_sums
from ..counts.reference import add_rows, additions
from ..screening import screen
from ..spec import KernelSpec
from ..tally import TALLY


def stage(spec: KernelSpec, batch: Batch, state: State) -> Staged:
    """Floats cannot be taken back, so the batch goes to a table of its own, or to a smaller list of cells."""
    pieces = screen(spec, batch.preds, batch.target, batch.groups, batch.weight)
    tally = torch.zeros(TALLY, dtype=torch.int64, device=batch.preds.device)
    if torch.compiler.is_compiling() or not spec.adds_to_few_cells(batch.preds, batch.target):
        own = torch.zeros_like(state[WEIGHTED])
        for rows in pieces:
            tally += rows.tally
            add_rows(spec, rows, own)
        return staged_sums(state, {TABLE: tally, WEIGHTED: own})
    pairs = []
    for rows in pieces:
        tally += rows.tally
        pairs += additions(spec, rows)

    def commit() -> None:
        state[TABLE][:TALLY].add_(tally)
        for cells, amounts in pairs:
            state[WEIGHTED].index_add_(0, cells, amounts)

    return *left_out(tally), (commit,), None
