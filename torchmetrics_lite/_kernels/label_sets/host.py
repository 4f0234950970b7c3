"""Sums over whole examples in NumPy."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ..batch import SUMS, TABLE, WEIGHTED, Batch, Staged, State
from ..counts.host import above_cuts, additions, predict
from ..numpy_runtime.arrays import cells_of
from ..numpy_runtime.launcher import Addition, Launcher, add_all, launch_of, staged
from ..numpy_runtime.rows import Rows
from ..spec import TALLY
from .options import EXACT, EXAMPLES, FIRST_DEFINED, FIRST_RATIO, LABELS, ROWS, WEIGHTED as WEIGHTED_ROWS, LabelSetSpec


def _per_example(mask: np.ndarray) -> Any:
    """How many labels it holds for. `sum(-1)` is slow on short rows."""
    return np.einsum("...j->...", mask.astype(np.int32))


def _refused(rows: Rows) -> Any:
    assert rows.valid is not None
    return ~rows.valid if rows.live is None else rows.live & ~rows.valid


def _match_columns(spec: LabelSetSpec, wrong: np.ndarray, is_weighted: bool) -> np.ndarray:
    """(reading, name, example), from each example's wrong rows in one reading or in both."""
    columns = np.ones((2, len(spec.options.names), wrong.shape[-1]))
    columns[:, EXACT], columns[:, WEIGHTED_ROWS] = wrong == 0, is_weighted
    return columns


def _label_set_columns(spec: LabelSetSpec, rows: Rows) -> np.ndarray:
    guess, truth = np.array(above_cuts(spec, rows.preds)), rows.labels == 1
    if rows.valid is not None:
        guess &= rows.valid
    wrong = _per_example(guess != truth)
    columns = _match_columns(spec, wrong, rows.weights is not None)
    if spec.options.beta is not None:
        tp, positives = _per_example(guess & truth), _per_example(truth)
        fn = positives - tp
        columns[:, EXAMPLES], columns[:, LABELS] = columns[:, ROWS], positives
        for index, (a, b) in enumerate(spec.options.factors):
            whole = tp + a * fn + b * (wrong - fn)
            columns[:, FIRST_RATIO + index], columns[:, FIRST_DEFINED + index] = tp / np.where(tp, whole, 1), whole > 0
    if rows.valid is not None:
        columns *= (_per_example(rows.valid) > 0) & (_per_example(_refused(rows)) == 0)
    return columns if rows.weights is None else columns * rows.weights.max(1)


def _stage_label_sets(samples: int, spec: LabelSetSpec, pieces: Iterator[Rows], state: State) -> Staged:
    options, tally, table, own = spec.options, np.zeros(TALLY, np.int64), None, None
    sums = np.zeros((samples if options.samplewise else 1, 2, len(options.names)))
    for rows in pieces:
        tally += rows.tally
        columns = _label_set_columns(spec, rows)
        if rows.table_index is None:
            sums += columns.sum(-1)
        else:
            np.add.at(sums, rows.table_index[:, 0], columns.transpose(2, 0, 1))
        if options.by_label:
            if own is None:
                name, dtype = (TABLE, torch.int64) if rows.weights is None else (WEIGHTED, torch.float64)
                own = np.zeros_like(table := cells_of(state[name], TALLY + spec.table_size, dtype))
            add_all(list(additions(spec, rows._replace(table_index=None), own)))
    by_label: list[Addition] = [] if table is None else [(table, None, own)]
    return staged(state, tally, [*by_label, _addition_of(sums, state)])


def _stage_matches(samples: int, spec: LabelSetSpec, pieces: Iterator[Rows], state: State) -> Staged:
    """A multiclass sample may lie in several pieces."""
    tally, weights = np.zeros(TALLY, np.int64), None
    counted, wrong, refused = np.zeros((3, samples), bool)
    for rows in pieces:
        tally += rows.tally
        sample: Any = rows.table_index
        misses = predict(spec, rows) != rows.labels
        counted[sample if rows.valid is None else sample[rows.valid]] = True
        wrong[sample[misses if rows.valid is None else misses & rows.valid]] = True
        if rows.valid is not None:
            refused[sample[_refused(rows)]] = True
        if rows.weights is not None:
            weights = np.zeros(samples) if weights is None else weights
            np.maximum.at(weights, sample, rows.weights)
    shares = counted & ~refused
    columns = _match_columns(spec, wrong, weights is not None) * (shares if weights is None else shares * weights)
    sums = columns.transpose(2, 0, 1) if spec.options.samplewise else columns.sum(-1)
    return staged(state, tally, [_addition_of(sums, state)])


def _addition_of(sums: np.ndarray, state: State) -> Addition:
    return cells_of(state[SUMS], sums.size, torch.float64), None, sums.ravel()


def plan(spec: LabelSetSpec, batch: Batch, _: State) -> Launcher | None:
    stage = functools.partial(_stage_matches if spec.multiclass else _stage_label_sets, len(batch.target))
    return launch_of(stage, spec, batch, by_sample=spec.multiclass or spec.options.samplewise)
