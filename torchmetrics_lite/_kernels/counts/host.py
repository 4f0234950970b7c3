"""Counts in NumPy."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ..batch import TABLE, WEIGHTED, Batch, Staged, State
from ..bins import INNER_BASE, OUTER_BASE, Cuts
from ..numpy_runtime.arrays import cells_of
from ..numpy_runtime.launcher import Addition, Launcher, add_all, launch_of, staged
from ..numpy_runtime.rows import Mask, Rows, at_class
from ..screening import log_odds
from ..spec import COUNTS, HIGH, HISTOGRAM, LOW, MATRIX, OUTSIDE, TALLY, THRESHOLD, KernelSpec

_FEW_SCORES = 512  # for which a plain binary search is quicker than the guide's several passes


def _cuts_for(spec: KernelSpec, scores: np.ndarray) -> Cuts:
    return spec.cuts(torch.float64 if scores.itemsize == 8 else torch.float32)


def above_cuts(spec: KernelSpec, preds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which entries are called positive as probabilities, and which as logits."""
    if preds.dtype.kind != "f":
        return preds == 1, preds == 1
    cuts = _cuts_for(spec, preds).arrays[0].reshape(2, -1)
    return preds > cuts[0], preds > cuts[1]


def _guided_bins(spec: KernelSpec, scores: np.ndarray) -> np.ndarray:
    cuts = _cuts_for(spec, scores)
    values, guide = cuts.arrays
    if scores.size <= _FEW_SCORES:
        return values[: spec.bins - 1].searchsorted(scores, "right")
    place = (scores - cuts.origin) * cuts.scale
    bins: np.ndarray = guide.take(place.clip(0, len(guide) - 1, out=place).astype(np.intp)).astype(np.intp)
    for power in reversed(range(cuts.steps)):
        is_beyond = values[(1 << power) - 1 :].take(bins) <= scores
        bins += is_beyond * (1 << power) if power else is_beyond
    return bins


def _octave_bins(spec: KernelSpec, scores: np.ndarray) -> np.ndarray:
    quarter = spec.bins // 4
    part = (scores >= 0).astype(np.int64) + (scores >= 0.5) + (scores >= 1)
    falling = 1 - (part & 1)
    distance = np.abs(scores.astype(np.float64) - (part >> 1)).view(np.int64)
    base = np.array([OUTER_BASE, INNER_BASE, INNER_BASE, OUTER_BASE]).take(part)
    step = np.minimum(np.maximum(distance - falling - base, 0) >> spec.shift, quarter - 1)
    bins: np.ndarray = part * quarter + step + falling * (quarter - 1 - 2 * step)
    return bins


def _bins(spec: KernelSpec, preds: np.ndarray) -> np.ndarray:
    if spec.mode != THRESHOLD:
        return _guided_bins(spec, preds) if spec.mode == HISTOGRAM else _octave_bins(spec, preds)
    as_probability, as_logit = (mask.view(np.uint8) for mask in above_cuts(spec, preds))
    bins: np.ndarray = as_probability + as_logit + as_logit
    return bins


def predict(spec: KernelSpec, rows: Rows) -> Any:
    """The class that each multiclass row predicts: its target if that is in the top k, else its argmax."""
    if spec.top_k == 1 or rows.preds.ndim == 1:
        return rows.best
    own = at_class(rows.preds, rows.labels)[:, None]
    is_earlier = np.arange(rows.preds.shape[1]) < rows.labels[:, None]
    ahead = (rows.preds > own) | ((rows.preds == own) & is_earlier)
    return np.where(ahead.sum(1) < spec.top_k, rows.labels, rows.best)


def _cells_of_histograms(spec: KernelSpec, rows: Rows, first: Any) -> Iterator[tuple[np.ndarray, Mask]]:
    """For multiclass rows."""
    scores, classes = rows.preds, np.arange(rows.preds.shape[1])
    first = np.reshape(first, (-1, 1)) + classes * spec.class_step + spec.bins * (rows.labels[:, None] == classes)
    if spec.from_logits is False or (spec.two_tables and not rows.tally[OUTSIDE]):
        yield first + _bins(spec, scores), None
    elif spec.two_tables:
        # A row that proves the stream to be logits is of no use to the probability table.
        plausible: Any = ((scores >= LOW) & (scores <= HIGH)).all(1)
        if plausible.any():
            yield first + _bins(spec, scores), plausible
    if spec.from_logits is not False:
        odds = log_odds(torch.from_numpy(np.ascontiguousarray(scores))).numpy()
        yield first + (spec.two_tables * spec.table_size) + _bins(spec, odds), None


def _cells(spec: KernelSpec, rows: Rows) -> Iterator[tuple[np.ndarray, Mask]]:
    """A cell for each row or score, and which of the valid rows add to theirs."""
    first = TALLY if rows.table_index is None else TALLY + rows.table_index * spec.group_step
    if spec.mode == MATRIX:
        yield rows.labels * spec.classes + predict(spec, rows) + first, None
    elif spec.mode == COUNTS:
        predicted = predict(spec, rows)
        miss = predicted != rows.labels
        yield rows.labels * spec.class_step + 2 * miss + first, None
        yield predicted * spec.class_step + (first + 1), miss
    elif spec.multiclass:
        yield from _cells_of_histograms(spec, rows, first)
    else:
        if spec.class_axis:
            first = first + np.arange(rows.labels.shape[1]) * spec.class_step
        yield spec.bins * rows.labels + _bins(spec, rows.preds) + first, None


def additions(spec: KernelSpec, rows: Rows, table: np.ndarray) -> Iterator[Addition]:
    """What the rows add to a table, without their tally."""
    for cells, chosen in _cells(spec, rows):
        amounts: Any = rows.valid if rows.weights is None else rows.weights
        if chosen is not None:
            amounts = chosen if amounts is None else amounts * chosen
        if amounts is not None and amounts.ndim < cells.ndim:
            amounts = amounts.repeat(cells.shape[1])
        yield table, cells.ravel(), 1 if amounts is None else amounts.astype(table.dtype, copy=False).ravel()


def _stage(
    size: int, is_weighted: bool, keeps_cells: bool, spec: KernelSpec, pieces: Iterator[Rows], state: State
) -> Staged:
    """The batch waits for its commit as a list of cells, or as a table of its own."""
    table = cells_of(state[WEIGHTED], size, torch.float64) if is_weighted else cells_of(state[TABLE], size, torch.int64)
    own, tally = table if keeps_cells else np.zeros_like(table), None
    waiting: list[Addition] = [] if keeps_cells else [(table, None, own)]
    for rows in pieces:
        tally = rows.tally if tally is None else tally + rows.tally
        (waiting.extend if keeps_cells else add_all)(list(additions(spec, rows, own)))
    assert tally is not None
    return staged(state, tally, waiting)


def plan(spec: KernelSpec, batch: Batch, _: State) -> Launcher | None:
    preds, target = batch.preds, batch.target
    size = spec.size(preds, target)
    keeps_cells = spec.additions(preds, target) <= max(size, 1 << 16)
    return launch_of(
        functools.partial(_stage, size, batch.weight is not None, keeps_cells), spec, batch, spec.per_sample
    )
