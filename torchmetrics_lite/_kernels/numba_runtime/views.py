"""Describes tensors and arrays to the loops."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..addresses import require_plain
from ..batch import Batch
from ..modes import ANY_CLASS
from ..spec import KernelSpec
from ..strides import Strides, strides
from . import records

KINDS = {
    torch.float32: records.FLOAT32,
    torch.float64: records.FLOAT64,
    torch.bfloat16: records.BFLOAT16,
    torch.int64: records.INT64,
    torch.int32: records.INT32,
    torch.int16: records.INT16,
    torch.int8: records.INT8,
    torch.uint8: records.UINT8,
    torch.bool: records.BOOL,
}
if records.READS_FLOAT16:
    KINDS[torch.float16] = records.FLOAT16


def readable(tensor: Tensor) -> Tensor:
    """A copy in a dtype and with strides that every loop can read."""
    if tensor.dtype not in KINDS:
        tensor = tensor.float() if tensor.is_floating_point() else tensor.long()
    return tensor.contiguous()


def precision_of(scores: Tensor) -> str:
    """The type that a loop holds these scores in."""
    return "float64" if scores.dtype == torch.float64 else "float32"


def precision_for(spec: KernelSpec, batch: Batch) -> str:
    """Of the loop for a batch of scores or of predicted labels."""
    return precision_of(batch.preds) if spec.has_scores(batch.preds, batch.target) else "float32"


def view_record(kind: int, sizes: Sequence[int], steps: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    """A VIEW record that walks the axes in `order`, with neighbours joined where their strides allow."""
    axes: list[tuple[int, int]] = []
    for size, step in ((sizes[axis], steps[axis]) for axis in order if sizes[axis] > 1):
        if axes and axes[-1][1] == size * step:
            size *= axes.pop()[0]
        axes.append((size, step))
    (_, outer_step), (middle, middle_step), (inner, inner_step) = [(1, 0)] * (3 - len(axes)) + axes
    return kind, middle, inner, outer_step, middle_step, inner_step


def plan_repeated(fields: Any, name: str, tensor: Tensor, rows: Strides, steps: Strides, order: Sequence[int]) -> None:
    """The innermost axes along which the tensor stays the same leave its view, and make up its repeat."""
    sizes, repeat = list(rows), 1
    for axis in reversed(order):
        if sizes[axis] > 1 and steps[axis]:
            break
        repeat *= sizes[axis]
        sizes[axis] = 1
    fields[name], fields[f"{name}_repeat"] = view_record(KINDS[tensor.dtype], sizes, steps, order), repeat


def number_plan(spec: KernelSpec, batch: Batch, by_output: bool) -> np.ndarray | None:
    """For a batch whose tensors have one shape. None if one has to be copied first.

    With `by_output` it walks all the rows of one place on axis 1, and then those of the next.
    """
    require_plain(*batch)
    shape, record = batch.preds.shape, np.zeros(1, records.PLAN)
    second_axis, order = shape[1] if len(shape) > 1 else 1, (1, 0, 2) if by_output else (0, 1, 2)
    sizes, outputs = (shape[0], second_axis, shape[2:].numel()), second_axis if by_output else 1
    record["rows"], record["classes"], record["groups"] = shape.numel() // outputs, outputs, spec.groups
    for name, tensor in zip(("preds", "target", "weight", "group", "mask"), batch):
        if tensor is None:
            continue
        if tensor.dtype not in KINDS or (steps := strides(tensor, len(shape) > 1)) is None:
            return None
        if name in ("preds", "target"):
            record[name] = view_record(KINDS[tensor.dtype], sizes, steps, order)
        else:
            plan_repeated(record[0], name, tensor, sizes, steps, order)
    return record


def label_plan(spec: KernelSpec, scored_classes: int | None, dtype: np.dtype[np.void] = records.PLAN) -> np.ndarray:
    """An array of one record, which so far says only which rows count."""
    record = np.zeros(1, dtype)
    record["limit"], record["strict"] = min(spec.limit(scored_classes), ANY_CLASS), spec.from_logits is False
    record["ignore"], record["has_ignore"] = spec.ignore_index or 0, spec.ignore_index is not None
    return record


def start_of(array: np.ndarray) -> int:
    """The address of a contiguous array that may be written to, in a third of the time that `array.ctypes` takes."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array)) if array.size else 0  # type: ignore[arg-type]
