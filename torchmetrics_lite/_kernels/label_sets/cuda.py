"""Plans the Triton kernels that sum over whole examples, and the made-up batch that proves a variant."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import triton
from torch import Tensor

from .. import counts
from ..batch import (
    ALIGNMENT,
    SUMS,
    TABLE,
    WEIGHTED,
    Batch,
    Staged,
    State,
    by_sample,
    commit_now,
    spread_samples,
    staged_sums,
)
from ..dispatch import on_copies
from ..screening import not_ignored, usable, widen
from ..tally import TALLY
from ..triton_runtime.compiler import programs_to_fill
from ..triton_runtime.launcher import Launcher, Plan
from ..triton_runtime.self_test import (
    PROBE_PROGRAMS,
    Probe,
    laid_out_like,
    made_up_labels,
    made_up_scores,
    probe_spec,
    uniform,
)
from ..triton_runtime.tiling import WARP, C, Layout, M, N, Tiling, block_size, describe, is_aligned, operand_arguments
from ..triton_runtime.variants import Launch, address, int32, int64
from . import KERNEL, reference
from .cuda_sums import match_samples, sum_label_sets
from .options import LabelSetSpec

_OUTS = {TABLE: "table", SUMS: "sums", WEIGHTED: "weighted_table"}  # as the kernels name them
_MOST_IN_A_BYTE = 128  # No side of a block is longer, so a byte can count along it.
_LARGEST_SAMPLE = 1 << 15  # multiclass scores that one program may work through alone


def _tiling(spec: LabelSetSpec, layout: Layout) -> Tiling:
    n, c, m = layout.sizes
    if spec.multiclass:
        across = block_size(c, WARP)
        return Tiling((N, C, M), across, WARP, warps=4 if across > 8 else 1)
    steps = layout.operands["preds"].steps
    outer, along = (M, N) if m < min(n + 1, WARP) and not spec.options.samplewise else (N, M)
    dense: tuple[int, ...] = ()
    if c > 1 and steps[C] == 1 and not layout.single_position:
        dense = (C,)
    elif steps[along] == 1 and (c == 1 or m >= WARP):
        dense = (along,)
    across = _MOST_IN_A_BYTE if dense == (C,) and c >= 2 * _MOST_IN_A_BYTE else block_size(c, 16)
    aligned = bool(dense) and is_aligned(layout, dense)
    return Tiling((outer, C, along), across, min(_MOST_IN_A_BYTE, 1024 // across), 8, dense, aligned)


def _launch(
    spec: LabelSetSpec, layout: Layout, tiling: Tiling, weight: Tensor | None, outs: State, programs: int
) -> Launch:
    options, (height, classes, length) = spec.options, (layout.sizes[axis] for axis in tiling.axes)
    arguments = operand_arguments(layout, tiling) | {_OUTS[name]: address(out) for name, out in outs.items()}
    weight_steps = (0 if weight is None else weight.stride(0), 0, 0)
    arguments |= {"weight": address(weight), "weight_steps": tuple(int64(weight_steps[axis]) for axis in tiling.axes)}
    arguments |= {"classes": int32(classes, aligned=classes % ALIGNMENT == 0), "length": int64(length)}
    arguments |= {"NAMES": len(options.names), "sums_step": int64(2 * len(options.names) * options.samplewise)}
    arguments |= {"IGNORE": spec.ignore_index, "STRICT": spec.from_logits is False}
    arguments |= {"ACROSS": tiling.across, "ALONG": tiling.along}
    if spec.multiclass:
        arguments |= {"samples": int64(height), "limit": int32(spec.limit(classes if layout.scored else None))}
        programs = height if options.samplewise else min(height, programs)
        return Launch(match_samples, programs, tiling.warps, arguments | {"SCORED": layout.scored})
    cuts = spec.cuts(layout.operands["preds"].tensor.dtype).values
    splits = min(triton.cdiv(length, tiling.along), triton.cdiv(programs, height))
    arguments |= {"cuts": address(cuts), "ONE_CUT": cuts.shape[1] == 1, "splits": int32(splits)}
    arguments |= dict(zip(("FN_FACTORS", "FP_FACTORS"), zip(*options.factors) if options.factors else (None, None)))
    arguments |= {"BY_LABEL": options.by_label, "ONE_STRIP": classes <= tiling.across}
    arguments.setdefault("weighted_table", None)
    return Launch(sum_label_sets, height * splits, tiling.warps, arguments)


def _made_up_batch(spec: LabelSetSpec, sizes: tuple[int, int, int], scored: bool, random: torch.Generator) -> Any:
    """Some examples are right throughout, some have mistakes, and some have odd scores and bad labels too."""
    n, classes, m = sizes
    rows, limit = (n, 1, m) if spec.multiclass else sizes, spec.limit(classes if scored else None)
    kind = uniform((n, 1, 1 if spec.multiclass else m), random)
    truth = (uniform(rows, random) * limit).long()
    guess = truth.where((kind < 0.35) | (uniform(rows, random) < 0.7), (truth + 1) % limit)
    target = truth.where(kind < 0.7, made_up_labels(rows, limit, spec.ignore_index, random))
    if spec.ignore_index is not None:
        target = target.where(uniform(rows, random) < 0.9, spec.ignore_index)
    if not scored:
        return guess.where(kind < 0.7, made_up_labels(rows, limit, None, random)), target
    chosen = guess == (torch.arange(classes, device="cpu").view(1, -1, 1) if spec.multiclass else 1)
    scores = 0.9 * chosen + 0.1 * uniform(sizes, random) * (kind > 0.2)
    return scores.where(kind < 0.7, made_up_scores(spec, sizes, random)), target


def _shapes_of_outs(spec: LabelSetSpec, samples: int, weighted: bool) -> dict[str, tuple[int, ...]]:
    options = spec.options
    table, sums = (TALLY + options.by_label * spec.table_size,), (2, len(options.names))
    shapes: dict[str, tuple[int, ...]] = {TABLE: table, SUMS: (samples, *sums) if options.samplewise else sums}
    return {**shapes, WEIGHTED: table} if weighted and options.by_label else shapes


def _probe(spec: LabelSetSpec, layout: Layout, tiling: Tiling, weight: Tensor | None) -> Probe:
    classes, random = layout.sizes[C], torch.Generator().manual_seed(0)
    classes = min(classes, max(2 * tiling.across, ALIGNMENT) + classes % ALIGNMENT)
    extents = dict(zip(tiling.axes, (24 if spec.multiclass else 2, classes, tiling.along * 5 // 2 + 1)))
    sizes, spec = (extents[N], classes, extents[M]), probe_spec(spec, layout, classes)
    made_up = zip(layout.operands.items(), _made_up_batch(spec, sizes, layout.scored, random))
    operands = {name: laid_out_like(values, model, tiling.aligned) for (name, model), values in made_up}
    preds, target = (operand.tensor for operand in operands.values())
    if spec.multiclass:
        preds, target = preds if layout.scored else preds[:, 0], target[:, 0]
    if weight is not None:
        weights = 1 + 3 * uniform((sizes[N], 1, 1), random).flatten()
        weights[3::7] = -1
        weight = weights.to(weight.dtype).to(weight.device)
    shapes = _shapes_of_outs(spec, sizes[N], weight is not None)
    outs = {
        name: preds.new_zeros(shape, dtype=torch.int64 if name == TABLE else torch.float64)
        for name, shape in shapes.items()
    }
    launch = _launch(spec, Layout(sizes, operands, layout.scored), tiling, weight, outs, 2 * PROBE_PROGRAMS)
    return Probe(spec, Batch(preds, target, None if weight is None else spread_samples(weight, target)), outs, launch)


def _stage_large_samples(spec: LabelSetSpec, batch: Batch, state: State) -> Staged:
    """Counts each multiclass sample's rows with the kernel that spreads them over the whole device."""
    preds, target = batch.preds, batch.target
    weight = None if batch.weight is None else by_sample(batch.weight)
    live = None if spec.ignore_index is None else not_ignored(target, spec.ignore_index)
    if weight is not None:  # The rows of a sample with an unusable weight get a bad label.
        kept = spread_samples(usable(weight), target)
        labels = widen(target) if target.is_floating_point() else target.long()
        target = labels.where(kept if live is None else kept | ~live, -2 if spec.ignore_index == -1 else -1)
    table = torch.zeros(spec.size(preds, target), dtype=torch.int64, device=preds.device)
    commit_now(counts.KERNEL.run(spec, Batch(preds, target), {TABLE: table}))
    right, _, wrong = table[TALLY:].view(len(target), -1).unbind(-1)
    rows = target[0].numel() if live is None else live.reshape(len(target), -1).sum(1)
    outcomes = torch.stack([right + wrong, wrong, rows - right - wrong], 1)
    reference.add_samples(spec.options, outcomes, weight, sums := torch.zeros_like(state[SUMS]))
    return staged_sums(state, {TABLE: table[:TALLY], SUMS: sums})


def plan(spec: LabelSetSpec, batch: Batch, state: State) -> Callable[..., Staged]:
    preds, weight = batch.preds, batch.weight
    if spec.multiclass and preds.numel() > _LARGEST_SAMPLE * len(preds):
        return _stage_large_samples
    if (layout := describe(spec, Batch(preds, batch.target))) is None:
        return on_copies(KERNEL, Tensor.contiguous)
    tiling, shapes = _tiling(spec, layout), _shapes_of_outs(spec, len(preds), weight is not None)
    planned = Plan(
        _launch(spec, layout, tiling, weight, {name: state[name] for name in shapes}, programs_to_fill(preds.device)),
        {name: (_OUTS[name], math.prod(shape)) for name, shape in shapes.items()},
        functools.partial(_probe, spec, layout, tiling, weight),
        reference.stage,
    )
    return Launcher(planned, spec, batch)
