"""Plans the Numba loops for the losses."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..addresses import require_plain
from ..batch import SUMS, SUPPORT, Batch, Staged, State
from ..dispatch import on_copies
from ..numba_runtime.launcher import Launcher, Loop
from ..numba_runtime.views import KINDS, label_plan, precision_for, precision_of, readable, view_record
from ..strides import strides
from ..tally import TALLY
from . import KERNEL
from .options import BRIER, HINGE, LOG, UNCLIPPED_LOG, LossSpec, readings, support_cells, wants_distributions, width
from .records import LOSS_PLAN, ROWS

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
    fields["with_support"] = support_cells(spec) > 0
    fields["cells"] = cells * len(readings(spec))
    fields["logit_start"] = fields["cells"] - cells


def _kernel_for(spec: LossSpec, batch: Batch) -> str:
    if not spec.multiclass:
        return "sum_entries"
    (n, c, m), steps = spec.extent(batch.preds, batch.target), strides(batch.preds, class_axis=True)
    assert steps is not None
    pixel_step, pixels = (steps[2], m) if m > 1 else (steps[0], n)
    by_plane = c < _FEW_CLASSES or (pixel_step < steps[1] and pixels >= _FEW_PIXELS)
    return "sum_planes" if by_plane and not spec.options.one_vs_all else "sum_rows"


def _record(spec: LossSpec, batch: Batch) -> np.ndarray | None:
    """An array of one LOSS_PLAN. None if an input has to be copied first."""
    preds, target, weight = batch.preds, batch.target, batch.weight
    require_plain(preds, target, weight)
    sizes = n, c, m = spec.extent(preds, target)
    if (steps := strides(preds, spec.multiclass)) is None or preds.dtype not in KINDS:
        return None
    record = label_plan(spec, c, LOSS_PLAN)
    fields = record[0]
    fields["preds"] = view_record(KINDS[preds.dtype], sizes, steps, _BY_ROW)
    fields["planes"] = view_record(KINDS[preds.dtype], sizes, steps, _BY_PLANE)
    for name, tensor in (("target", target), ("weight", weight)):
        if tensor is not None:
            if (row_steps := strides(tensor, False)) is None or tensor.dtype not in KINDS:
                return None
            fields[name] = view_record(KINDS[tensor.dtype], (n, 1, m), row_steps, _BY_ROW)
    fields["epsilon"] = np.finfo(precision_of(preds)).eps
    fields["classes"], fields["rows"] = c, n * m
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
    rows, cells = batch.target.numel(), int(record[0]["cells"])
    # Each further thread fills sums of its own, which must be few beside its share of the input.
    most_threads = min(rows, batch.preds.numel() // max(_SCORES_PER_THREAD, 16 * cells))
    kernel, names = _kernel_for(spec, batch), (SUMS, SUPPORT)
    loop = Loop(kernel, record, rows, most_threads, TALLY, cells, support_cells(spec), names=names)
    return Launcher(loop, batch, precision_for(spec, batch))
