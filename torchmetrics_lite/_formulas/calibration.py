"""Bins of confidence, and the gap between confidence and accuracy within them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._common.settings import Settings
from .counts import Ratio
from .curves import Ranking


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


def bins_of(readout: Bins | Ranking, settings: Settings, whole: Bins | Ranking | None = None) -> Bins:
    """Kept scores are cut at their quantiles, or those of a `whole`, as by scikit-learn's `calibration_curve`."""
    if isinstance(readout, Bins):
        return readout
    confidence, hits, double = readout.confidences()
    ranked = (whole.confidences()[0] if isinstance(whole, Ranking) else confidence).numpy(force=True)
    steps = np.linspace(0, 1, settings.n_bins + 1)[1:-1]
    edges = np.percentile(ranked, 100 * steps) if len(ranked) else steps
    index = torch.bucketize(confidence, confidence.new_tensor(edges))
    columns = torch.stack([torch.ones_like(confidence), hits.double(), confidence])
    rows, hits, confidence = columns.new_zeros(3, settings.n_bins).index_add_(1, index, columns)
    return Bins(rows, hits, confidence, double)


def reliability(readout: Bins | Ranking, settings: Settings) -> Reliability:
    bins = bins_of(readout, settings)
    rows, hits, confidence = (column[bins.rows > 0] for column in bins[:3])
    dtype = torch.float64 if bins.double else settings.dtype
    return Reliability((confidence / rows).to(dtype), (hits / rows).to(dtype), rows.long())


def error(bins: Bins, settings: Settings) -> Tensor:
    gaps = Ratio((bins.hits - bins.confidence).abs(), bins.rows).value(0)
    rows = bins.rows.sum()
    if settings.norm == "max":
        return gaps.max().where(rows > 0, torch.nan)
    if settings.norm == "l1":
        return (gaps * bins.rows).sum() / rows
    return ((gaps**2 * bins.rows).sum() / rows).sqrt()
