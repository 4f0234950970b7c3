"""Errors, R² and correlations, from the moments of each output."""

import functools
from typing import NamedTuple

import torch
from torch import Tensor

from .._common.nan_results import Flaw
from .._common.settings import Settings
from .._kernels.moments.columns import (
    ABSOLUTE_ERROR,
    COUNT,
    JOINT_SPREAD,
    PREDS_SPREAD,
    SQUARED_ERROR,
    TARGET_SPREAD,
    WEIGHT,
)


class Moments(NamedTuple):
    by_output: Tensor  # (outputs, columns)
    lone: Tensor | None = None  # if there are several outputs: the moments of any batches that had only one

    def column(self, column: int) -> Tensor:
        return self.by_output[:, column]

    def total(self, column: int) -> Tensor:
        """Of a column of plain sums, over all rows."""
        total = self.column(column).sum()
        return total if self.lone is None else total + self.lone[0, column]


def _for_each_output(values: Tensor, settings: Settings) -> Tensor:
    """A scalar for one output. A state without rows has only one, whatever was declared."""
    return values.expand(settings.num_outputs or len(values)).squeeze(0).to(settings.dtype, copy=True)


def _mean_error(moments: Moments, column: int, settings: Settings) -> Tensor:
    if settings.num_outputs == 1:
        return (moments.total(column) / moments.total(WEIGHT))[None]
    return moments.column(column) / moments.column(WEIGHT)


def mean_squared_error(moments: Moments, settings: Settings) -> Tensor:
    error = _mean_error(moments, SQUARED_ERROR, settings)
    return _for_each_output(error if settings.squared else error.sqrt(), settings)


def mean_absolute_error(moments: Moments, settings: Settings) -> Tensor:
    return _for_each_output(_mean_error(moments, ABSOLUTE_ERROR, settings), settings)


def r2(moments: Moments, settings: Settings) -> Tensor:
    errors, spreads, rows = (moments.column(x) for x in (SQUARED_ERROR, TARGET_SPREAD, COUNT))
    varies = spreads > 0
    unexplained = (errors / spreads.where(varies, 1)).where(varies, torch.nan)
    if settings.adjusted:
        freedom = rows - settings.adjusted - 1
        unexplained = unexplained * ((rows - 1) / freedom).where(freedom > 0, torch.nan)
    if settings.multioutput == "uniform_average":
        unexplained = unexplained.mean()
    elif settings.multioutput == "variance_weighted":
        variances = (spreads / moments.column(WEIGHT)).where(varies, 0)
        unexplained = (unexplained.where(varies, 0) * variances).sum() / variances.sum()
    return (1 - unexplained).squeeze().to(settings.dtype)


def _correlation(joint: Tensor, preds_spread: Tensor, target_spread: Tensor) -> Tensor:
    varies = (preds_spread > 0) & (target_spread > 0)
    scale = preds_spread.where(varies, 1).sqrt() * target_spread.where(varies, 1).sqrt()
    return (joint / scale).clamp(-1, 1).where(varies, torch.nan)


def pearson(moments: Moments, settings: Settings) -> Tensor:
    spreads = [moments.column(x) for x in (JOINT_SPREAD, PREDS_SPREAD, TARGET_SPREAD)]
    return _for_each_output(_correlation(*spreads), settings)


def _ties(numbers: Tensor) -> Tensor:
    """For each number, how many distinct ones on the last axis are lower."""
    ordered, order = numbers.sort()
    rises = torch.cat([torch.zeros_like(order[:, :1]), ordered[:, 1:] != ordered[:, :-1]], 1)
    return torch.empty_like(order).scatter(1, order, rises.cumsum(1))


class RankedPairs:
    """Preds and target as (outputs, rows), and how often each counts. They are sorted once, whichever rows count."""

    def __init__(self, preds: Tensor, target: Tensor, counts: Tensor, whole: "RankedPairs | None" = None) -> None:
        self.preds, self.target, self.counts, self._whole = preds, target, counts, whole

    @property
    def device(self) -> torch.device:
        return self.preds.device

    @property
    def width(self) -> int:
        return 2 * len(self.preds)

    @functools.cached_property
    def _ties(self) -> Tensor:
        """Those of preds, and then those of the target."""
        return torch.cat([_ties(self.preds), _ties(self.target)]) if self._whole is None else self._whole._ties

    def of_rows(self, rows: Tensor) -> "RankedPairs":
        return RankedPairs(self.preds[:, rows], self.target[:, rows], self.counts[:, rows])

    def repeated(self, times: Tensor) -> "RankedPairs":
        return RankedPairs(self.preds, self.target, self.counts * times, self)

    @functools.cached_property
    def spreads(self) -> tuple[Tensor, Tensor, Tensor]:
        """Of the ranks: the joint one, that of preds and that of the target. Ties get their mean rank."""
        counts = self.counts.double().repeat(2, 1)
        tied = torch.zeros_like(counts).scatter_add(1, self._ties, counts)
        up_to = tied.cumsum(1)
        about_the_middle = up_to.sub_((tied + up_to[:, -1:]).mul_(0.5))
        ranks = about_the_middle.gather(1, self._ties)
        (preds, target), (counted_preds, counted_target) = ranks.chunk(2), (ranks * counts).chunk(2)
        return (counted_preds * target).sum(1), (counted_preds * preds).sum(1), (counted_target * target).sum(1)


def spearman(pairs: RankedPairs, settings: Settings) -> Tensor:
    return _for_each_output(_correlation(*pairs.spreads), settings)


# Why a value is NaN


def _constant(**spreads: Tensor) -> str | None:
    for role, spread in spreads.items():
        if places := (spread <= 0).nonzero()[:, 0].tolist():
            where = "" if len(spread) == 1 else f" of output {places[0]}"
            return f"the {role}{where} is constant, or has fewer than two rows"
    return None


def without_r2(moments: Moments, settings: Settings) -> str | None:
    if settings.adjusted and (moments.column(COUNT) <= settings.adjusted + 1).any():
        return f"adjusted={settings.adjusted} needs at least {settings.adjusted + 2} rows. The result is NaN."
    reason = _constant(target=moments.column(TARGET_SPREAD))
    return reason and f"{reason}, so its R² is NaN."


def without_correlation(readout: Moments | RankedPairs, settings: Settings) -> str | None:
    if isinstance(readout, Moments):
        preds, target = readout.column(PREDS_SPREAD), readout.column(TARGET_SPREAD)
    else:
        _, preds, target = readout.spreads
    reason = _constant(target=target, prediction=preds)
    return reason and f"{reason}, so its correlation is NaN."


def mixed_outputs(_: object, moments: Moments, settings: Settings) -> Flaw | None:
    if moments.lone is None:
        return None
    return Flaw(moments.lone[0, COUNT] > 0, f"some batches had one output, and others {len(moments.by_output)}.")
