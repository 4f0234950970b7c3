"""Plans the Numba loops that sum over whole examples."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor

from ..batch import Batch, Staged, State
from ..counts.cpu import plan_batch
from ..dispatch import on_copies
from ..numba_runtime.launcher import (
    ELEMENTS_PER_THREAD,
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
from ..numba_runtime.memory import KINDS, TILE
from ..spec import TALLY
from ..strides import batch_strides
from . import KERNEL
from .cpu_loops import BLOCK, match_samples, sum_label_sets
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
    cells, sums_shape = (
        TALLY + options.by_label * spec.table_size,
        (n if options.samplewise else 1, 2, len(options.names)),
    )
    weighted_cells = cells if options.by_label and weight is not None else 0
    address, factors = record.ctypes.data, np.array(options.factors, np.float64).reshape(-1, 2)
    kernel, like = match_samples if spec.multiclass else sum_label_sets, precision(spec, preds, target)
    add_examples = kernel.entry_point(0, 0, 0, 0, 0, 0, factors, NO_INTEGERS, np.zeros((0, 0, 0)), NO_FLOATS, like)

    def fill(inputs: Inputs, begin: int, end: int) -> Scratch:
        counts, sums = np.zeros(cells, np.int64), np.zeros(sums_shape)
        weighted = np.zeros(weighted_cells) if weighted_cells else NO_FLOATS
        add_examples(address, inputs[0], inputs[1], inputs[3], begin, end, factors, counts, sums, weighted, 0.0)
        return counts, sums.ravel(), NO_INTEGERS, weighted

    # Each further thread fills tables of its own, which must be small beside its share of the input.
    sums_cells, examples = math.prod(sums_shape), n * per_sample
    most_threads = min(examples, preds.numel() // max(ELEMENTS_PER_THREAD, 16 * (cells + sums_cells + weighted_cells)))
    return Launcher(Loop(examples, most_threads, fill, cells, sums_cells, weighted_cells), batch, record)
