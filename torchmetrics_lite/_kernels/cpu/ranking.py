"""Exact curves: split the scores by label, sort each part by value, and merge. A value sort is vectorised."""

import numpy as np
import torch
from torch import Tensor

from .memory import kernel
from .threads import side_by_side


@kernel
def _split(scores: np.ndarray, labels: np.ndarray, parts: np.ndarray) -> tuple[int, int]:
    """Moves the positives to the front of `parts` and the negatives to its back, without a branch."""
    front, back = 0, len(parts) - 1
    for i in range(len(scores)):
        parts[front] = parts[back] = scores[i]
        front += labels[i] == 1
        back -= labels[i] == 0
    return front, back + 1


def _sorted_parts(scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    parts = np.empty(len(scores) + 1, scores.dtype)
    front, back = _split(scores, labels, parts)
    positives, negatives = parts[:front], parts[back:]
    if len(scores) > 1 << 16 and torch.get_num_threads() > 1:
        side_by_side([positives.sort, negatives.sort])
    else:
        positives.sort()
        negatives.sort()
    return positives, negatives


@kernel
def _count_pairs(few: np.ndarray, many: np.ndarray) -> int:
    """For each of `few`, the `many` below it plus those at or below it."""
    pairs = below = 0
    level, size = 0, len(many)
    for i in range(len(few)):
        score = few[i]
        if i == 0 or score != few[i - 1]:
            below = level
            # Eight comparisons at a time: a step-by-step merge waits on each one.
            while below + 8 <= size:
                passed = 0
                for j in range(8):
                    passed += many[np.uint64(below + j)] < score
                below += passed
                if passed < 8:
                    break
            while below < size and many[below] < score:
                below += 1
            level = below
            while level < size and many[level] == score:
                level += 1
        pairs += below + level
    return pairs


@kernel
def _merge(positives: np.ndarray, negatives: np.ndarray, cuts: np.ndarray, tp: np.ndarray, fp: np.ndarray) -> int:
    i, j, point = len(positives), len(negatives), -1
    previous = np.nan
    while i > 0 or j > 0:
        positive = positives[i - 1] if i > 0 else np.nan
        negative = negatives[j - 1] if j > 0 else np.nan
        take = (j == 0) | (positive > negative)
        score = positive if take else negative
        i, j = i - take, j - 1 + take
        point += score != previous
        cuts[point], tp[point], fp[point], previous = score, len(positives) - i, len(negatives) - j, score
    return point + 1


def rank(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    positives, negatives = _sorted_parts(scores.contiguous().numpy(), labels.contiguous().numpy())
    size = len(positives) + len(negatives)
    columns = np.empty(size, positives.dtype), np.empty(size), np.empty(size)
    points = _merge(positives, negatives, *columns)
    cuts, tp, fp = (torch.from_numpy(column[:points]) for column in columns)
    return cuts, tp, fp


def ordered_pairs(scores: Tensor, labels: Tensor) -> Tensor:
    found = []
    for row, marks in zip(scores.contiguous().numpy(), labels.contiguous().numpy()):
        positives, negatives = _sorted_parts(row, marks)
        p, n = len(positives), len(negatives)
        pairs = _count_pairs(positives, negatives) if p <= n else 2 * p * n - _count_pairs(negatives, positives)
        found.append((pairs, p, n))
    return torch.from_numpy(np.array(found).T)
