"""The ranks in torch operations."""

import torch
from torch import Tensor
from torch.nn.functional import pad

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
    """Tied labels share their places. Only the last tie can reach beyond the best."""
    scores = scores.where(valid, -torch.inf)
    best, chosen = scores.topk(depth)
    hits = pad(relevant.gather(1, chosen).cumsum(1, dtype=torch.float64), (1, 0))
    tie_start, tie_end = (torch.searchsorted(-best, -best, right=right) for right in (False, True))
    shares = (hits.gather(1, tie_end) - hits.gather(1, tie_start)) / (tie_end - tie_start)
    is_last = scores == best[:, -1:]
    last_share = (is_last & relevant).sum(1, keepdim=True, dtype=torch.float64) / is_last.sum(1, keepdim=True)
    shares = shares.where(tie_end < depth, last_share).where(best > -torch.inf, 0)
    positives = relevant.sum(1, keepdim=True, dtype=torch.float64)
    return torch.cat([torch.ones_like(positives), positives, shares], 1)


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
