"""A multiclass row as the three numbers that its confidence needs, whether it holds logits or probabilities."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ..batch import LABELS, SCORES, WEIGHTED_STATES
from ..screening import piece_size, widen

HIGHEST, LOG_ODDS, LOWEST = range(WIDTH := 3)  # LOG_ODDS are those of the predicted class, if the scores are logits.


def _of_piece(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    scores = widen(scores)
    highest, predicted = scores.max(1, keepdim=True)
    gaps = (scores - highest).nan_to_num_(0, neginf=-torch.inf)  # Equal infinities have none.
    log_odds = -gaps.scatter_(1, predicted, -torch.inf).logsumexp(1)
    hits = (predicted[:, 0] == labels).to(torch.int8).where(labels >= 0, -1)
    return torch.stack([highest[:, 0], log_odds, scores.amin(1)], 1), hits


def narrowed(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """The rows, and for each 1 if it is right, 0 if it is wrong, and -1 if its label leaves it out."""
    step = max(1, piece_size(scores) // scores.shape[1])
    rows, hits = map(torch.cat, zip(*map(_of_piece, scores.split(step), labels.split(step))))
    return rows, hits


def with_narrow_rows(values: Mapping[str, Any]) -> dict[str, Any]:
    """States of kept scores, in which each piece that is wider than a narrowed one has become that."""
    found = dict(values)
    for scores, labels in ((SCORES, LABELS), WEIGHTED_STATES[:2]):
        pieces = list(zip(found.get(scores, ()), found.get(labels, ())))
        if any(piece.ndim == 2 and piece.shape[1] > WIDTH for piece, _ in pieces):
            found[scores], found[labels] = map(list, zip(*(narrowed(*piece) for piece in pieces)))
    return found
