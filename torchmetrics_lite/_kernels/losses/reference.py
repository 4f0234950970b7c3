"""The losses in torch operations that keep a graph."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from ..._common.devices import is_traced
from ..batch import SUMS, SUPPORT, TABLE, Batch, Staged, State, staged_sums
from ..screening import Rows, is_outside, screen, settle_infinities
from ..tally import DOUBLE, OUTSIDE, UNNORMALISED, sum_tolerance
from .options import (
    BRIER,
    CALIBRATION,
    HINGE,
    LOG,
    UNCLIPPED_LOG,
    LossSpec,
    readings,
    support_cells,
    wants_distributions,
)


def _surely(condition: Tensor) -> bool:
    """Whether it holds everywhere, if looking costs nothing. It only ever spares work."""
    return condition.is_cpu and not is_traced() and bool(condition.all())


def _over_classes(softmax: Callable[..., Tensor], logits: Tensor) -> Tensor:
    """In float64, and along the last axis, where torch is several times faster."""
    if not _surely(logits.detach().amax(1) < torch.inf):
        logits = settle_infinities(logits)
    return softmax(logits.mT, -1, dtype=torch.float64).mT


def _truth(spec: LossSpec, rows: Rows) -> Tensor:
    """Whether each score is that of the true class."""
    if not spec.multiclass:
        return rows.labels == 1
    return rows.labels == torch.arange(rows.preds.shape[1], device=rows.preds.device).view(-1, 1)


def _probabilities(spec: LossSpec, rows: Rows, logits: bool) -> Tensor:
    if not logits:
        return rows.preds.double().clamp(0, 1)
    return _over_classes(torch.softmax, rows.preds) if spec.multiclass else rows.preds.double().sigmoid()


def _log_losses(spec: LossSpec, rows: Rows, logits: bool) -> Tensor:
    if spec.multiclass:
        if logits:
            return -_over_classes(torch.log_softmax, rows.preds).gather(1, rows.labels)
        own = rows.preds.gather(1, rows.labels).double()
    else:
        scores, truth = rows.preds.double(), _truth(spec, rows)
        if logits:
            return -logsigmoid(scores.where(truth, -scores))
        own = scores.where(truth, 1 - scores)
    if spec.options.measure == UNCLIPPED_LOG:  # The logarithm of 0 would turn every gradient into NaN.
        return -own.clamp(max=1).where(own > 0, 1).log().where(own > 0, -torch.inf)
    least = torch.finfo(rows.preds.dtype).eps
    return -own.clamp(least, 1 - least).log()


def _brier_losses(spec: LossSpec, rows: Rows, logits: bool) -> Tensor:
    probabilities = _probabilities(spec, rows, logits)
    if not spec.multiclass:
        return (probabilities - rows.labels) ** 2
    errors = probabilities.scatter_add(1, rows.labels, probabilities.new_full(rows.labels.shape, -1))
    losses = errors.square().sum(1, keepdim=True)
    return losses / 2 if spec.classes == 2 else losses  # As in scikit-learn, two classes give the binary score.


def _hinge_losses(spec: LossSpec, rows: Rows, logits: bool) -> Tensor:
    scores = _probabilities(spec, rows, logits)
    if not spec.multiclass or spec.options.one_vs_all:
        margins = scores.where(_truth(spec, rows), -scores)
    else:
        margins = scores.gather(1, rows.labels) - scores.scatter(1, rows.labels, -1).amax(1, keepdim=True)
    return (1 - margins) ** 2 if spec.options.squared else 1 - margins


def _soft_losses(spec: LossSpec, rows: Rows, shares: Tensor, logits: bool) -> Tensor:
    """The log loss or the Brier score against a distribution over the classes."""
    shares = shares.double().where(rows.valid, 0)
    if spec.options.measure == BRIER:
        losses = (_probabilities(spec, rows, logits) - shares).square().sum(1, keepdim=True)
        return losses / 2 if spec.classes == 2 else losses
    least = torch.finfo(rows.preds.dtype).eps
    logs = settle_infinities(rows.preds).log_softmax(1) if logits else rows.preds.double().clamp(least, 1 - least).log()
    return -(shares * logs.where(shares > 0, 0)).sum(1, keepdim=True)


_LOSSES = {LOG: _log_losses, UNCLIPPED_LOG: _log_losses, BRIER: _brier_losses, HINGE: _hinge_losses}


def _calibration_sums(spec: LossSpec, rows: Rows, logits: bool) -> Tensor:
    bins = spec.options.bins
    confidence, hits = _probabilities(spec, rows, logits), rows.labels == 1
    if spec.multiclass:
        confidence, hits = confidence.amax(1, keepdim=True), rows.preds.max(1, keepdim=True).indices == rows.labels
    # Edges are rounded like thresholds, so that a float32 score of 0.7 is not below an edge of 0.7.
    edges = (torch.arange(1, bins, dtype=torch.float64, device=hits.device) / bins).to(rows.preds.dtype)
    index = torch.bucketize(confidence.to(edges.dtype).flatten(), edges, right=True)
    columns = torch.stack([torch.ones_like(confidence), hits, confidence]) * rows.weights
    if not isinstance(rows.table_index, Tensor):
        return columns.new_zeros(3, bins).index_add_(1, index, columns.flatten(1)).flatten()
    index += rows.table_index.flatten() * bins
    sums = columns.new_zeros(3, spec.groups * bins).index_add_(1, index, columns.flatten(1))
    return sums.view(3, spec.groups, bins).movedim(1, 0).flatten(1)


def _sums(spec: LossSpec, rows: Rows, shares: Tensor | None, logits: bool) -> Tensor:
    """One reading's sums, over rows whose scores are 0 where they are not valid."""
    if spec.options.measure == CALIBRATION:
        return _calibration_sums(spec, rows, logits)
    measure = _LOSSES[spec.options.measure]
    losses = measure(spec, rows, logits) if shares is None else _soft_losses(spec, rows, shares, logits)
    # A row of weight 0 adds nothing, even if its loss is infinite.
    losses = losses.where(rows.weights > 0, 0) * rows.weights
    if not isinstance(rows.table_index, Tensor):
        return torch.cat([rows.weights.sum((0, 2)), losses.sum((0, 2))])
    by_sample = torch.cat([rows.weights.sum(2), losses.sum(2)], 1)
    return by_sample.new_zeros(spec.groups, by_sample.shape[1]).index_add_(0, rows.table_index[:, 0, 0], by_sample)


def _tally(spec: LossSpec, rows: Rows) -> Tensor:
    tally = rows.tally.clone()
    if wants_distributions(spec):
        scores = rows.preds.detach()
        plausible = ~(is_outside(scores.amin(1, keepdim=True)) | is_outside(scores.amax(1, keepdim=True)))
        off = (scores.sum(1, keepdim=True) - 1).abs() > sum_tolerance(scores.shape[1])
        tally[UNNORMALISED] = (off & plausible & rows.valid).sum()
    return tally


def _support(spec: LossSpec, rows: Rows, shares: Tensor | None = None) -> Tensor:
    weights = rows.weights.double()
    if shares is None:
        return weights.new_zeros(support_cells(spec) + 1).index_add(0, rows.labels.flatten(), weights.flatten())
    shares = shares.double().where(rows.valid, 0)
    shortfall = (weights * (1 - shares.square().sum(1, keepdim=True))).sum()
    return torch.cat([(shares * weights).sum((0, 2)), shortfall[None]])


def summarise(spec: LossSpec, batch: Batch) -> dict[str, Tensor]:
    """A batch's own tally and differentiable sums. With a group for each sample, the sums are by group."""
    preds, target, distribution = batch.preds, batch.target, batch.extra
    tallies, sums, supports = [], [], []
    # A distribution has the shape of the scores, so it is cut into the same pieces.
    pieces = None if distribution is None else screen(spec, distribution, target)
    for rows in screen(spec, preds, target, batch.groups, batch.weight):
        shares = None if pieces is None else next(pieces).preds
        if not _surely(rows.valid):
            rows = rows.with_invalid_scores_zeroed()
        tallies.append(_tally(spec, rows))
        if support_cells(spec):
            supports.append(_support(spec, rows, shares))
        if spec.from_logits is None and _surely(rows.tally[OUTSIDE] > 0):
            sums.append(pad(_sums(spec, rows, shares, True).unsqueeze(-2), (0, 0, 1, 0)))
        else:
            sums.append(torch.stack([_sums(spec, rows, shares, logits) for logits in readings(spec)], -2))
    tally = sum(tallies[1:], tallies[0])
    if preds.dtype == torch.float64:
        tally[DOUBLE] += 1
    support = {SUPPORT: sum(supports[1:], supports[0])} if supports else {}
    return {TABLE: tally, SUMS: sum(sums[1:], sums[0]), **support}


def stage_every_reading(spec: LossSpec, batch: Batch, state: State) -> Staged:
    """As `stage`, but it never spares the sums for probabilities, so that one batch proves both readings."""
    own = {name: torch.zeros_like(cells) for name, cells in state.items()}
    for rows in screen(spec, batch.preds, batch.target, None, batch.weight):
        rows = rows.with_invalid_scores_zeroed()
        own[TABLE] += _tally(spec, rows)
        own[SUMS] += torch.stack([_sums(spec, rows, None, logits) for logits in readings(spec)])
        if support_cells(spec):
            own[SUPPORT] += _support(spec, rows)
    own[TABLE][DOUBLE] += batch.preds.dtype == torch.float64
    return staged_sums(state, own)


def stage(spec: LossSpec, batch: Batch, state: State) -> Staged:
    return staged_sums(state, summarise(spec, batch))
