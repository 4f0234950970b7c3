"""Pointwise 95% bands around curves.

A bootstrap of the buckets never draws an error that the data lack. So a band is at least as wide as the exact interval
of the shares on both of its axes.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._common.settings import Settings
from .._definitions import catalog
from .._formulas.bootstrap import percentiles
from .._formulas.calibration import bins_of, edges_of
from .._formulas.distributions import binomial_bounds
from .._partitions.stacked import StackedResults
from .corrections import clump_for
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
        return functools.partial(_reliability, settings=settings)
    if settings.task != "binary" and settings.average is None:
        return None
    if definition is catalog.ROC or definition is catalog.PRECISION_RECALL_CURVE:
        return functools.partial(_roc if definition is catalog.ROC else _precision_recall, settings=settings)
    return None


def _exact_ends(share: Tensor, units: Tensor) -> tuple[Tensor, Tensor]:
    low, high = binomial_bounds((share * units).numpy(), units.numpy(), _LEVEL)
    return torch.as_tensor(low), torch.as_tensor(high)


def _independent_units(results: StackedResults, parts: slice, amounts_of: Callable[[Any], Tensor]) -> Tensor:
    """How many samples or clusters are behind some sums over rows."""
    buckets = results.subsets.each_alone(parts, results.partition.buckets, results.precise_settings)
    amounts = torch.stack([amounts_of(bucket) for bucket in buckets]).cpu()
    row = amounts.sum() / sum(results.entries[parts])
    return amounts.sum(0) / clump_for(results.partition)(amounts).maximum(row.expand(amounts.shape[1:]))


def _least_ends(results: StackedResults, parts: slice, places: Tensor, heights: Tensor) -> tuple[Tensor, Tensor]:
    definition, settings = results.scorer.definition, results.precise_settings
    if definition is catalog.CALIBRATION_ERROR:
        edges = edges_of(results.subsets.union(parts, settings), settings)
        return _exact_ends(heights, _independent_units(results, parts, lambda x: bins_of(x, settings, edges).rows))
    positives, negatives = _independent_units(
        results, parts, lambda x: torch.stack([x.positives.sum(), x.negatives.sum()])
    )
    is_roc = definition is catalog.ROC
    behind_height, behind_place = (positives, negatives) if is_roc else (positives * places / heights, positives)
    ends = list(_exact_ends(heights, behind_height))
    ends += [torch.tensor(np.interp(moved, places, heights)) for moved in _exact_ends(places, behind_place)]
    return functools.reduce(torch.fmin, ends), functools.reduce(torch.fmax, ends)


def band_of(results: StackedResults, parts: slice) -> tuple[Tensor, Tensor, Tensor] | None:
    """Places along the curve, with the lower and the upper end at each. None unless the metric gives one curve."""
    if (points_of := _points_of(results)) is None:
        return None
    draws = draws_for(results, results.partition, _RESAMPLES)
    (places, heights), *redrawn = map(points_of, results.readouts(parts, results.partition.buckets, draws))
    low, high = percentiles(torch.stack([own for _, own in redrawn]), _LEVEL)
    least_low, least_high = _least_ends(results, parts, places, heights)
    known = ~places.isnan()
    return places[known], low.fmin(least_low)[known], high.fmax(least_high)[known]
