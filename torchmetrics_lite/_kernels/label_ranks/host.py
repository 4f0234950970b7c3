"""The ranks in NumPy, for a batch without bad, NaN or ignored entries."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from ..addresses import LeftToTorchError
from .options import MOST_POSITIVES, HostArrays, Ranks, RankSpec, of_clean_batch, width

_MOST_LABELS = 255  # that are compared pair by pair, and counted in a byte
_PIECE = 1 << 17  # scores, so that the temporaries stay in the cache
_STRETCHES = 8  # of an example's scores, for each label that is asked for


def _true_labels(target: np.ndarray) -> np.ndarray:
    relevant: np.ndarray = target == 1
    if np.count_nonzero(relevant) != np.count_nonzero(target):
        raise LeftToTorchError
    return relevant


def _of_all_pairs(scores: np.ndarray, relevant: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each example's worst rank, its summed precision, and its pairs in the wrong order."""
    scores, relevant = np.ascontiguousarray(scores.T), np.ascontiguousarray(relevant.T)
    ranks, hits = np.zeros((2, *scores.shape), np.uint8)
    for own, is_true in zip(scores, relevant):
        is_ahead = own >= scores
        ranks += is_ahead.view(np.uint8)
        hits += (is_ahead & is_true).view(np.uint8)
    hits *= relevant
    precision = (hits / ranks).sum(0)
    ranks *= relevant
    return ranks.max(0), precision, (ranks - hits).sum(0)


def _of_true_labels(scores: np.ndarray, relevant: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same where those are few."""
    places, count = np.flatnonzero(relevant), len(scores)
    examples = places // scores.shape[1]
    if len(places) > MOST_POSITIVES * count:
        raise LeftToTorchError
    ranks, hits = np.empty((2, len(places)), np.int64)
    step = max(_PIECE // scores.shape[1], 1)
    for piece in (slice(start, start + step) for start in range(0, len(places), step)):
        is_ahead = scores[examples[piece]] >= scores.ravel()[places[piece], None]
        ranks[piece], hits[piece] = (mask.sum(1, np.int32) for mask in (is_ahead, is_ahead & relevant[examples[piece]]))
    np.maximum.at(worst := np.zeros(count, np.int64), examples, ranks)
    return worst, np.bincount(examples, hits / ranks, count), np.bincount(examples, ranks - hits, count)


def _measure(scores: np.ndarray, relevant: np.ndarray, found: np.ndarray) -> None:
    if np.isnan(scores).any():
        raise LeftToTorchError
    labels, positives = scores.shape[1], np.einsum("ij->i", relevant, dtype=np.int64)
    is_dense = labels <= _MOST_LABELS and 4 * positives.sum() > relevant.size
    found[:, 1], precision, wrong = (_of_all_pairs if is_dense else _of_true_labels)(scores, relevant)
    found[:, 2] = np.where(positives > 0, precision / np.maximum(positives, 1), 1)
    found[:, 3] = wrong / np.maximum(positives * (labels - positives), 1)


def _find_best(scores: np.ndarray, relevant: np.ndarray, found: np.ndarray) -> None:
    """The best scores are at least as high as that many of the stretches' peaks, which leaves few to be sorted."""
    (examples, labels), depth = scores.shape, found.shape[1] - 2
    peaks = np.maximum.reduceat(scores, np.arange(0, labels, max(labels // (_STRETCHES * depth), 1)), 1)
    peaks.sort()
    if np.isnan(peaks[:, -1]).any():
        raise LeftToTorchError
    places = np.flatnonzero(scores >= peaks[:, -depth, None])
    places = places[np.lexsort((-scores.ravel()[places], places // labels))]
    firsts = np.searchsorted(places // labels, np.arange(examples))
    found[:, 1] = np.bincount(np.flatnonzero(relevant) // labels, minlength=examples)
    found[:, 2:] = relevant.ravel()[places[firsts[:, None] + np.arange(depth)]]


def _launch(spec: RankSpec, scores: Tensor, target: Tensor) -> Ranks:
    arrays, (examples, labels) = HostArrays(spec, scores, target), scores.shape
    found, step = np.ones((examples, width(spec))), max(_PIECE // labels, 1)
    fill = _measure if spec.options.depth is None else _find_best
    for piece in (slice(start, start + step) for start in range(0, examples, step)):
        fill(arrays.scores[piece], _true_labels(arrays.target[piece]), found[piece])
    return of_clean_batch(np.full(examples, labels), found)


def plan(spec: RankSpec, _scores: Tensor, _target: Tensor) -> Callable[..., Ranks] | None:
    return None if spec.ignore_index in (0, 1) else _launch
