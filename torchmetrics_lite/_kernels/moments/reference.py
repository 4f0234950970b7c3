"""Moments in torch operations that keep a graph."""

import torch
from torch import Tensor

from ..batch import BY_OUTPUT, MOMENTS, ROWS, TABLE, Batch, Staged, State, left_out
from ..spec import KernelSpec
from ..tally import DOUBLE
from ..terms import Placement, judge, place
from .columns import COUNT, JOINT_SPREAD, PREDS_MEAN, PREDS_SPREAD, TARGET_MEAN, WEIGHT


def outputs_of(target: Tensor) -> int:
    """In any other shape than (samples, outputs), all entries are rows of one output."""
    return target.shape[1] if target.ndim == 2 else 1


def state_for(target: Tensor) -> str:
    return BY_OUTPUT if outputs_of(target) > 1 else MOMENTS


def _divided(part: Tensor, weight: Tensor) -> Tensor:
    return part / weight.where(weight > 0, 1)


def merged(moments: Tensor) -> Tensor:
    """The moments of all rows, from those of several sets of rows on the first axis (Chan, Golub and LeVeque)."""
    weights, means = moments[..., WEIGHT, None], moments[..., PREDS_MEAN : TARGET_MEAN + 1]
    # About the heaviest set's means, so that equal means stay equal to the last bit.
    origin = means.take_along_dim(weights.argmax(0, keepdim=True), 0)
    offsets = (means - origin).where(weights > 0, 0)
    shift = _divided((weights * offsets).sum(0), weights.sum(0))
    apart = offsets - shift
    between = torch.cat([apart.square(), apart[..., :1] * apart[..., 1:]], -1)
    totals = moments.sum(0)
    spreads = totals[..., PREDS_SPREAD : JOINT_SPREAD + 1] + (weights * between).sum(0)
    return torch.cat([totals[..., COUNT : WEIGHT + 1], origin[0] + shift, spreads, totals[..., JOINT_SPREAD + 1 :]], -1)


def judged_pairs(spec: KernelSpec, batch: Batch) -> tuple[Tensor, Tensor, Placement, Tensor, Tensor]:
    """Preds and target as (samples, rows of a sample, outputs), their placement, which rows count, and the tally."""
    shape = len(batch.target), -1, outputs_of(batch.target)
    preds, target = batch.preds.reshape(shape), batch.target.reshape(shape)
    weight, mask = (None if rows is None else rows.reshape(shape) for rows in (batch.weight, batch.mask))
    placement = place(spec, weight, batch.groups)
    counts, tally = judge(placement, mask, ~target.isfinite(), preds.isnan())
    if preds.dtype == torch.float64:
        tally[DOUBLE] += 1
    return preds, target, placement, counts, tally


def rows_of_parts(placement: Placement, counts: Tensor) -> dict[str, Tensor]:
    return {} if placement.parts is None else {ROWS: placement.unweighted_total(counts.long()).sum(-1)}


def summarise(spec: KernelSpec, batch: Batch) -> dict[str, Tensor]:
    preds, target, placement, counts, tally = judged_pairs(spec, batch)
    has_weight = counts if placement.weights is None else counts & (placement.weights > 0)
    pairs = torch.stack([preds.double(), target.double()], -1).where(has_weight[..., None], 0)
    # Any of a part's own values is near enough to its mean, and a constant then has a spread of exactly 0.
    origin = placement.highest(pairs.detach(), has_weight).nan_to_num(0, 0, 0)
    offsets = (pairs - placement.for_each_sample(origin)).where(has_weight[..., None], 0)
    weight, sums = placement.total(has_weight.double())[..., None], placement.total(offsets)
    shift, errors = _divided(sums, weight), pairs[..., :1] - pairs[..., 1:]
    moments = [
        placement.unweighted_total(has_weight.double())[..., None],
        weight,
        origin + shift,
        placement.total(offsets.square()) - sums * shift,
        placement.total(offsets[..., :1] * offsets[..., 1:]) - sums[..., :1] * shift[..., 1:],
        placement.total(errors.square()),
        placement.total(errors.abs()),
    ]
    return {TABLE: tally, state_for(batch.target): torch.cat(moments, -1), **rows_of_parts(placement, counts)}


def stage(spec: KernelSpec, batch: Batch, state: State) -> Staged:
    own, name = summarise(spec, batch), state_for(batch.target)
    moments = merged(torch.stack([state[name], own.pop(name)]))

    def commit() -> None:
        state[name].copy_(moments)
        for counts_name, counts in own.items():
            state[counts_name].add_(counts)

    return *left_out(own[TABLE]), (commit,), None
