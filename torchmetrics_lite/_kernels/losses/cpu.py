"""Plans the Numba loops for the losses."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..addresses import require_plain
from ..batch import Batch, Staged, State
from ..dispatch import on_copies
from ..numba_runtime.launcher import (
    NO_FLOATS,
    NO_INTEGERS,
    Inputs,
    Launcher,
    Loop,
    Scratch,
    precision,
    readable,
    view_record,
)
from ..numba_runtime.memory import KINDS
from ..spec import TALLY
from ..strides import strides
from . import KERNEL
from .cpu_entries import sum_entries
from .cpu_rows import sum_planes, sum_rows
from .cpu_sums import LOSS_PLAN, ROWS
from .options import BRIER, HINGE, LOG, UNCLIPPED_LOG, LossSpec, readings, wants_distributions, width

_SCORES_PER_THREAD = 1 << 17
_FEW_CLASSES = 64  # Shorter rows do not fill the vector loops.
_FEW_PIXELS = 16
_KEPT_ROWS = 128  # so that the copy of their scores stays in the nearest cache
_MOST_BINS = 1 << 22  # Beyond, float32 cannot tell neighbouring edges apart.
_BY_ROW, _BY_PLANE = (0, 2, 1), (1, 0, 2)


def _describe_sums(spec: LossSpec, fields: Any) -> None:
    options, cells = spec.options, width(spec.options, spec.classes)
    fields["log"], fields["unclipped"] = options.measure in (LOG, UNCLIPPED_LOG), options.measure == UNCLIPPED_LOG
    fields["brier"], fields["hinge"] = options.measure == BRIER, options.measure == HINGE
    fields["squared"], fields["one_vs_all"], fields["bins"] = options.squared, options.one_vs_all, options.bins
    fields["halved"], fields["distributions"] = spec.classes == 2, wants_distributions(spec)
    fields["probabilities"], fields["logits"] = False in readings(spec), True in readings(spec)
    fields["cells"] = cells * len(readings(spec))
    fields["logit_start"] = fields["cells"] - cells


def _kernel_for(spec: LossSpec, batch: Batch) -> Any:
    if not spec.multiclass:
        return sum_entries
    (n, c, m), steps = spec.extent(batch.preds, batch.target), strides(batch.preds, class_axis=True)
    assert steps is not None
    pixel_step, pixels = (steps[2], m) if m > 1 else (steps[0], n)
    by_plane = c < _FEW_CLASSES or (pixel_step < steps[1] and pixels >= _FEW_PIXELS)
    return sum_planes if by_plane and not spec.options.one_vs_all else sum_rows


def _record(spec: LossSpec, batch: Batch) -> np.ndarray | None:
    """An array of one LOSS_PLAN. None if an input has to be copied first."""
    preds, target, weight = batch.preds, batch.target, batch.weight
    require_plain(preds, target, weight)
    sizes = n, c, m = spec.extent(preds, target)
    if (steps := strides(preds, spec.multiclass)) is None or preds.dtype not in KINDS:
        return None
    record = np.zeros(1, LOSS_PLAN)
    fields = record[0]
    fields["preds"] = view_record(KINDS[preds.dtype], sizes, steps, _BY_ROW)
    fields["planes"] = view_record(KINDS[preds.dtype], sizes, steps, _BY_PLANE)
    for name, tensor in (("target", target), ("weight", weight)):
        if tensor is not None:
            if (row_steps := strides(tensor, False)) is None or tensor.dtype not in KINDS:
                return None
            fields[name] = view_record(KINDS[tensor.dtype], (n, 1, m), row_steps, _BY_ROW)
    like = precision(spec, preds, target)
    fields["classes"], fields["rows"], fields["limit"], fields["epsilon"] = c, n * m, spec.limit(c), np.finfo(like).eps
    fields["ignore"], fields["has_ignore"] = spec.ignore_index or 0, spec.ignore_index is not None
    fields["strict"] = spec.from_logits is False
    is_copied = fields["planes"]["inner_step"] != 1 or preds.itemsize < 4
    fields["keeps"] = is_copied and c < _FEW_CLASSES
    fields["tile"] = _KEPT_ROWS if fields["keeps"] and c > 8 else ROWS
    _describe_sums(spec, fields)
    return record


def plan(spec: LossSpec, batch: Batch, _: State) -> Callable[..., Staged] | None:
    if spec.options.bins > _MOST_BINS or (spec.multiclass and batch.preds.shape[1] < 2):
        return None
    if (record := _record(spec, batch)) is None:
        return on_copies(KERNEL, readable)
    like, weight = precision(spec, batch.preds, batch.target), None if batch.weight is None else 0
    add_rows = _kernel_for(spec, batch).entry_point(0, 0, 0, weight, 0, 0, NO_INTEGERS, NO_FLOATS, like)
    address, rows, cells = record.ctypes.data, batch.target.numel(), int(record[0]["cells"])

    def fill(inputs: Inputs, begin: int, end: int) -> Scratch:
        tally, sums = np.zeros(TALLY, np.int64), np.zeros(cells)
        add_rows(address, inputs[0], inputs[1], inputs[3] or None, begin, end, tally, sums, 0.0)
        return tally, sums, NO_INTEGERS, NO_FLOATS

    # Each further thread fills sums of its own, which must be few beside its share of the input.
    most_threads = min(rows, batch.preds.numel() // max(_SCORES_PER_THREAD, 16 * cells))
    return Launcher(Loop(rows, most_threads, fill, TALLY, sums_cells=cells), batch, record)
