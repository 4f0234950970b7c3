"""Checks and copies a batch for an exact curve, in NumPy."""

import functools
from collections.abc import Iterator

import numpy as np
import torch

from ..batch import Batch, Staged, State, commit_now
from ..numpy_runtime.arrays import DTYPES
from ..numpy_runtime.launcher import Launcher, launch_of, staged
from ..numpy_runtime.rows import Rows
from ..spec import TALLY, KernelSpec
from .reference import append, label_dtype

Form = tuple[tuple[int, ...], np.dtype]  # of a copy


def _stage(forms: tuple[Form, Form], dtype: torch.dtype, _: KernelSpec, pieces: Iterator[Rows], state: State) -> Staged:
    scores, labels, tally, start = np.empty(*forms[0]), np.empty(*forms[1]), np.zeros(TALLY, np.int64), 0
    for rows in pieces:
        end = start + len(rows.labels)
        scores[start:end] = rows.given
        labels[start:end] = rows.labels if rows.labelled is None else np.where(rows.labelled, rows.labels, -1)
        tally += rows.tally
        start = end
    of_tally, kept = staged(state, tally, []), torch.from_numpy(scores)
    copies = kept.view(dtype) if dtype is torch.bfloat16 else kept, torch.from_numpy(labels)

    def commit() -> None:
        commit_now(of_tally)
        append(state, *copies)

    return of_tally[0], of_tally[1], (commit,), None


def plan(spec: KernelSpec, batch: Batch, _: State) -> Launcher | None:
    samples, classes, positions = spec.extent(batch.preds, batch.target)
    rows, with_classes = (samples * positions,), (samples * positions, classes)
    scores = with_classes if spec.multiclass or spec.class_axis else rows, DTYPES[batch.preds.dtype]
    labels = with_classes if spec.class_axis else rows, DTYPES[label_dtype(spec)]
    return launch_of(functools.partial(_stage, (scores, labels), batch.preds.dtype), spec, batch)
