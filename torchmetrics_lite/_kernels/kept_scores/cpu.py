"""Keeps a small batch for an exact curve in one call, as half a dozen tensor operations cost far more."""

import numpy as np
import torch
from torch import Tensor

from ..addresses import LeftToTorchError, address_of, require_plain, table_address
from ..batch import TABLE, Batch, Staged, State
from ..dispatch import AddressLaunch
from ..numba_runtime.launcher import take_back
from ..numba_runtime.library import load
from ..numba_runtime.views import KINDS, label_plan, precision_of, start_of, view_record
from ..spec import KernelSpec
from ..tally import TALLY
from .reference import append

_MOST_SCORES = 1 << 16
_MOST_CLASSES = 1 << 7  # so that a label fits int8


class _Launch(AddressLaunch):
    def __init__(self, spec: KernelSpec, preds: Tensor, target: Tensor) -> None:
        self._record = record = label_plan(spec, None)
        record["target"] = view_record(KINDS[target.dtype], [target.numel()], [1], [0])
        record["rows"], record["classes"] = target.numel(), spec.classes if spec.multiclass else 1
        self._plan, self._keep = start_of(record), load("keep_scores", precision_of(preds))
        self._scores = tuple(preds.shape), np.dtype(precision_of(preds))
        self._label_shape, self._spans = tuple(target.shape), (preds.nbytes, target.nbytes)

    def __call__(self, spec: KernelSpec, batch: Batch, state: State) -> Staged:
        spans, tally = self._spans, state[TABLE]
        addresses = address_of(batch.preds, spans[0]), address_of(batch.target, spans[1]), table_address(tally, TALLY)
        scores, labels = np.empty(*self._scores), np.empty(self._label_shape, np.int8)
        copies = torch.from_numpy(scores), torch.from_numpy(labels)
        arguments = self._plan, *addresses, start_of(scores), start_of(labels)
        if not self._keep(*arguments):
            raise LeftToTorchError
        return 0, 0, (append, state, *copies), (take_back, self._keep, arguments, tally, (batch, copies))


def plan(spec: KernelSpec, batch: Batch, _: State) -> AddressLaunch | None:
    """Only for small and contiguous batches without further axes."""
    preds, target = batch.preds, batch.target
    require_plain(preds, target)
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
    return _Launch(spec, preds, target)
