"""The ranks in torch operations."""

import torch
from torch import Tensor

from ..screening import Rows, screen
from .options import Ranks, RankSpec


def _of_whole_ranking(scores: Tensor, valid: Tensor, relevant: Tensor) -> Tensor:
    """A tie counts against the model."""
    scores, order = (-scores).sort(-1)
    valid, relevant = valid.gather(-1, order), relevant.gather(-1, order)
    last_tie = torch.searchsorted(scores, scores, right=True) - 1
    ranks, hits = (mask.cumsum(-1, dtype=torch.float64).gather(-1, last_tie) * relevant for mask in (valid, relevant))
    labels, positives = valid.sum(-1), relevant.sum(-1)
    precision = ((hits / ranks).nansum(-1) / positives).nan_to_num(1)
    loss = ((ranks - hits).sum(-1) / (positives * (labels - positives))).nan_to_num(0)
    return torch.stack([torch.ones_like(loss), ranks.amax(-1), precision, loss], 1)


def _of_best(scores: Tensor, valid: Tensor, relevant: Tensor, depth: int) -> Tensor:
    """Of tied labels the lower index wins, which `topk` alone does not promise."""
    scores, labels = scores.where(valid, -torch.inf), scores.shape[1]
    last = scores.topk(depth).values[:, -1:]
    earliness = torch.arange(labels, 0, -1, dtype=torch.int32, device=scores.device)
    claims = earliness.where(scores <= last, earliness + labels) * (valid & (scores >= last))
    chosen = claims.topk(depth).indices
    best = chosen.gather(1, scores.gather(1, chosen).argsort(dim=1, descending=True, stable=True))
    positives = relevant.sum(1, keepdim=True, dtype=torch.float64)
    return torch.cat([torch.ones_like(positives), positives, relevant.gather(1, best).double()], 1)


def _of_piece(spec: RankSpec, rows: Rows) -> Ranks:
    scores, valid, relevant = rows.preds[..., 0], rows.valid[..., 0], rows.labels[..., 0] == 1
    if spec.options.depth is None:
        found = _of_whole_ranking(scores.where(valid, 0).contiguous(), valid, relevant)
    else:
        found = _of_best(scores, valid, relevant, spec.options.depth)
    counted = valid.sum(1)
    return Ranks(rows.tally, counted, found * ((counted > 0)[:, None] & ~rows.refused.any(1)))


def ranks(spec: RankSpec, scores: Tensor, target: Tensor) -> Ranks:
    pieces = [_of_piece(spec, rows) for rows in screen(spec, scores, target)]
    tally = torch.stack([piece.tally for piece in pieces]).sum(0)
    return Ranks(tally, torch.cat([piece.rows for piece in pieces]), torch.cat([piece.found for piece in pieces]))
