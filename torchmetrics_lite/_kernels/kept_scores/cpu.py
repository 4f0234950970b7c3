"""Keeps a small batch for an exact curve in one call, as half a dozen tensor operations cost far more."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..addresses import LeftToTorchError, address_of, require_plain, span, table_address
from ..batch import LABELS, PARTS, ROWS, SCORES, TABLE, Batch, Staged, State
from ..dispatch import AddressLaunch
from ..numba_runtime.library import load
from ..numba_runtime.records import SUM
from ..numba_runtime.views import KINDS, label_plan, precision_of, start_of, view_record
from ..spec import KernelSpec
from ..tally import TALLY
from ..terms import part_dtype
from .reference import append

_MOST_SCORES = 1 << 16
_MOST_CLASSES = 1 << 7  # so that a label fits int8


def _commit(add: Callable[..., int], scratch: Any, arguments: tuple[int, ...], state: State, copies: Any) -> None:
    add(ctypes.addressof(scratch), *arguments)
    append(state, copies)


class _Launch(AddressLaunch):
    def __init__(self, spec: KernelSpec, batch: Batch) -> None:
        preds, target, groups = batch.preds, batch.target, batch.groups
        self._record = record = label_plan(spec, None)
        record["target"] = view_record(KINDS[target.dtype], [target.numel()], [1], [0])
        record["rows"], record["classes"] = target.numel(), spec.classes if spec.multiclass else 1
        if groups is not None:
            record["group"] = view_record(KINDS[groups.dtype], [len(groups)], [groups.stride(0)], [0])
            record["run"] = record["group_repeat"] = target.numel() // len(target)
            record["groups"], record["part_bytes"] = spec.groups, part_dtype(spec).itemsize
        self._plan, self._keep, self._add = (
            start_of(record),
            load("keep_scores", precision_of(preds)),
            load("add_scratch"),
        )
        self._scores, self._label_shape = (tuple(preds.shape), np.dtype(precision_of(preds))), tuple(target.shape)
        self._parts = len(target), np.dtype(np.uint8 if part_dtype(spec) == torch.uint8 else np.int32)
        self._spans = preds.nbytes, target.nbytes, 0 if groups is None else span(groups)
        self._zeros = ctypes.c_int64 * (TALLY + spec.groups)
        self._sizes = 1, 0, TALLY, 0, 0, 0, spec.groups, 0, SUM  # as `add_scratch` takes them

    def __call__(self, spec: KernelSpec, batch: Batch, state: State) -> Staged:
        spans, scratch = self._spans, self._zeros()
        inputs = address_of(batch.preds, spans[0]), address_of(batch.target, spans[1])
        scores, labels = np.empty(*self._scores), np.empty(self._label_shape, np.int8)
        copies = {SCORES: torch.from_numpy(scores), LABELS: torch.from_numpy(labels)}
        groups = parts_at = rows = 0
        if batch.groups is not None:
            copies[PARTS] = torch.from_numpy(parts := np.empty(*self._parts))
            groups, parts_at = address_of(batch.groups, spans[2]), start_of(parts)
            rows = table_address(state[ROWS], spec.groups)
        arguments = *self._sizes, table_address(state[TABLE], TALLY), 0, 0, rows
        outs = ctypes.addressof(scratch), start_of(scores), start_of(labels), parts_at
        if not self._keep(self._plan, *inputs, groups, *outs):
            raise LeftToTorchError
        return 0, 0, (_commit, self._add, scratch, arguments, state, copies), None


def plan(spec: KernelSpec, batch: Batch, _: State) -> AddressLaunch | None:
    """Only for small and contiguous batches without further axes."""
    preds, target = batch.preds, batch.target
    require_plain(*batch)
    rows = tuple(target.shape[:1])
    wanted = rows if spec.classes == 1 and not spec.class_axis else (*rows, spec.classes)
    if preds.shape != wanted or target.shape != (rows if spec.multiclass else wanted):
        return None
    if preds.numel() > _MOST_SCORES or not (preds.is_contiguous() and target.is_contiguous()):
        return None
    if (
        preds.dtype not in (torch.float32, torch.float64)
        or target.dtype not in KINDS
        or spec.limit(None) > _MOST_CLASSES
    ):
        return None
    return _Launch(spec, batch) if batch.groups is None or batch.groups.dtype in KINDS else None
