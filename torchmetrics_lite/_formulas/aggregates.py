"""The results of plain values."""

import math
from typing import Any, NamedTuple

from torch import Tensor

from .._common.settings import Settings
from .._kernels.tally import COUNTED, NOT_BINARY


class Aggregate(NamedTuple):
    tally: Any  # of the whole stream
    value: Tensor  # the sum, the extreme, or all values
    weight: Tensor | None = None  # of a mean


def as_it_is(aggregate: Aggregate, settings: Settings) -> Tensor:
    return aggregate.value.to(settings.dtype)


def mean(aggregate: Aggregate, settings: Settings) -> Tensor:
    assert aggregate.weight is not None
    return (aggregate.value / aggregate.weight).to(settings.dtype)


def mean_in_bits(nats: Aggregate, settings: Settings) -> Tensor:
    return mean(nats._replace(value=nats.value / math.log(2)), settings)


def is_share(tally: Any, settings: Settings) -> bool:
    """Whether all values are 0 or 1, and no other range was declared."""
    return bool(tally[COUNTED] and not tally[NOT_BINARY] and settings.limits in (None, (0, 1)))
