"""The cells in which every kernel tallies its rows, and the limits by which it judges them."""

from typing import Any

# The tally: rows counted, rows with a bad label, rows with a NaN score, counted scores outside the probability range,
# and those of them that are also outside the near range. DOUBLE counts batches of float64 scores, UNNORMALISED a loss's
# rows whose scores do not sum to 1, and ABOVE the counted rows with a score above the probability range. A comparison
# keeps its second model's OUTSIDE and FAR in the last two instead.
COUNTED, BAD, NAN, OUTSIDE, FAR, DOUBLE, UNNORMALISED, ABOVE = range(8)
OTHER_OUTSIDE = UNNORMALISED
# Plain values have no scale. These count those that are neither 0 nor 1, and those whose weight is not 1.
NOT_BINARY, WEIGHED = OUTSIDE, FAR
# Entities have no scale either. These count the target's entities that a scheme has kept, and those that it dropped.
KEPT_ENTITIES, DROPPED_ENTITIES = DOUBLE, UNNORMALISED
TALLY = 8

LOW, HIGH = -1e-6, 1.01
NEAR_LOW, NEAR_HIGH = -0.5, 1.5

# How far from 1 a row of probabilities may sum: as far as rounding each to two decimals can take it, within limits.
ROUNDING_OF_EACH, LEAST_SUM_TOLERANCE, MOST_SUM_TOLERANCE = 0.005, 0.025, 0.205

FEW_NANS, ROWS_PER_NAN = 10, 20


def sum_tolerance(classes: int) -> float:
    return min(max(ROUNDING_OF_EACH * classes + ROUNDING_OF_EACH / 2, LEAST_SUM_TOLERANCE), MOST_SUM_TOLERANCE)


def too_many_nans(nan: Any, counted: Any) -> Any:
    """Whether the counted rows cannot stand for all: over half of the rows are NaN, or 10 or more that are over 5%."""
    return (counted < nan) | ((counted < (ROWS_PER_NAN - 1) * nan) & (nan >= FEW_NANS))
