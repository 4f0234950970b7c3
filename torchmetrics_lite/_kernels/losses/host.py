"""The losses in NumPy, in float64."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ..addresses import LeftToTorchError
from ..batch import SUMS, Batch, Staged, State
from ..numpy_runtime.arrays import cells_of
from ..numpy_runtime.launcher import Launcher, launch_of, staged
from ..numpy_runtime.rows import Rows, at_class
from ..spec import DOUBLE, HIGH, LOW, OUTSIDE, SUM_TOLERANCE, TALLY, UNNORMALISED
from .options import BRIER, CALIBRATION, HINGE, LOG, UNCLIPPED_LOG, LossSpec, readings, wants_distributions, width


def _row_sums(values: np.ndarray) -> Any:
    """`sum(1)` is slow on short rows."""
    return np.einsum("ij->i", values)


def _gaps(rows: Rows) -> Any:
    """Each logit less the highest of its row."""
    top = at_class(rows.preds, rows.best).astype(np.float64)
    if np.count_nonzero(top == np.inf):
        raise LeftToTorchError
    return rows.preds - top[:, None]


def _probabilities(spec: LossSpec, rows: Rows, logits: bool) -> Any:
    if not logits:
        return np.minimum(np.maximum(rows.preds, 0), 1).astype(np.float64)
    if not spec.multiclass:
        return 1 / (1 + np.exp(-rows.preds.astype(np.float64)))
    shares = np.exp(_gaps(rows))
    return shares / _row_sums(shares)[:, None]


def _log_losses(spec: LossSpec, rows: Rows, logits: bool) -> Any:
    if logits and spec.multiclass:
        gaps = _gaps(rows)
        return np.log(_row_sums(np.exp(gaps))) - at_class(gaps, rows.labels)
    if logits:
        against = rows.preds * (1.0 - 2 * rows.labels)
        return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))
    if spec.multiclass:
        own = at_class(rows.preds, rows.labels).astype(np.float64)
    else:
        own = (1 - rows.labels) + rows.preds * (2.0 * rows.labels - 1)
    least = 0.0 if spec.options.measure == UNCLIPPED_LOG else float(np.finfo(rows.preds.dtype).eps)
    return -np.log(np.minimum(np.maximum(own, least), 1 - least))


def _brier_losses(spec: LossSpec, rows: Rows, logits: bool) -> Any:
    errors = _probabilities(spec, rows, logits)
    if not spec.multiclass:
        return (errors - rows.labels) ** 2
    errors[np.arange(len(errors)), rows.labels] -= 1
    return _row_sums(errors**2) / (2 if spec.classes == 2 else 1)


def _hinge_losses(spec: LossSpec, rows: Rows, logits: bool) -> Any:
    scores = _probabilities(spec, rows, logits)
    if not spec.multiclass:
        margins = scores * (2 * rows.labels - 1)
    elif spec.options.one_vs_all:
        margins = np.where(rows.labels[:, None] == np.arange(scores.shape[1]), scores, -scores)
    else:
        own = at_class(scores, rows.labels)
        scores[np.arange(len(scores)), rows.labels] = -1
        margins = own - at_class(scores, scores.argmax(1))
    return (1 - margins) ** 2 if spec.options.squared else 1 - margins


_LOSSES = {LOG: _log_losses, UNCLIPPED_LOG: _log_losses, BRIER: _brier_losses, HINGE: _hinge_losses}


def _add_calibration(spec: LossSpec, rows: Rows, logits: bool, sums: np.ndarray) -> None:
    bins, hits = spec.options.bins, rows.best == rows.labels if spec.multiclass else rows.labels
    if not spec.multiclass:
        confidence = _probabilities(spec, rows, logits)
    elif logits:
        confidence = 1 / _row_sums(np.exp(_gaps(rows)))
    else:
        confidence = np.minimum(np.maximum(at_class(rows.preds, rows.best), 0), 1)
    if rows.valid is not None:
        confidence, hits = confidence[rows.valid], hits[rows.valid]
    # Edges are rounded like thresholds. Rounding moves a confidence by less than half a bin, so one edge decides.
    edges, rounded = (np.arange(bins + 1) / bins).astype(rows.preds.dtype), confidence.astype(rows.preds.dtype)
    nearest = (confidence * np.float64(bins) + 0.5).astype(np.intp)
    index = np.minimum(nearest - (rounded < edges.take(nearest)), bins - 1)
    sums += np.concatenate([np.bincount(index, column, bins) for column in (None, hits, confidence)])


def _add_losses(spec: LossSpec, rows: Rows, logits: bool, sums: np.ndarray) -> None:
    losses, weights = _LOSSES[spec.options.measure](spec, rows, logits), rows.weights
    if weights is not None:
        # A row of weight 0 adds nothing, even if its loss is infinite.
        losses = (losses.T * weights).T[weights > 0]
    elif rows.valid is not None:
        losses = losses[rows.valid]
    sums[0] += len(losses) if weights is None else weights.sum()
    sums[1:] += losses.sum(0)


def _unnormalised(rows: Rows) -> int:
    off = np.abs(_row_sums(rows.preds.astype(np.float64)) - 1) > SUM_TOLERANCE
    if rows.tally[OUTSIDE]:
        off &= ((rows.preds >= LOW) & (rows.preds <= HIGH)).all(1)
    return int(np.count_nonzero(off if rows.valid is None else off & rows.valid))


def _stage(spec: LossSpec, pieces: Iterator[Rows], state: State) -> Staged:
    tally, sums = np.zeros(TALLY, np.int64), np.zeros((len(readings(spec)), width(spec.options, spec.classes)))
    add = _add_calibration if spec.options.measure == CALIBRATION else _add_losses
    for rows in pieces:
        tally += rows.tally
        tally[DOUBLE] = rows.preds.itemsize == 8
        if wants_distributions(spec):
            tally[UNNORMALISED] += _unnormalised(rows)
        for logits, own in zip(readings(spec), sums):
            if logits or not tally[OUTSIDE]:
                add(spec, rows, logits, own)
    return staged(state, tally, [(cells_of(state[SUMS], sums.size, torch.float64), None, sums.ravel())])


def plan(spec: LossSpec, batch: Batch, _: State) -> Launcher | None:
    return launch_of(_stage, spec, batch)
