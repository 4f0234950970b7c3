"""Checks and copies a small batch for an exact curve in one call, as half a dozen tensor operations cost far more."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..addresses import address_of, require_plain, table_address
from ..layout import layout_key, remember
from ..spec import COUNTED, FAR, HIGH, LOW, NEAR_HIGH, NEAR_LOW, OUTSIDE, TALLY, KernelSpec
from .cache import Kernel
from .memory import convert, pointer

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
    unusual = outside = far = 0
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
    if unusual or (strict and outside):
        return False
    tally = pointer(addresses[2], 0, np.int64)
    tally[COUNTED] += labels.size
    tally[OUTSIDE] += outside
    tally[FAR] += far
    return True


class _Plan(NamedTuple):
    kernel: Any
    sizes: tuple[int, int, int, int]
    scores: tuple[tuple[int, ...], type]  # shape and dtype
    label_shape: tuple[int, ...]
    spans: tuple[int, int]


def _plan(spec: KernelSpec, preds: Tensor, target: Tensor) -> _Plan | None:
    require_plain(preds, target)
    rows = tuple(target.shape[:1])
    wanted = rows if spec.classes == 1 and not spec.class_axis else (*rows, spec.classes)
    if not rows or preds.shape != wanted or target.shape != (rows if spec.multiclass else wanted):
        return None
    if not (0 < preds.numel() <= _MOST_SCORES and preds.is_contiguous() and target.is_contiguous()):
        return None
    if preds.dtype not in _SCORE_TYPES or target.dtype not in _LABEL_TYPES or spec.limit(None) > _MOST_CLASSES:
        return None
    limit = min(spec.limit(None), 2) if target.dtype == torch.bool else spec.limit(None)
    ignore_index = -1 if spec.ignore_index is None else spec.ignore_index
    sizes = spec.classes if spec.multiclass else 1, limit, ignore_index, int(spec.from_logits is False)
    score_type = _SCORE_TYPES[preds.dtype]
    examples = np.empty(1, score_type), np.empty(1, np.int8), _LABEL_TYPES[target.dtype](0)
    kernel = _keep.entry_point((0, 0, 0), sizes, *examples)
    return _Plan(kernel, sizes, (wanted, score_type), tuple(target.shape), (preds.nbytes, target.nbytes))


def keep(spec: KernelSpec, preds: Tensor, target: Tensor, tally: Tensor) -> tuple[Tensor, Tensor] | None:
    try:
        key = "keep", layout_key(preds, target, None)
    except RuntimeError:  # It has no strides.
        return None
    plan = spec.launches[key] if key in spec.launches else remember(spec, key, _plan(spec, preds, target))
    if plan is None:
        return None
    kernel, sizes, (score_shape, score_type), label_shape, spans = plan
    addresses = address_of(preds, spans[0]), address_of(target, spans[1]), table_address(tally, TALLY)
    scores, labels = np.empty(score_shape, score_type), np.empty(label_shape, np.int8)
    copies = torch.from_numpy(scores), torch.from_numpy(labels)
    return copies if kernel(addresses, sizes, scores.ravel(), labels.ravel(), 0) else None
