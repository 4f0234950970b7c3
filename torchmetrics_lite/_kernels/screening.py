"""Which rows of a batch count, in plain torch operations. Every reference begins with this."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from .._common.devices import has_float64
from .batch import spread_samples
from .spec import KernelSpec
from .tally import HIGH, LOW, NEAR_HIGH, NEAR_LOW


class Rows(NamedTuple):
    """A screened piece of a batch. All but `preds` have a class axis of 1 in a multiclass spec."""

    preds: Tensor  # (n, C, m): float32 or float64 scores, or int64 labels
    labels: Tensor  # int64, and 0 where not valid
    valid: Tensor
    refused: Tensor  # left out, but not through ignore_index
    nan: Tensor  # refused for a NaN score
    table_index: Tensor | int  # which table each row belongs to
    weights: Tensor  # 0 where not valid; int64 ones unless the batch is weighted
    tally: Tensor

    def with_invalid_scores_zeroed(self) -> "Rows":
        preds = self.preds.where(self.valid, 0)
        return Rows(preds, self.labels, self.valid, self.refused, self.nan, self.table_index, self.weights, self.tally)

    def in_one_table(self) -> "Rows":
        return Rows(self.preds, self.labels, self.valid, self.refused, self.nan, 0, self.weights, self.tally)


def widen(scores: Tensor) -> Tensor:
    return scores if scores.dtype == torch.float64 else scores.float()


def read_labels(labels: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Labels as int64 with 0 in place of the bad ones, and which are good."""
    if labels.is_floating_point():
        labels = labels.double() if limit > 2**24 and has_float64(labels.device) else widen(labels)
        good = (labels >= 0) & (labels < limit) & (labels == labels.floor())
    else:
        labels = labels.long()
        good = (labels >= 0) & (labels < limit)
    return torch.where(good, labels, 0).long(), good


def not_ignored(target: Tensor, ignore_index: int) -> Tensor:
    return (widen(target) if target.is_floating_point() else target.long()) != ignore_index


def bad_label(ignore_index: int | None) -> int:
    """One that no task has, and that is not ignored."""
    return -2 if ignore_index == -1 else -1


def bad_unless(is_good: Tensor, target: Tensor, ignore_index: int | None) -> Tensor:
    """The target with bad labels for each sample that is not good. Its ignored entries stay."""
    stays = spread_samples(is_good, target)
    if ignore_index is not None:
        stays = stays | ~not_ignored(target, ignore_index)
    return (target if target.is_floating_point() else target.long()).where(stays, bad_label(ignore_index))


def usable(weight: Tensor) -> Tensor:
    return (weight >= 0) & (weight < torch.inf)


def is_above(scores: Tensor) -> Tensor:
    return scores > HIGH


def is_outside(scores: Tensor) -> Tensor:
    """Of the range of probabilities, which shows that the scores are logits."""
    return (scores < LOW) | (scores > HIGH)


def is_far(scores: Tensor) -> Tensor:
    return (scores < NEAR_LOW) | (scores > NEAR_HIGH)


def piece_size(preds: Tensor) -> int:
    return 1 << (18 if preds.is_cpu else 24)


def screen(
    spec: KernelSpec, preds: Tensor, target: Tensor, groups: Tensor | None = None, weight: Tensor | None = None
) -> Iterator[Rows]:
    """Judges a batch in pieces, so that scratch memory does not grow with it."""
    n, c, m = spec.extent(preds, target)
    scored = spec.has_scores(preds, target)
    shape = (n, 1 if spec.multiclass else c, m)
    preds, target = preds.reshape(n, c, m), target.reshape(shape)
    groups = None if groups is None else groups.reshape(shape)
    weight = None if weight is None else weight.reshape(shape)
    table_index = None
    if spec.per_sample:
        table_index = torch.arange(n, device=preds.device).view(n, 1, 1).expand(shape)
    operands = (groups, weight, table_index)
    most = piece_size(preds)
    if torch.compiler.is_compiling() or n * c * m <= most:
        yield _screen(spec, scored, preds, target, *operands)
        return
    across = min(m, max(1, most // c))
    down = max(1, most // (c * across))
    # The scores are split, as the gradient of each slice would be as large as the batch.
    for i, samples in zip(range(0, n, down), preds.split(down)):
        for j, scores in zip(range(0, m, across), samples.split(across, 2) if across < m else [samples]):
            piece = (slice(i, i + down), slice(None), slice(j, j + across))
            yield _screen(spec, scored, scores, target[piece], *(x if x is None else x[piece] for x in operands))


def _screen(
    spec: KernelSpec,
    scored: bool,
    preds: Tensor,
    target: Tensor,
    groups: Tensor | None,
    weight: Tensor | None,
    table_index: Tensor | None,
) -> Rows:
    limit = spec.limit(preds.shape[1] if scored else None)
    labels, good = read_labels(target, limit)
    if groups is not None:
        table_index, known = read_labels(groups, spec.groups)
        good = good & known
    if weight is not None:
        good = good & usable(weight)
    live = torch.ones_like(good) if spec.ignore_index is None else not_ignored(target, spec.ignore_index)
    good = good & live
    outside = far = above = None
    if scored:
        preds = widen(preds)
        top = preds.amax(1, keepdim=True) if spec.multiclass else preds
        nan = good & (~(top > -torch.inf) if spec.multiclass else top.isnan())
        valid = good & ~nan
        if spec.evidence:
            outside, far, above = is_outside(preds), is_far(preds), is_above(top)
            if spec.from_logits is False:
                valid = valid & ~(outside.any(1, keepdim=True) if spec.multiclass else outside)
    else:
        preds, known = read_labels(preds, limit)
        valid, nan = good & known, torch.zeros_like(good)
    refused = live & ~valid
    nans = nan.sum()
    none = torch.zeros_like(nans)
    outside, far, above = (none if mask is None else (mask & valid).sum() for mask in (outside, far, above))
    tally = torch.stack([valid.sum(), refused.sum() - nans, nans, outside, far, none, none, above])
    weights = valid.long() if weight is None else torch.where(valid, weight.double(), 0)
    return Rows(preds, labels * valid, valid, refused, nan, 0 if table_index is None else table_index, weights, tally)


def settle_infinities(logits: Tensor) -> Tensor:
    """Float64 logits over axis 1, in which the +inf entries of a row have become equal finite winners."""
    logits = logits.double()
    winners = logits == torch.inf
    return torch.where(winners.any(1, keepdim=True), torch.where(winners, 0.0, -torch.inf), logits)


def log_odds(logits: Tensor) -> Tensor:
    """Each class's log-odds along axis 1. They rank like its softmax probability, but do not saturate."""
    may_hold_infinity = not logits.is_cpu or torch.compiler.is_compiling() or not logits.amax() < torch.inf
    wide = settle_infinities(logits) if may_hold_infinity else logits.to(torch.float64, copy=True)
    top, winner = wide.max(1, keepdim=True)
    others = wide.scatter_(1, winner, -torch.inf)
    second = others.amax(1, keepdim=True).nan_to_num(neginf=-1e300)
    shares = (others - second).exp_()
    rest = shares.sum(1, keepdim=True)
    # Against a class stand the winner, whose share of itself is 1, and all the others.
    against = shares.sub_(rest).mul_(-(second - top).exp()).add_(1).log_()
    odds = others.sub_(top).sub_(against)
    # Rounding to the scores' precision restores ties that the order of summation broke.
    return odds.scatter_(1, winner, top - second - rest.log()).to(logits.dtype)


def predict(spec: KernelSpec, rows: Rows) -> Tensor:
    """The class that each multiclass row predicts: its target if that is in the top k, else its argmax."""
    if not rows.preds.is_floating_point():
        return rows.preds
    best = rows.preds.max(1, keepdim=True).indices
    if spec.top_k == 1:
        return best
    own = rows.preds.gather(1, rows.labels)
    ahead = torch.where(class_indices(rows) < rows.labels, rows.preds >= own, rows.preds > own)
    return torch.where(ahead.sum(1, keepdim=True) < spec.top_k, rows.labels, best)


def class_indices(rows: Rows) -> Tensor:
    return torch.arange(rows.preds.shape[1], device=rows.preds.device).view(1, -1, 1)
