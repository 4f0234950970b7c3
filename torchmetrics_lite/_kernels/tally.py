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
TALLY = 8

LOW, HIGH = -1e-6, 1.01
NEAR_LOW, NEAR_HIGH = -0.5, 1.5
SUM_TOLERANCE = 0.02  # how far from 1 a row of probabilities may sum

FEW_NANS, ROWS_PER_NAN = 10, 20


def too_many_nans(nan: Any, counted: Any) -> Any:
    """Whether the counted rows cannot stand for all: 10 or more NaN rows are over 5%, or no other row was counted."""
    return (counted < (ROWS_PER_NAN - 1) * nan) & ((nan >= FEW_NANS) | (counted == 0))
