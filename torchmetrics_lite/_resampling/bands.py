"""Pointwise 95% bands around curves, from a bootstrap of the buckets."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._common.settings import Settings
from .._definitions import catalog
from .._formulas.bootstrap import percentiles
from .._formulas.calibration import bins_of
from .._partitions.stacked import StackedResults
from .replicates import draws_for

_RESAMPLES, _LEVEL = 500, 0.95
_GRID = np.linspace(0, 1, 501)
_Points = tuple[Tensor, Tensor]  # x and y


def _roc(readout: Any, settings: Settings) -> _Points:
    fpr, tpr = (rate.double().numpy(force=True) for rate in catalog.ROC.formula(readout, settings)[:2])
    return torch.tensor(_GRID), torch.tensor(np.interp(_GRID, np.r_[0, np.sort(fpr), 1], np.r_[0, np.sort(tpr), 1]))


def _precision_recall(readout: Any, settings: Settings) -> _Points:
    """At each recall, the precision of the first point that reaches it."""
    precision, recall = (
        x.double().numpy(force=True) for x in catalog.PRECISION_RECALL_CURVE.formula(readout, settings)[:2]
    )
    order = np.lexsort((-precision, recall))
    first = np.searchsorted(recall[order], _GRID[1:])
    return torch.tensor(_GRID[1:]), torch.tensor(np.append(precision[order], np.nan)[first])


def _reliability(readout: Any, settings: Settings) -> _Points:
    rows, hits, confidence = (column.cpu() for column in bins_of(readout, settings)[:3])
    return confidence / rows, hits / rows


def _points_of(results: StackedResults) -> Callable[[Any], _Points] | None:
    definition, settings = results.scorer.definition, results.precise_settings
    if definition is catalog.CALIBRATION_ERROR:
        return partial(_reliability, settings=settings)
    if settings.task != "binary" and settings.average is None:
        return None
    if definition is catalog.ROC or definition is catalog.PRECISION_RECALL_CURVE:
        return partial(_roc if definition is catalog.ROC else _precision_recall, settings=settings)
    return None


def band_of(results: StackedResults, parts: slice) -> tuple[Tensor, Tensor, Tensor] | None:
    """Places along the curve, with the lower and the upper end at each. None unless the metric gives one curve."""
    if (points_of := _points_of(results)) is None:
        return None
    draws = draws_for(results, results.partition, _RESAMPLES)
    (places, _), *redrawn = map(points_of, results.readouts(parts, results.partition.buckets, draws))
    low, high = percentiles(torch.stack([heights for _, heights in redrawn]), _LEVEL)
    known = ~places.isnan()
    return places[known], low[known], high[known]
