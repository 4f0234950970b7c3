"""What the loss kernels share: the way from a tile of rows to the running sums."""

from typing import Any

import numpy as np

from ..numba_blocks.elementary import use_widest_vectors
from ..numba_blocks.memory import convert, inner, record_reader, summing, tile
from ..numba_blocks.tiles import BAD_LABEL, load_labels, load_numbers
from ..numba_runtime.records import FLOAT64
from ..tally import DOUBLE
from .records import LOSS_PLAN

loss_plan_at = record_reader(LOSS_PLAN)


@inner
def clamp(value: Any, least: Any) -> Any:
    """Into [least, 1 - least], in the precision of `value`."""
    low, high = convert(least, value), convert(1 - least, value)
    value = value if value > low else low
    return value if value < high else high


@inner
def load_targets(plan: Any, target: int, weight: int, start: int, count: int, labels: Any, weights: Any) -> None:
    """Fills `labels`, and `weights` if there are any. A row whose weight is not usable gets a bad label."""
    load_labels(target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), labels)
    if weight:
        load_numbers(weight, plan.weight, start, count, weights)
        for i in range(count):
            usable = (weights[i] >= 0) & (weights[i] < np.inf)
            labels[i] = labels[i] if usable else min(labels[i], np.int32(BAD_LABEL))


@summing
def add_losses(losses: Any, labels: Any, weight: int, weights: Any, count: int, sums: Any) -> None:
    """A row of weight 0 adds nothing, even if its loss is infinite."""
    use_widest_vectors()
    rows = total = 0.0
    for i in range(count):
        factor = weights[i] if weight else 1.0
        counts = (labels[i] >= 0) & (factor > 0)
        loss = factor * losses[i]
        rows += factor if counts else 0.0
        total += loss if counts else 0.0
    sums[0] += rows
    sums[1] += total


@inner
def add_to_bins(
    bins: int, confidences: Any, hits: Any, labels: Any, weight: int, weights: Any, count: int, like: Any, sums: Any
) -> None:
    """A confidence and the edge nearest to it are compared in the precision of the scores."""
    places = tile(np.int32)
    for i in range(count):
        nearest = np.rint(clamp(confidences[i], 0.0) * bins)
        below = convert(confidences[i], like) < convert(nearest / bins, like)
        places[i] = min(np.int32(np.int32(nearest) - below), np.int32(bins - 1))
    for i in range(count):
        if labels[i] >= 0:
            place, factor = places[i], weights[i] if weight else 1.0
            sums[place] += factor
            sums[bins + place] += factor * hits[i]
            sums[2 * bins + place] += factor * confidences[i]


@summing
def add_binary_support(labels: Any, weight: int, weights: Any, count: int, support: Any) -> None:
    if weight:
        negatives = positives = 0.0
        for i in range(count):
            negatives += weights[i] if labels[i] == 0 else 0.0
            positives += weights[i] if labels[i] == 1 else 0.0
    else:
        zeros = ones = np.int32(0)
        for i in range(count):
            zeros, ones = np.int32(zeros + (labels[i] == 0)), np.int32(ones + (labels[i] == 1))
        negatives, positives = np.float64(zeros), np.float64(ones)
    support[0] += negatives
    support[1] += positives


@inner
def add_support(labels: Any, weight: int, weights: Any, count: int, support: Any) -> None:
    for i in range(count):
        if labels[i] >= 0:
            support[labels[i]] += weights[i] if weight else 1.0


@inner
def note_precision(plan: Any, share: Any) -> None:
    """If the scores are float64, the first share of a batch says so."""
    share.table[DOUBLE] = (share.begin == 0) & (plan.preds.kind == FLOAT64)
