"""Counts in plain torch operations."""

import functools
import itertools
from collections.abc import Iterator

import torch
from torch import Tensor

from ..addresses import was_freed
from ..batch import TABLE, Batch, Staged, State, left_out, staged_sums
from ..modes import COUNTS, HISTOGRAM, MATRIX, THRESHOLD
from ..screening import Rows, class_indices, is_outside, log_odds, piece_size, predict, screen
from ..spec import KernelSpec
from ..tally import TALLY


def bin_of(spec: KernelSpec, scores: Tensor) -> Tensor:
    if spec.mode == THRESHOLD:
        if not scores.is_floating_point():
            return 3 * scores
        probability, logit = spec.cuts(scores.dtype).values.to(scores.device).view(2, 1, -1, 1)
        return torch.add((scores > probability).long(), scores > logit, alpha=2)
    edges = spec.cuts(scores.dtype).values[: spec.bins - 1].to(scores.device)
    scores = scores if spec.mode == HISTOGRAM else scores.to(edges.dtype)
    return torch.bucketize(scores.contiguous(), edges, right=True)


def cells_of(spec: KernelSpec, rows: Rows) -> Iterator[tuple[Tensor, Tensor]]:
    """Pairs of cells and what to add to them."""
    first = TALLY + rows.table_index * spec.group_step
    if spec.mode == MATRIX:
        yield first + rows.labels * spec.classes + predict(spec, rows), rows.weights
    elif spec.mode == COUNTS:
        predicted = predict(spec, rows)
        miss = predicted != rows.labels
        yield first + rows.labels * spec.class_step + 2 * miss, rows.weights
        yield first + predicted * spec.class_step + 1, rows.weights * miss
    elif not spec.multiclass:
        cells = spec.bins * rows.labels + bin_of(spec, rows.preds)
        yield first + class_indices(rows) * spec.class_step + cells, rows.weights
    else:
        classes = class_indices(rows)
        first = first + classes * spec.class_step + spec.bins * (rows.labels == classes)
        if spec.from_logits is False:
            yield first + bin_of(spec, rows.preds), rows.weights
            return
        if spec.two_tables:
            # A row that proves the stream to be logits is of no use to the probability table.
            plausible = ~is_outside(rows.preds).any(1, keepdim=True)
            yield first + bin_of(spec, rows.preds), rows.weights * plausible
        yield first + spec.two_tables * spec.table_size + bin_of(spec, log_odds(rows.preds)), rows.weights


def add_rows(spec: KernelSpec, rows: Rows, out: Tensor) -> None:
    """Adds the rows' weights to the table in `out`, but not their tally."""
    for cells, amounts in additions(spec, rows):
        out.index_add_(0, cells, amounts)


def additions(spec: KernelSpec, rows: Rows) -> list[tuple[Tensor, Tensor]]:
    """Flat pairs of the table's cells and what the rows add to them."""
    return [(cells.flatten(), weights.expand_as(cells).flatten()) for cells, weights in cells_of(spec, rows)]


def _require_table(table: Tensor, cells: int) -> None:
    if table.dtype != torch.int64 or table.shape != (cells,):
        found = f"has dtype {table.dtype} and shape {tuple(table.shape)}"
        raise RuntimeError(f"The metric's table of counts must be {cells} int64 numbers, but {found}.")
    if type(table) is Tensor and was_freed(table):
        raise RuntimeError("The memory of the metric's table of counts was freed.")


def _add_piece_by_piece(spec: KernelSpec, batch: Batch, out: Tensor) -> None:
    for rows in screen(spec, batch.preds, batch.target, batch.groups):
        out[: len(rows.tally)] += rows.tally
        add_rows(spec, rows, out)


def stage(spec: KernelSpec, batch: Batch, state: State) -> Staged:
    """The table changes in one write."""
    table = state[TABLE]
    if torch.compiler.is_compiling():
        return 0, 0, (_add_piece_by_piece, spec, batch, table), None
    _require_table(table, spec.size(batch.preds, batch.target))
    # A confusion matrix can be far larger than the list of cells that a batch adds to.
    few_cells = spec.mode == MATRIX and batch.target.numel() < len(table)
    if batch.preds.numel() > piece_size(batch.preds) and not few_cells:
        _add_piece_by_piece(spec, batch, own := torch.zeros_like(table))
        return staged_sums(state, {TABLE: own})
    pieces = [(rows.tally, additions(spec, rows)) for rows in screen(spec, batch.preds, batch.target, batch.groups)]
    tally = functools.reduce(torch.add, [tally for tally, _ in pieces])
    pairs = [(torch.arange(len(tally), device=tally.device), tally), *itertools.chain(*[own for _, own in pieces])]
    cells, amounts = (torch.cat(column) for column in zip(*pairs))
    return *left_out(tally), (Tensor.index_add_, table, 0, cells, amounts), None
