"""Bins of confidence, and the gap between confidence and accuracy within them."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._common.settings import Settings
from .counts import Ratio
from .curves import Ranking, as_probabilities

_ROUNDING = 1e-6  # of a row


class Bins(NamedTuple):
    """Rows, hits and summed confidence for each bin of confidence."""

    rows: Tensor
    hits: Tensor
    confidence: Tensor
    double: bool


@dataclass(frozen=True)
class Reliability:
    """The points of a reliability diagram: each bin that is not empty, by rising confidence.

    For a binary task `confidence` is the mean probability, and `accuracy` the share of positives.

    >>> from torchmetrics_lite.classification import BinaryCalibrationError
    >>> metric = BinaryCalibrationError(n_bins=2, strategy="quantile")
    >>> metric.update(torch.tensor([0.1, 0.2, 0.3, 0.9]), [0, 0, 1, 1])
    >>> metric.bins()
    Reliability(confidence=tensor([0.1500, 0.6000]), accuracy=tensor([0., 1.]), rows=tensor([2, 2]))
    """

    confidence: Tensor
    accuracy: Tensor
    rows: Tensor


def _points(ranking: Ranking) -> tuple[Tensor, bool]:
    """The rows, the hits and the confidence at each score, rising. And whether the scores were float64."""
    curve = ranking.curve()
    rows, hits = (pad(counts, (1, 0)).diff() for counts in (curve.tp + curve.fp, curve.tp))
    confidence = as_probabilities(curve.cuts, curve.logits).double().clamp(0, 1)
    return torch.stack([rows, hits, confidence]).flip(1), curve.dtype == torch.float64


def _quantiles(points: Tensor, bins: int) -> Tensor:
    """The highest confidence of each bin but the last. A row of weight 2 counts as two rows."""
    rows, _, confidence = points
    steps = torch.arange(1, bins, dtype=torch.float64, device=points.device) / bins
    if not len(rows):
        return steps
    up_to, one_row = rows.cumsum(0), rows.where(rows > 0, 1).min().clamp(max=1)
    places = torch.searchsorted(up_to, steps * (up_to[-1] - one_row) + _ROUNDING * one_row, right=True)
    return torch.gather(confidence, 0, places.clamp(max=len(rows) - 1))


def edges_of(readout: Bins | Ranking, settings: Settings) -> Tensor | None:
    """Where `bins_of` would cut kept scores."""
    return None if isinstance(readout, Bins) else _quantiles(_points(readout)[0], settings.n_bins)


def bins_of(readout: Bins | Ranking, settings: Settings, edges: Tensor | None = None) -> Bins:
    """By default, kept scores are cut at their quantiles, as by scikit-learn's `calibration_curve`."""
    if isinstance(readout, Bins):
        return readout
    points, double = _points(readout)
    edges = _quantiles(points, settings.n_bins) if edges is None else edges
    rows, hits, confidence = points
    columns, index = torch.stack([rows, hits, rows * confidence]), torch.searchsorted(edges, confidence.clone())
    rows, hits, confidence = columns.new_zeros(3, settings.n_bins).scatter_add(1, index.expand(3, -1), columns)
    return Bins(rows, hits, confidence, double)


def reliability(readout: Bins | Ranking, settings: Settings) -> Reliability:
    bins = bins_of(readout, settings)
    rows, hits, confidence = (column[bins.rows > 0] for column in bins[:3])
    dtype = torch.float64 if bins.double else settings.dtype
    return Reliability(
        (confidence / rows).to(dtype), (hits / rows).to(dtype), rows if rows.frac().any() else rows.long()
    )


def error(bins: Bins, settings: Settings) -> Tensor:
    gaps = Ratio((bins.hits - bins.confidence).abs(), bins.rows).value(0)
    rows = bins.rows.sum()
    if settings.norm == "max":
        return gaps.max().where(rows > 0, torch.nan)
    if settings.norm == "l1":
        return (gaps * bins.rows).sum() / rows
    return ((gaps**2 * bins.rows).sum() / rows).sqrt()
