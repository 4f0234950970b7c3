"""Copies of scores and labels in plain torch operations."""

from typing import Any

import torch
from torch import Tensor

from ..batch import (
    LABELS,
    PARTS,
    ROWS,
    SCORES,
    TABLE,
    WEIGHTED_PARTS,
    WEIGHTED_STATES,
    Batch,
    Staged,
    State,
    left_out,
    on_host,
)
from ..screening import read_labels, usable
from ..spec import KernelSpec
from ..terms import part_of_each_row, place, rows_by_part, with_bad_labels_unless_usable
from ..weighted_counts import count_apart


def _rows(tensor: Tensor, classes: int | None, dtype: torch.dtype) -> Tensor:
    """A copy with one row per sample and position. `classes` is None for a tensor without a class axis."""
    tensor = tensor.movedim(1, -1) if classes and tensor.ndim > 2 else tensor
    copy = tensor.to(dtype=dtype, copy=True, memory_format=torch.contiguous_format)
    return copy.view(-1, classes) if classes else copy.view(-1)


def label_dtype(spec: KernelSpec) -> torch.dtype:
    limit = spec.limit(None)
    return torch.int8 if limit <= 2**7 else torch.int16 if limit <= 2**15 else torch.int32


def _copied(spec: KernelSpec, batch: Batch) -> dict[str, Any]:
    """A batch's own tally and rows, with the label -1 for a row whose label or weight leaves it out."""
    preds, labels, weight = batch.preds, batch.target, batch.weight
    (tally, _), limit = count_apart(spec, batch), spec.limit(None)
    if spec.ignore_index is not None or not on_host(preds) or left_out(tally)[0]:
        labels, good = read_labels(labels, limit)
        if spec.ignore_index is not None and 0 <= spec.ignore_index < limit:
            good &= labels != spec.ignore_index
        labels = labels.where(good if weight is None else good & usable(weight), -1)
    per_label, small = spec.classes if spec.class_axis else None, label_dtype(spec)
    rows = [_rows(preds, spec.classes if spec.multiclass else per_label, preds.dtype), _rows(labels, per_label, small)]
    if weight is not None:
        rows.append(_rows(weight, per_label, torch.float64))
    names = (SCORES, LABELS) if weight is None else WEIGHTED_STATES
    return {TABLE: tally, **{name: [piece] for name, piece in zip(names, rows)}}


def summarise(spec: KernelSpec, batch: Batch) -> dict[str, Any]:
    if batch.groups is None:
        return _copied(spec, batch)
    placement = place(spec, None, batch.groups)
    assert placement.parts is not None
    own = _copied(spec.variant(groups=0), with_bad_labels_unless_usable(spec, batch, placement))
    scores, parts = (SCORES, PARTS) if batch.weight is None else (WEIGHTED_STATES[0], WEIGHTED_PARTS)
    own[parts] = [part_of_each_row(spec, placement.parts, len(own[scores][0]))]
    return {**own, ROWS: rows_by_part(spec, batch, not any(left_out(own[TABLE])))}


def append(state: State, pieces: dict[str, Tensor]) -> None:
    """Python cannot deliver Ctrl-C within one built-in call, so the lists stay equally long."""
    list(map(list.append, map(state.__getitem__, pieces), pieces.values()))


def stage(spec: KernelSpec, batch: Batch, state: State) -> Staged:
    """For a batch without weights."""
    own = summarise(spec, batch)

    def commit() -> None:
        for name in own.keys() & {TABLE, ROWS}:
            state[name].add_(own[name])
        append(state, {name: added[0] for name, added in own.items() if isinstance(added, list)})

    return *left_out(own[TABLE]), (commit,), None
