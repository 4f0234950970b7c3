"""A spec's table for a batch with weights, in any mode.

The operands are preds, target, the groups or None, and the weights, which have the target's shape. The first of the
outs starts with the tally. Then comes either the float64 table, after as many cells that stay zero, or two lists of
`spec.additions` zeros, which are filled with cells of that table and with what to add to them.
"""

import torch
from torch import Tensor

from ..spec import KernelSpec
from . import add_rows, cells_of, screen


def add(spec: KernelSpec, operands: tuple[Tensor, ...], outs: tuple[Tensor, ...]) -> None:
    tally, *sums = outs
    cells, amounts = [], []
    for rows in screen(spec, *operands):
        tally[: len(rows.tally)] += rows.tally
        if len(sums) == 1:
            add_rows(spec, rows, sums[0])
            continue
        for where, weights in cells_of(spec, rows):
            cells.append(where.flatten())
            amounts.append(weights.expand_as(where).flatten())
    if cells:
        torch.cat(cells, out=sums[0])
        torch.cat(amounts, out=sums[1])
