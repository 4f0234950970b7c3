"""Which rows of a batch count, as in `screening.py`. A mask that would be true throughout is None."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import count_nonzero

from ..batch import Batch
from ..spec import ABOVE, BAD, COUNTED, FAR, HIGH, LOW, NAN, NEAR_HIGH, NEAR_LOW, OUTSIDE, TALLY, KernelSpec
from .arrays import View, widen

Mask: TypeAlias = np.ndarray | None
_PIECE = 1 << 15  # scores, so that the temporaries stay in the cache


class Rows(NamedTuple):
    """A screened piece of a batch. Arrays are (examples,), or (examples, classes) where the input has that axis."""

    given: np.ndarray  # preds as they came
    preds: np.ndarray  # float32 or float64 scores, or int64 labels; 0 where not valid
    best: Any  # for multiclass rows, the class of the highest score
    labels: np.ndarray  # int64; 0 where not `labelled`
    labelled: Mask  # The target is a label, and is not ignored.
    live: Mask  # not ignored
    valid: Mask
    table_index: np.ndarray | None  # which table each row belongs to
    weights: np.ndarray | None  # float64; 0 where not valid
    tally: np.ndarray


def _unless_all(mask: np.ndarray) -> Mask:
    return None if count_nonzero(mask) == mask.size else mask


def _both(first: Mask, second: Mask) -> Mask:
    return first if second is None else second if first is None else first & second


def _count(mask: Mask, rows: int) -> int:
    return rows if mask is None else int(count_nonzero(mask))


def _zero_unless(mask: Mask, values: np.ndarray) -> np.ndarray:
    return values if mask is None else np.where(mask if mask.ndim == values.ndim else mask[:, None], values, 0)


def _read_labels(given: np.ndarray, limit: int) -> tuple[np.ndarray, Mask]:
    labels = given.astype(np.int64, copy=False)
    good = labels.view(np.uint64) < limit  # A negative label is a huge one here.
    if given.dtype.kind == "f":
        good &= labels == given
    return labels, _unless_all(good)


def at_class(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each row's score of one class."""
    chosen: np.ndarray = scores[np.arange(len(scores)), classes]
    return chosen


def _tally_evidence(scores: np.ndarray, top: np.ndarray, tally: np.ndarray) -> None:
    below, above = count_nonzero(scores < LOW), count_nonzero(top > HIGH)
    if below:
        tally[OUTSIDE], tally[FAR] = below, count_nonzero(scores < NEAR_LOW)
    if above:
        tally[ABOVE] = above
        tally[OUTSIDE] += above if top is scores else count_nonzero(scores > HIGH)
        tally[FAR] += count_nonzero(scores > NEAR_HIGH)


def _screen_scores(spec: KernelSpec, scores: np.ndarray, good: Mask, tally: np.ndarray) -> tuple[np.ndarray, Any, Mask]:
    """The scores, each row's best class, and which rows are valid."""
    best = scores.argmax(1) if spec.multiclass else None  # A NaN wins.
    top = scores if best is None else at_class(scores, best)
    is_number = _unless_all(top == top if best is None else top > -np.inf)
    valid = _both(good, is_number)
    if is_number is not None:
        tally[NAN] = _count(good, top.size) - _count(valid, top.size)
    if spec.evidence and spec.from_logits is False:
        inside: Any = _unless_all((scores >= LOW) & (scores <= HIGH))
        valid = _both(valid, inside if inside is None or best is None else inside.all(1))
    scores = _zero_unless(valid, scores)
    if spec.evidence and spec.from_logits is not False:
        _tally_evidence(scores, scores if best is None else _zero_unless(valid, top), tally)
    return scores, best, valid


def _pieces(shape: tuple[int, ...], most: int) -> list[tuple[Any, ...]]:
    """Indices that cut an array of that shape into pieces of at most so many elements, in order."""
    inner = math.prod(shape[1:])
    if inner > most:
        within = _pieces(shape[1:], most)
        return [(first, *rest) for first in range(shape[0]) for rest in within]
    step = most // inner
    return [(slice(first, first + step),) for first in range(0, shape[0], step)]


class Reader:
    """Screens any batch of one layout, piece by piece."""

    def __init__(self, spec: KernelSpec, batch: Batch) -> None:
        preds, target = batch.preds, batch.target
        self._is_scored, classes = spec.has_scores(preds, target), spec.extent(preds, target)[1]
        self._limit = spec.limit(classes if self._is_scored else None)
        preds_have_classes = self._is_scored if spec.multiclass else spec.class_axis
        self._preds = View(preds, preds_have_classes)
        self._target, self._groups, self._weight = (
            None if x is None else View(x, spec.class_axis) for x in (target, batch.groups, batch.weight)
        )
        self._preds_shape, self._shape = ((-1, classes) if x else (-1,) for x in (preds_have_classes, spec.class_axis))
        examples = (len(target), *target.shape[1 + spec.class_axis :])
        self.pieces = _pieces(examples, max(1, _PIECE // classes))
        self._row_shape = (*examples, classes) if spec.class_axis else examples

    def _samples(self) -> np.ndarray:
        samples, *further = self._row_shape
        numbers = np.arange(samples)
        return np.broadcast_to(numbers.reshape(samples, *[1] * len(further)), self._row_shape) if further else numbers

    def __call__(self, spec: KernelSpec, batch: Batch, by_sample: bool) -> Iterator[Rows]:
        """With `by_sample`, each row's table is that of its sample."""
        preds, target = self._preds(batch.preds), self._target(batch.target)  # type: ignore[misc]
        groups = None if self._groups is None else self._groups(batch.groups)  # type: ignore[arg-type]
        weight = None if self._weight is None else self._weight(batch.weight)  # type: ignore[arg-type]
        samples, shape = self._samples() if by_sample else None, self._shape
        for piece in self.pieces:
            yield self._screen(
                spec,
                preds[piece].reshape(self._preds_shape),
                widen(target[piece].reshape(shape)),
                None if groups is None else widen(groups[piece].reshape(shape)),
                None if weight is None else widen(weight[piece].reshape(shape)).astype(np.float64),
                None if samples is None else samples[piece].reshape(shape),
            )

    def _screen(
        self,
        spec: KernelSpec,
        given: np.ndarray,
        target: np.ndarray,
        groups: np.ndarray | None,
        weights: np.ndarray | None,
        table_index: np.ndarray | None,
    ) -> Rows:
        tally, live = np.zeros(TALLY, np.int64), None
        labels, labelled = _read_labels(target, self._limit)
        if spec.ignore_index is not None:
            live = _unless_all((target if target.dtype.kind == "f" else labels) != spec.ignore_index)
        good = labelled = _both(labelled, live)
        if groups is not None:
            table_index, known = _read_labels(groups, spec.groups)
            table_index, good = _zero_unless(known, table_index), _both(good, known)
        if weights is not None:
            good = _both(good, _unless_all((weights >= 0) & (weights < np.inf)))
        if self._is_scored:
            preds, best, valid = _screen_scores(spec, widen(given), good, tally)
        else:
            preds, known = _read_labels(widen(given), self._limit)
            valid = _both(good, known)
            preds = best = _zero_unless(valid, preds)
        tally[COUNTED] = counted = _count(valid, labels.size)
        if valid is not live:
            tally[BAD] = _count(live, labels.size) - counted - tally[NAN]
        weights = None if weights is None else _zero_unless(valid, weights)
        return Rows(
            given, preds, best, _zero_unless(labelled, labels), labelled, live, valid, table_index, weights, tally
        )
