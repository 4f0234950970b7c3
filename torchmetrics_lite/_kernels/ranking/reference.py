"""Exact curves by torch's sort."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from .options import ORDERED_PAIRS, WEIGHTED_SHARE, Measure


def rank(scores: Tensor, labels: Tensor, weights: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct scores, descending, with the positives and the negatives at or above each. Other labels drop."""
    keep = (labels == 0) | (labels == 1)
    if weights is not None:
        keep &= weights > 0
    if not keep.all():
        scores, labels, weights = scores[keep], labels[keep], None if weights is None else weights[keep]
    scores, order = scores.sort(descending=True)
    ends_run = torch.ones_like(scores, dtype=torch.bool)
    ends_run[:-1] = scores[1:] != scores[:-1]
    last = ends_run.nonzero()[:, 0]
    positive = labels[order].double()
    if weights is None:
        tp = positive.cumsum(0)[last]
        return scores[last], tp, last + 1 - tp
    weights = weights[order]
    return scores[last], (weights * positive).cumsum(0)[last], (weights * (1 - positive)).cumsum(0)[last]


def ordered_pairs(scores: Tensor, labels: Tensor) -> Tensor:
    """Per row of (C, N): twice the positive-negative pairs in the right order plus the ties, positives, negatives."""
    # Dropped rows go to the end, where they are below no other.
    scores, order = scores.where((labels == 0) | (labels == 1), torch.inf).sort(1)
    labels = labels.gather(1, order)
    positive, negative = labels == 1, labels == 0
    lower = torch.searchsorted(scores, scores)
    lower_negatives = negative.cumsum(1).sub_(negative.view(torch.int8)).gather(1, lower)
    positives, negatives = positive.sum(1), negative.sum(1)
    # All pairs, plus the negatives below each positive, less the positives below each negative.
    surplus = lower_negatives.mul_(positive | negative).sub_(lower.mul_(negative)).sum(1)
    return torch.stack([positives * negatives + surplus, positives, negatives])


def weighted_share(scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Per row of (C, N): the weighted share of positive-negative pairs in the right order, positives, negatives.

    A tie counts half. The share is of no use where there are no such pairs.
    """
    found = []
    for row in zip(scores, labels, weights):
        tp, fp = (pad(counts, (1, 0)) for counts in rank(*row)[1:])
        found.append(torch.stack([torch.trapezoid(tp / tp[-1], fp / fp[-1]), tp[-1], fp[-1]]))
    return torch.stack(found, 1)


def of_sorted(measure: Measure, *rows: Any) -> Any:
    if measure is ORDERED_PAIRS:
        return ordered_pairs(*rows)
    return weighted_share(*rows) if measure is WEIGHTED_SHARE else rank(*rows)
