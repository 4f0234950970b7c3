"""Results that are means over rows."""

from typing import NamedTuple

from torch import Tensor

from .._common.settings import Settings
from .counts import Ratio


class Sums(NamedTuple):
    """Named float64 sums over rows. "rows" is their number, or their total weight."""

    totals: dict[str, Tensor]
    double: bool = False  # whether any scores were float64


def row_mean(name: str, sums: Sums) -> Tensor:
    return sums.totals[name] / sums.totals["rows"]


def exact_matches(sums: Sums, _: Settings) -> Ratio:
    return Ratio(sums.totals["exact"], sums.totals["rows"])


def samples_mean(name: str, sums: Sums, settings: Settings) -> Tensor:
    """The mean over examples of a ratio of their label sets. NaN as `zero_division` leaves the empty sets out."""
    total, defined, examples = sums.totals[name], sums.totals[f"{name}_defined"], sums.totals["examples"]
    if settings.zero_division in (0, 1):
        return Ratio(total + settings.zero_division * (examples - defined), examples).value(settings.zero_division)
    return total / defined


def at_k(name: str, sums: Sums, settings: Settings) -> Tensor:
    """The same for a sum that is kept for each k."""
    return samples_mean(name, Sums({**sums.totals, name: sums.totals[name][settings.k - 1]}), settings)


def label_cardinality(sums: Sums, _: Settings) -> Tensor:
    return sums.totals["labels"] / sums.totals["examples"]


def label_density(sums: Sums, settings: Settings) -> Tensor:
    return label_cardinality(sums, settings) / (settings.num_labels or 1)
