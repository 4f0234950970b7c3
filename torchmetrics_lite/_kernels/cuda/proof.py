"""Checks a compiled variant against the torch reference before it may touch a state.

A compiler can get a kernel wrong for one card or in one version. The user's batch would be a poor test: it may be huge,
and it rarely holds a tie, a NaN or a bad label. So the variant counts a small made-up batch that has all of those, with
whole blocks and a partial one on each axis, in the same dtypes and the same kind of layout.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import reference
from ..bins import Cuts
from ..layout import Strides
from ..spec import HISTOGRAM, OCTAVES, TALLY, THRESHOLD, KernelSpec
from .planning import C, Layout, M, N, Operand, Tiling, plan
from .variants import ALIGNMENT, Launch, Runner

_ODD_SCORES = (torch.nan, torch.inf, -torch.inf, 0.0, 0.5, 1.0, 1.005, 1.25, -3.0)
_ODD_WEIGHTS = (0.0, -1.0, torch.inf, torch.nan)
PROBE_PROGRAMS = 1  # As if on the smallest device, so that each program takes several blocks.


def _probe_sizes(spec: KernelSpec, layout: Layout, tiling: Tiling) -> Strides:
    outer, across, along = tiling.axes
    rest = ALIGNMENT if tiling.aligned_length else 1
    sizes = {outer: 2, across: tiling.across * 3 // 2 + 1, along: max(tiling.along * 5 // 2, 32) + rest}
    classes = layout.sizes[C]
    if spec.multiclass:
        # More than any variant unrolls or sums locally, and with the alignment that this one was compiled for.
        sizes[C] = max(tiling.across, 512 if tiling.across == 1 else 64) + ALIGNMENT + classes % ALIGNMENT
    elif across == C and tiling.across > 1:
        sizes[C] = ALIGNMENT + (classes % ALIGNMENT or ALIGNMENT)
    return sizes[N], min(sizes[C], classes), sizes[M]


def probe_spec(spec: KernelSpec, layout: Layout, classes: int) -> KernelSpec:
    """The spec with fewer classes, so that its table is small too."""
    if spec.multiclass and not layout.scored:
        classes = 1024

    def narrowed(cuts: Cuts | None) -> Cuts | None:
        if cuts is None or spec.mode != THRESHOLD:
            return cuts
        return dataclasses.replace(cuts, values=cuts.values[:, :classes].contiguous())

    single, double = narrowed(spec.single), narrowed(spec.double)
    return dataclasses.replace(spec, classes=min(spec.classes, classes), single=single, double=double)


def uniform(shape: Strides, random: torch.Generator) -> Tensor:
    return torch.rand(shape, generator=random, dtype=torch.float64, device="cpu")


def made_up_labels(shape: Strides, limit: int, ignore_index: int | None, random: torch.Generator) -> Tensor:
    """A third crowd into one class, and a few are ignored or out of range."""
    labels = (uniform(shape, random) * limit).long()
    kind = uniform(shape, random)
    labels[kind < 0.3] = limit // 2
    labels[kind > 0.85] = limit if ignore_index is None else ignore_index
    labels[kind > 0.95] = -1
    return labels


def made_up_scores(spec: KernelSpec, shape: Strides, random: torch.Generator) -> Tensor:
    """Rows of probabilities and rows of logits, some with ties, and a few odd values."""
    scores = uniform(shape, random)
    kind = uniform((shape[N], 1, shape[M]), random)
    if not bins_log_odds(spec):  # Tied logits would put their log-odds right on an edge.
        scores = torch.where(kind < 0.25, (4 * scores).round() / 4, scores)
    scores = torch.where(kind > 0.7, 8 * scores - 4, scores)
    choices = torch.tensor(_ODD_SCORES, dtype=torch.float64, device="cpu")
    odd = choices[(uniform(shape, random) * len(choices)).long()]
    return torch.where(uniform(shape, random) < 0.2 / (shape[C] if spec.multiclass else 1), odd, scores)


def _made_up_weights(shape: Strides, dtype: torch.dtype, random: torch.Generator) -> Tensor:
    """Up to 4, and a few that are zero or not usable."""
    choices = torch.tensor(_ODD_WEIGHTS[: None if dtype.is_floating_point else 1], dtype=torch.float64, device="cpu")
    odd = choices[(uniform(shape, random) * len(choices)).long()]
    return torch.where(uniform(shape, random) < 0.1, odd, 4 * uniform(shape, random))


def laid_out_like(values: Tensor, model: Operand, aligned: bool) -> Operand:
    """The values on the model's device, with its dtype, its order of axes, and its steps' remainders."""
    steps, extent = [0, 0, 0], 1
    for axis in sorted((N, C, M), key=lambda axis: model.steps[axis] or torch.inf):
        step = model.steps[axis]
        least = max(extent, 2)  # A step of 1 could give another variant.
        steps[axis] = 1 if step == 1 else least + (step - least) % ALIGNMENT
        extent = max(extent, steps[axis] * values.shape[axis])
    start = 0 if aligned else 1
    memory = torch.zeros(start + 2 * extent, dtype=model.tensor.dtype, device="cpu")
    memory.as_strided(values.shape, steps, start).copy_(values)
    tensor = memory.to(model.tensor.device).as_strided(values.shape, steps, start)
    return Operand(tensor, (steps[N], steps[C] if values.shape[C] > 1 else 0, steps[M]))


def make_probe(spec: KernelSpec, layout: Layout, tiling: Tiling) -> tuple[KernelSpec, Layout]:
    """A small spec and a batch for it, for which `tiling` gives the same variant as for the user's."""
    sizes = n, classes, m = _probe_sizes(spec, layout, tiling)
    spec = probe_spec(spec, layout, classes)
    random = torch.Generator().manual_seed(0)  # The user's own random numbers stay as they were.
    rows = (n, 1, m) if spec.multiclass else sizes
    limit = spec.limit(classes if layout.scored else None)
    values = {
        "preds": made_up_scores(spec, sizes, random) if layout.scored else made_up_labels(rows, limit, None, random),
        "target": made_up_labels(rows, limit, spec.ignore_index, random),
        "groups": made_up_labels(rows, spec.groups, None, random),
    }
    if "weight" in layout.operands:
        values["weight"] = _made_up_weights(rows, layout.operands["weight"].tensor.dtype, random)
    aligned = tiling.aligned or tiling.unit > 0
    operands = {name: laid_out_like(values[name], model, aligned) for name, model in layout.operands.items()}
    return spec, Layout(sizes, operands, layout.scored)


def as_batch(spec: KernelSpec, probe: Layout) -> tuple[Any, ...]:
    """A probe's preds, target, groups and weight in the shapes that the reference takes, or None for each it lacks."""
    batch = {name: operand.tensor for name, operand in probe.operands.items()}
    preds, target = batch["preds"], batch["target"]
    if not spec.class_axis:
        preds, target = preds if spec.multiclass and probe.scored else preds[:, 0], target[:, 0]
    return preds, target, batch.get("groups"), batch.get("weight")


def _expected(spec: KernelSpec, probe: Layout) -> Tensor:
    preds, target, groups, _ = as_batch(spec, probe)
    table = torch.zeros(spec.size(preds, target), dtype=torch.int64, device="cpu")
    reference.count(spec, preds.cpu(), target.cpu(), None if groups is None else groups.cpu(), table)
    return table


def bins_log_odds(spec: KernelSpec) -> bool:
    return spec.multiclass and spec.mode in (HISTOGRAM, OCTAVES) and spec.from_logits is not False


def _agree(spec: KernelSpec, got: Tensor, expected: Tensor) -> bool:
    if not bins_log_odds(spec):
        return torch.equal(got, expected)
    # A log-odds may round to either side of an edge. Each class must keep its rows, and hardly any may change bins.
    moved = (got - expected)[TALLY:].view(-1, spec.bins).cumsum(1)
    same_totals = torch.equal(got[:TALLY], expected[:TALLY]) and not moved[:, -1].any()
    return same_totals and int(moved.abs().sum()) <= 1 + int(expected[TALLY:].sum()) // 1000


def counts_rightly(spec: KernelSpec, layout: Layout, tiling: Tiling, run: Runner) -> bool:
    """Whether `run`, which launches the variant for this layout and tiling, agrees with the reference on a probe."""
    spec, probe = make_probe(spec, layout, tiling)
    expected = _expected(spec, probe)
    got = torch.zeros_like(expected, device=probe.operands["preds"].tensor.device)
    run(plan(spec, probe, tiling, got, PROBE_PROGRAMS))
    return _agree(spec, got.cpu(), expected)


class Probe(NamedTuple):
    """A made-up batch for a summing kernel, and the launch that adds it to `outs`, which hold zeros."""

    spec: KernelSpec
    operands: tuple[Any, ...]  # on the device, in the shapes that the reference takes
    outs: tuple[Tensor, ...]
    launch: Launch


def sums_agree(got: tuple[Tensor, ...], expected: tuple[Tensor, ...]) -> bool:
    """Integers must be equal, and floats as close as sums in another order, of float32 terms, can be."""
    return all(
        torch.allclose(ours, theirs, rtol=1e-5, atol=1e-6, equal_nan=True)
        if ours.is_floating_point()
        else torch.equal(ours, theirs)
        for ours, theirs in zip(got, expected, strict=True)
    )


def sums_rightly(probe: Probe, add: Callable[..., None], agree: Callable[..., bool], run: Runner) -> bool:
    """Whether `run` leaves in the probe's outs what the reference's `add` gives on the CPU."""
    operands = tuple(None if operand is None else operand.cpu() for operand in probe.operands)
    expected = tuple(torch.zeros_like(out, device="cpu") for out in probe.outs)
    add(probe.spec, operands, expected)
    run(probe.launch)
    return agree(tuple(out.cpu() for out in probe.outs), expected)
