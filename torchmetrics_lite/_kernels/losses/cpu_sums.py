"""What the loss kernels share: their plan, and the way from a tile of rows to the running sums."""

from typing import Any

import numpy as np

from ..numba_runtime.elementary import use_widest_vectors
from ..numba_runtime.memory import FLOAT64, VIEW, convert, inner, pointer, record_reader, summing
from ..numba_runtime.tiles import BAD_LABEL, load_labels, load_numbers
from ..spec import DOUBLE

ROWS = 512  # in a tile, so that all that is kept about them stays in the nearest cache

# `preds` goes row by row, and `planes` class by class. `probabilities` and `logits` say which readings there are,
# and the sums for logits begin at `logit_start` of all `cells`. With `keeps`, a tile's planes are gathered only once.
_NUMBERS = "classes rows tile keeps limit ignore has_ignore strict probabilities logits logit_start cells"
_NUMBERS += " log unclipped brier hinge squared one_vs_all bins halved distributions"
LOSS_PLAN = np.dtype(
    [(name, VIEW) for name in ("preds", "planes", "target", "weight")]
    + [(name, np.int64) for name in _NUMBERS.split()]
    + [("epsilon", np.float64)]
)
loss_plan_at = record_reader(LOSS_PLAN)


@inner
def clamp(value: Any, least: Any) -> Any:
    """Into [least, 1 - least], in the precision of `value`."""
    low, high = convert(least, value), convert(1 - least, value)
    value = value if value > low else low
    return value if value < high else high


@inner
def load_targets(plan: Any, target: int, weight: int | None, start: int, count: int, labels: Any, weights: Any) -> None:
    """Fills `labels`, and `weights` if there are any. A row whose weight is not usable gets a bad label."""
    load_labels(target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), labels)
    if weight is not None:
        load_numbers(weight, plan.weight, start, count, weights)
        for i in range(count):
            usable = (weights[i] >= 0) & (weights[i] < np.inf)
            labels[i] = labels[i] if usable else min(labels[i], np.int32(BAD_LABEL))


@summing
def add_losses(losses: Any, labels: Any, weight: int | None, weights: Any, count: int, sums: Any) -> None:
    """A row of weight 0 adds nothing, even if its loss is infinite."""
    use_widest_vectors()
    rows = total = 0.0
    for i in range(count):
        factor = 1.0 if weight is None else weights[i]
        counts = (labels[i] >= 0) & (factor > 0)
        loss = factor * losses[i]
        rows += factor if counts else 0.0
        total += loss if counts else 0.0
    sums[0] += rows
    sums[1] += total


@inner
def add_to_bins(
    bins: int, confidences: Any, hits: Any, labels: Any, count: int, places: Any, like: Any, sums: Any
) -> None:
    """A confidence and the edge nearest to it are compared in the precision of the scores."""
    for i in range(count):
        nearest = np.rint(clamp(confidences[i], 0.0) * bins)
        below = convert(confidences[i], like) < convert(nearest / bins, like)
        places[i] = min(np.int32(np.int32(nearest) - below), np.int32(bins - 1))
    for i in range(count):
        if labels[i] >= 0:
            place = places[i]
            sums[place] += 1
            sums[bins + place] += hits[i]
            sums[2 * bins + place] += confidences[i]


@inner
def open_tally(plan: Any, begin: int, tally: np.ndarray) -> Any:
    """A pointer to it. If the scores are float64, the first share of a batch says so."""
    tally[DOUBLE] = (begin == 0) & (plan.preds.kind == FLOAT64)
    return pointer(tally.ctypes.data, 0, np.int64)
