"""Plans, proves and launches the sums over whole examples. See `reference.label_sets`."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import triton
from torch import Tensor

from ..reference import label_sets as reference, not_ignored, usable, widen
from ..spec import TALLY, KernelSpec
from . import count
from .label_set_kernels import match_samples, sum_label_sets
from .planning import C, Layout, M, N, Tiling, block_size, describe, is_aligned, operand_arguments
from .proof import PROBE_PROGRAMS, Probe, laid_out_like, made_up_labels, made_up_scores, probe_spec, uniform
from .summing import Plan, SummingKernel
from .variants import ALIGNMENT, Launch, address, int32, int64

_WARP = 32
_MOST_IN_A_BYTE = 128  # No side of a block is longer, so a byte can count along it.
_LARGEST_SAMPLE = 1 << 15  # multiclass scores that one program may work through alone


def _tiling(spec: KernelSpec, layout: Layout) -> Tiling:
    n, c, m = layout.sizes
    if spec.multiclass:
        across = block_size(c, _WARP)
        return Tiling((N, C, M), across, _WARP, warps=4 if across > 8 else 1)
    steps = layout.operands["preds"].steps
    outer, along = (M, N) if m < min(n + 1, _WARP) and not spec.options.samplewise else (N, M)
    dense: tuple[int, ...] = ()
    if c > 1 and steps[C] == 1 and not layout.single_position:
        dense = (C,)
    elif steps[along] == 1 and (c == 1 or m >= _WARP):
        dense = (along,)
    across = _MOST_IN_A_BYTE if dense == (C,) and c >= 2 * _MOST_IN_A_BYTE else block_size(c, 16)
    aligned = bool(dense) and is_aligned(layout, dense)
    return Tiling((outer, C, along), across, min(_MOST_IN_A_BYTE, 1024 // across), 8, dense, aligned)


def _launch(
    spec: KernelSpec, layout: Layout, tiling: Tiling, weight: Tensor | None, outs: tuple[Tensor, ...], programs: int
) -> Launch:
    options, (height, classes, length) = spec.options, (layout.sizes[axis] for axis in tiling.axes)
    arguments = operand_arguments(layout, tiling) | dict(zip(("table", "sums", "weighted_table"), map(address, outs)))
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


def _made_up_batch(spec: KernelSpec, sizes: tuple[int, int, int], scored: bool, random: torch.Generator) -> Any:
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


def _probe(spec: KernelSpec, layout: Layout, tiling: Tiling, weight: Tensor | None, outs: tuple[Tensor, ...]) -> Probe:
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
    cells, names = TALLY + spec.options.by_label * spec.table_size, len(spec.options.names)
    shapes = (cells,), (sizes[N], 2, names) if spec.options.samplewise else (2, names), (cells,)
    outs = tuple(out.new_zeros(shape) for out, shape in zip(outs, shapes))
    launch = _launch(spec, Layout(sizes, operands, layout.scored), tiling, weight, outs, 2 * PROBE_PROGRAMS)
    return Probe(spec, (preds, target, weight), outs, launch)


def _plan(spec: KernelSpec, operands: tuple[Any, ...], outs: tuple[Tensor, ...], programs: int) -> Plan | None:
    preds, target, weight = operands
    if (layout := describe(spec, preds, target, None)) is None:
        return None
    tiling = _tiling(spec, layout)
    probe = functools.partial(_probe, spec, layout, tiling, weight, outs)
    return Plan(_launch(spec, layout, tiling, weight, outs, programs), probe)


_in_one_launch = SummingKernel(_plan, reference.add).launcher


def _count_large_samples(spec: KernelSpec, operands: tuple[Any, ...], outs: tuple[Tensor, ...]) -> Callable[..., bool]:
    """Counts each multiclass sample's rows with the kernel that spreads them over the whole device."""
    preds, target, weight = operands
    live = None if spec.ignore_index is None else not_ignored(target, spec.ignore_index)
    if weight is not None:  # The rows of a sample with an unusable weight get a bad label.
        kept = usable(weight).view(-1, *[1] * (target.ndim - 1))
        labels = widen(target) if target.is_floating_point() else target.long()
        target = labels.where(kept if live is None else kept | ~live, -2 if spec.ignore_index == -1 else -1)
    table = torch.zeros(spec.size(preds, target), dtype=torch.int64, device=preds.device)
    count(spec, preds, target, None, table)
    right, _, wrong = table[TALLY:].view(len(target), -1).unbind(-1)
    rows = target[0].numel() if live is None else live.reshape(len(target), -1).sum(1)

    def launch(only_if_clean: bool) -> bool:
        outs[0].add_(table[:TALLY])
        reference.add_samples(spec.options, wrong, rows - right - wrong, weight, outs[1])
        return True

    return launch


def launcher(
    spec: KernelSpec, operands: tuple[Any, ...], outs: tuple[Tensor, ...], if_known: bool
) -> Callable[[bool], bool] | None:
    """A function that adds the batch, or None if torch has to. With `if_known`, a new layout gives None too."""
    preds = operands[0]
    if spec.multiclass and not if_known and preds.numel() > _LARGEST_SAMPLE * len(preds):
        return _count_large_samples(spec, operands, outs)
    return _in_one_launch(spec, operands, outs, if_known)
