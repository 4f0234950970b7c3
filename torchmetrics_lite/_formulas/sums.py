"""Results that are means over rows, and calibration."""

from typing import NamedTuple

import torch
from torch import Tensor

from .._common.settings import Settings
from .counts import Ratio


class Sums(NamedTuple):
    """Named float64 sums over rows. "rows" is their number, or their total weight."""

    totals: dict[str, Tensor]
    double: bool = False  # whether any scores were float64


class Bins(NamedTuple):
    """Rows, hits and summed confidence for each bin of confidence."""

    rows: Tensor
    hits: Tensor
    confidence: Tensor
    double: bool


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


def label_cardinality(sums: Sums, _: Settings) -> Tensor:
    return sums.totals["labels"] / sums.totals["examples"]


def label_density(sums: Sums, settings: Settings) -> Tensor:
    return label_cardinality(sums, settings) / (settings.num_labels or 1)


def calibration_error(bins: Bins, settings: Settings) -> Tensor:
    gaps = Ratio((bins.hits - bins.confidence).abs(), bins.rows).value(0)
    rows = bins.rows.sum()
    if settings.norm == "max":
        return gaps.max().where(rows > 0, torch.nan)
    if settings.norm == "l1":
        return (gaps * bins.rows).sum() / rows
    return ((gaps**2 * bins.rows).sum() / rows).sqrt()
