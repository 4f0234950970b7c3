"""The variations of a group's rows that can be scored, and the one way to score many at once."""

import enum
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeAlias

import torch
from torch import Tensor

CELLS_AT_ONCE = 1 << 20  # so that a formula's temporaries stay small

# From a read-out, and the rows that its group has counted, to a tensor. It runs under `torch.vmap`, so it must not
# branch on values.
Ask: TypeAlias = Callable[[Any, Tensor], Tensor]


class Fixed(enum.Enum):
    WHOLE = enum.auto()
    EACH_BUCKET = enum.auto()
    WITHOUT_EACH_BUCKET = enum.auto()


class Redrawn(Protocol):
    @property
    def resamples(self) -> int: ...

    def in_chunks(self, most: int) -> Iterator[Tensor]:
        """How often each bucket is drawn, as (resamples, buckets)."""


Variation: TypeAlias = Fixed | Redrawn


def spans_of(parts: slice, groups: int) -> list[slice]:
    """The parts of each group, if these are of so many."""
    size = (parts.stop - parts.start) // groups
    return [slice(start, start + size) for start in range(parts.start, parts.stop, size)]


def how_many_fit(cells: int) -> int:
    return max(1, CELLS_AT_ONCE // max(cells, 1))


def joined_tensors(tensors: Iterable[Tensor], axis: int = 0) -> Tensor:
    pieces = list(tensors)
    return pieces[0] if len(pieces) == 1 else torch.cat(pieces, axis)


def sums_of_the_others(state: Tensor) -> Tensor:
    """For each place on the first axis."""
    if not state.is_floating_point():
        return state.sum(0) - state
    # Subtracting floats could leave a little less than 0, or NaN beside an infinite loss.
    others = torch.zeros_like(state)
    others[1:] += state[:-1].cumsum(0)
    others[:-1] += state[1:].flip(0).cumsum(0).flip(0)
    return others
