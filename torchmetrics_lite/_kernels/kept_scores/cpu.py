"""Checks and copies a small batch for an exact curve in one call, as half a dozen tensor operations cost far more."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..addresses import LeftToTorchError, address_of, require_plain, table_address
from ..batch import TABLE, Batch, Staged, State
from ..dispatch import AddressLaunch
from ..numba_runtime.cache import Kernel
from ..numba_runtime.launcher import take_back
from ..numba_runtime.memory import convert, pointer
from ..spec import ABOVE, COUNTED, FAR, HIGH, LOW, NEAR_HIGH, NEAR_LOW, OUTSIDE, TALLY, KernelSpec
from .reference import append

_MOST_SCORES = 1 << 16
_MOST_CLASSES = 1 << 7  # so that a label fits int8
_SCORE_TYPES = {torch.float32: np.float32, torch.float64: np.float64}
_LABEL_TYPES = {torch.int64: np.int64, torch.float32: np.float32, torch.uint8: np.uint8, torch.bool: np.uint8}


@Kernel
def _keep(
    addresses: tuple[int, int, int],
    sizes: tuple[int, int, int, int],
    scores: np.ndarray,
    labels: np.ndarray,
    label_like: Any,
) -> bool:
    """Fills `scores` and `labels`, and adds to the tally. It gives up, with the tally as it was, at any unusual row."""
    preds, target = pointer(addresses[0], 0, scores[0]), pointer(addresses[1], 0, label_like)
    kept_scores, kept_labels = pointer(scores.ctypes.data, 0, preds), pointer(labels.ctypes.data, 0, np.int8)
    width, limit, ignore_index, strict = sizes
    unusual = outside = far = above = 0
    for i in range(labels.size):
        label = target[i]
        unusual += (label < 0) | (label >= limit) | (label != np.int64(label)) | (label == ignore_index)
        kept_labels[i] = label
    low, high = convert(LOW, preds), convert(HIGH, preds)
    for i in range(labels.size * width):
        kept_scores[i] = score = preds[i]
        unusual += not abs(score) < np.inf
        outside += (score < low) | (score > high)
        far += (score < NEAR_LOW) | (score > NEAR_HIGH)
    for i in range(labels.size if outside else 0):
        is_above = False
        for score_index in range(i * width, (i + 1) * width):
            is_above |= preds[score_index] > high
        above += is_above
    if unusual or (strict and outside):
        return False
    tally = pointer(addresses[2], 0, np.int64)
    tally[COUNTED] += labels.size
    tally[OUTSIDE] += outside
    tally[FAR] += far
    tally[ABOVE] += above
    return True


class _Launch(AddressLaunch):
    def __init__(self, spec: KernelSpec, preds: Tensor, target: Tensor) -> None:
        limit = min(spec.limit(None), 2) if target.dtype == torch.bool else spec.limit(None)
        ignore_index = -1 if spec.ignore_index is None else spec.ignore_index
        self._sizes = spec.classes if spec.multiclass else 1, limit, ignore_index, int(spec.from_logits is False)
        self._scores = tuple(preds.shape), _SCORE_TYPES[preds.dtype]
        self._label_shape, self._spans = tuple(target.shape), (preds.nbytes, target.nbytes)
        examples = np.empty(1, self._scores[1]), np.empty(1, np.int8), _LABEL_TYPES[target.dtype](0)
        self._keep = _keep.entry_point((0, 0, 0), self._sizes, *examples)

    def __call__(self, spec: KernelSpec, batch: Batch, state: State) -> Staged:
        spans, tally = self._spans, state[TABLE]
        addresses = address_of(batch.preds, spans[0]), address_of(batch.target, spans[1]), table_address(tally, TALLY)
        scores, labels = np.empty(*self._scores), np.empty(self._label_shape, np.int8)
        commit = append, state, torch.from_numpy(scores), torch.from_numpy(labels)
        arguments = addresses, self._sizes, scores.ravel(), labels.ravel(), 0
        if not self._keep(*arguments):
            raise LeftToTorchError
        return 0, 0, commit, (take_back, self._keep, arguments, tally, batch)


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
    if preds.dtype not in _SCORE_TYPES or target.dtype not in _LABEL_TYPES or spec.limit(None) > _MOST_CLASSES:
        return None
    return _Launch(spec, preds, target)
