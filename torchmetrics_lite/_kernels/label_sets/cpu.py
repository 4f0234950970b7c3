"""Plans the Numba loops that sum over whole examples."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from ..batch import Batch, Staged, State
from ..counts.cpu import plan_batch
from ..dispatch import on_copies
from ..numba_runtime.launcher import ELEMENTS_PER_THREAD, Launcher, Loop
from ..numba_runtime.records import BLOCK, TILE
from ..numba_runtime.views import KINDS, precision_for, readable, view_record
from ..strides import batch_strides
from ..tally import TALLY
from . import KERNEL
from .options import LabelSetSpec


def _plan_blocks(spec: LabelSetSpec, fields: Any, preds: Tensor, target: Tensor) -> None:
    sizes = n, c, m = spec.extent(preds, target)
    steps = batch_strides(spec, preds, target, None)
    assert steps is not None
    example_step, line = (steps[0][2], m) if m > 1 else (steps[0][0], n)
    planes = c == 1 or (example_step < steps[0][1] and line >= min(c, 16))
    order = (1, 0, 2) if planes else (0, 2, 1)
    for name, step in (("preds", steps[0]), ("target", steps[1]), ("cut", (0, int(not fields["one_cut"]), 0))):
        fields[name] = view_record(int(fields[name]["kind"]), sizes, step, order)
    fields["planes"], fields["rows"], fields["run"] = planes, n * m, m if spec.options.samplewise else n * m
    fields["tile"] = BLOCK if planes else 1 if c > BLOCK else min(BLOCK, TILE // 2 // c)
    fields["periodic"] = fields["one_cut"] or (not planes and c <= BLOCK)


def plan(spec: LabelSetSpec, batch: Batch, _: State) -> Callable[..., Staged]:
    preds, target, weight = batch.preds, batch.target, batch.weight
    if (record := plan_batch(spec, Batch(preds, target))) is None or (weight is not None and weight.dtype not in KINDS):
        return on_copies(KERNEL, readable)
    fields, options, (n, _classes, m) = record[0], spec.options, spec.extent(preds, target)
    per_sample = 1 if spec.multiclass else m
    if spec.multiclass:
        fields["weight_repeat"] = m
    else:
        _plan_blocks(spec, fields, preds, target)
    if weight is not None:
        fields["weight"] = view_record(KINDS[weight.dtype], (n, per_sample), (weight.stride(0), 0), (0, 1))
    cells = TALLY + options.by_label * spec.table_size
    sums_cells = (n if options.samplewise else 1) * 2 * len(options.names)
    weighted_cells = cells if options.by_label and weight is not None else 0
    fields["samplewise"], fields["sums_width"] = options.samplewise, len(options.names)
    if options.factors:
        fields["ratios"], fields["factors"] = len(options.factors), options.factors
    # Each further thread fills tables of its own, which must be small beside its share of the input.
    kernel, examples = "match_samples" if spec.multiclass else "sum_label_sets", n * per_sample
    most_threads = min(examples, preds.numel() // max(ELEMENTS_PER_THREAD, 16 * (cells + sums_cells + weighted_cells)))
    return Launcher(
        Loop(kernel, record, examples, most_threads, cells, sums_cells, weighted_cells),
        batch,
        precision_for(spec, batch),
    )
