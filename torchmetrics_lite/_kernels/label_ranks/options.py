"""What the family is asked, and what it answers."""

from typing import NamedTuple, TypeAlias

from torch import Tensor

from ..spec import KernelSpec


class RankOptions(NamedTuple):
    depth: int | None  # how many of the best labels are asked for. None is for the measures of the whole ranking.


RankSpec: TypeAlias = KernelSpec[RankOptions]


class Ranks(NamedTuple):
    """An example with a bad or NaN entry, or with nothing but ignored ones, is not `whole`, and has zeros."""

    tally: Tensor
    rows: Tensor  # int64: each example's entries that were counted
    # float64, for each example: whether it is whole, and then its coverage, average precision and loss. With a depth:
    # whether it is whole, its true labels, and for each of the best places the share of true labels among
    # those that tie for it. A label at minus infinity takes no place.
    found: Tensor


def width(spec: RankSpec) -> int:
    return 4 if spec.options.depth is None else 2 + spec.options.depth
