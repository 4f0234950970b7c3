"""Whether a score shows that the scores are logits. `screening` says the same in torch."""

from typing import Any

from ..tally import HIGH, LOW, NEAR_HIGH, NEAR_LOW
from .memory import convert, inline


@inline
def is_above(score: Any) -> Any:
    return score > convert(HIGH, score)


@inline
def is_below(score: Any) -> Any:
    return score < convert(LOW, score)


@inline
def is_outside(score: Any) -> Any:
    return is_below(score) | is_above(score)


@inline
def is_far(score: Any) -> Any:
    return (score < convert(NEAR_LOW, score)) | (score > convert(NEAR_HIGH, score))
