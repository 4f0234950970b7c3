"""Confidence intervals from a metric's state."""

from __future__ import annotations  # numpy.random is slow to import

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from .._common.text import html_table, show_as_printed
from . import margins
from .agreement import Matrix
from .areas import precision_area
from .bootstrap import percentiles, redraw
from .counts import Counts, Ratio
from .curves import Curve
from .distributions import binomial_bounds, normal_quantile, poisson_bounds, t_quantile
from .margins import FEW, Sides

_RESAMPLES = 1000
_MOST_SKEW = 0.3  # of an AUROC with few pairs out of order, up to which DeLong's interval covers
_MOST_CELLS = 10_000  # of a table that is resampled
_MOST_STEPS = 500  # of a precision-recall curve that is resampled


@dataclass(frozen=True)
class Interval:
    """A value with its confidence interval: floats, or lists with one float per class.

    >>> print(Interval(0.7343, 0.70436, 0.76224, "Wilson"))
    0.7343 [0.7044, 0.7622] (Wilson)
    """

    value: float | list[float]
    low: float | list[float]
    high: float | list[float]
    method: str

    def of_class(self, place: int) -> Interval:
        """One class's, by its place in the lists."""
        ends = (column[place] if isinstance(column, list) else column for column in (self.value, self.low, self.high))
        return Interval(*ends, self.method)  # type: ignore[call-arg, arg-type]

    def __format__(self, spec: str) -> str:
        """A format such as ".3f" applies to each number, and leaves the method out."""
        if not spec:
            return str(self)
        rows = zip(*(np.atleast_1d(column) for column in (self.value, self.low, self.high)))
        return ", ".join(f"{value:{spec}} [{low:{spec}}, {high:{spec}}]" for value, low, high in rows)

    def __str__(self) -> str:
        return f"{self:.4f} ({self.method})"

    def _repr_html_(self) -> str:
        columns = zip(*(np.atleast_1d(column) for column in (self.value, self.low, self.high)))
        rows = [[f"{number:.4f}" for number in row] for row in columns]
        names = [str(index) for index in range(len(rows))] if np.ndim(self.value) else [""]
        return html_table([[self.method, "value", "low", "high"], *([name, *row] for name, row in zip(names, rows))])

    _repr_pretty_ = show_as_printed


class NoInterval(Exception):
    """Why the state cannot support an interval."""


def wilson(ratio: Ratio, z: float) -> tuple[Tensor, Tensor]:
    """Wilson's score interval for a proportion, which is 0 to 1 without rows."""
    hits, rows = ratio
    spread = z * ((hits * (rows - hits) / rows).nan_to_num(0) + z * z / 4).sqrt()
    centre, padded_rows = hits + z * z / 2, rows + z * z
    low, high = (centre - spread) / padded_rows, (centre + spread) / padded_rows
    return low.where(hits > 0, 0), high.where(hits < rows, 1)


def wilson_interval(ratio: Ratio, level: float) -> Interval:
    """Wilson's own bound is too near with up to three hits or misses, so there it is Poisson's (Brown et al., 2001).

    Under 20 rows the interval is Clopper and Pearson's.
    """
    if not ratio.whole.any():
        raise NoInterval("its denominator is 0")
    hits, rows = ratio
    low, high = wilson(ratio, normal_quantile(level))
    for events in (1, 2, 3):
        share = float(poisson_bounds(events, 2 * level - 1)[0]) / rows
        low = low.minimum(share).where(hits == events, low)
        high = high.maximum(1 - share).where(rows - hits == events, high)
    exact, is_few = binomial_bounds(hits.numpy(force=True), rows.numpy(force=True), level), rows < 2 * FEW
    low, high = (rows.new_tensor(end).where(is_few, own) for end, own in zip(exact, (low, high)))
    method = "Clopper-Pearson" if is_few.all() else "Wilson"
    return Interval((ratio.part / ratio.whole).tolist(), low.tolist(), high.tolist(), method)


def placements(curve: Curve) -> tuple[Tensor, Tensor]:
    """At each cut: the share of negatives that a positive there beats, and of positives that beat a negative there."""
    fpr, tpr = curve.closed_rates()
    return 1 - (fpr[:-1] + fpr[1:]) / 2, (tpr[:-1] + tpr[1:]) / 2


def _steps(curve: Curve) -> tuple[Tensor, Tensor]:
    """The positives and the negatives between each two points of the closed curve."""
    tp, fp = curve.closed_counts()
    return tp.diff(), fp.diff()


def interval_around(value: Tensor, sides: Sides, method: str, limits: tuple[float, float] = (0, 1)) -> Interval:
    low, high = sides.ends(value, limits)
    return Interval(value.tolist(), low.tolist(), high.tolist(), method)


def _near_a_limit(area: Tensor, margin: Tensor, rows: Tensor, level: float) -> Sides:
    """For an area that few rows keep from 0 or 1. `rows` are those of the rarer class."""
    on_logit_scale = margins.skewed(area, Sides(margin, margin), 0, 1)
    return on_logit_scale.at_least(margins.for_unseen_rows(margins.steps_of_a_mean(area, rows), level))


def delong_interval(value: Tensor, curve: Curve, level: float) -> Interval:
    """DeLong's own interval where the area is about normal, and else one on the logit scale."""
    value, rarer = value.to(curve.tp.device), curve.positives.minimum(curve.negatives)[0]
    variance = third_moment = torch.zeros_like(value)
    for rows, places in zip(_steps(curve), placements(curve)):
        total = rows.sum()
        deviations = places - (rows * places).sum() / total
        variance = variance + (rows * deviations**2).sum() / (total * (total - 1))
        third_moment = third_moment + (rows * deviations**3).sum() / total**3
    error, off_the_limit = variance.sqrt(), rarer * value.minimum(1 - value)
    is_normal = off_the_limit >= (FEW / 2 if third_moment.abs() < _MOST_SKEW * error**3 else FEW)
    if is_normal and rarer >= 3 * FEW and error > 1e-14:
        return interval_around(value, Sides(*[normal_quantile(level) * error] * 2), "DeLong")
    margin = t_quantile(level, float(rarer) - 1) * error
    return interval_around(value, _near_a_limit(value, margin, rarer, level), "logit DeLong")


def _redraw(cells: Tensor, rng: np.random.Generator) -> np.ndarray:
    """Resamples the rows that fill a flat table."""
    counts = cells.cpu().double().numpy()
    if len(counts) > 2 * _MOST_CELLS:
        raise NoInterval(f"a table of {len(counts):,} cells is too large to resample")
    return redraw(counts, rng, _RESAMPLES).astype(np.float64)


def _misdirect(misses: np.ndarray, fn: np.ndarray, fp: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Sends each resampled miss to another class, by a table with an empty diagonal that is fitted to the margins.

    The fit is a[i] * b[j]. Instead of building it, misses that go up and down are carried past the classes in turn.
    """
    b = fp
    for _ in range(300):
        a = fn / np.maximum(b.sum() - b, 1e-300)
        b = fp / np.maximum(a.sum() - a, 1e-300)
        b /= max(b.sum(), 1e-300)
    onward, backward = b[::-1].cumsum()[::-1], b.cumsum()
    above, below = np.append(onward[1:], 0), np.append(0, backward[:-1])
    misses = misses.astype(np.int64)
    up = rng.binomial(misses, above / np.maximum(above + below, 1e-300))
    arrived, classes = np.zeros_like(misses), range(len(b))
    for leaving, order, ahead in ((up, classes, onward), (misses - up, reversed(classes), backward)):
        carried = np.zeros(_RESAMPLES, np.int64)
        for c in order:
            dropped = rng.binomial(carried, b[c] / ahead[c]) if b[c] else 0
            arrived[:, c] += dropped
            carried += leaving[:, c] - dropped
    return arrived.astype(np.float64)


def resample(readout: Counts | Matrix, multiclass: bool, rng: np.random.Generator) -> Counts | Matrix:
    """The read-out of each resampled data set, on a new first axis."""
    if isinstance(readout, Matrix):
        return Matrix(torch.from_numpy(_redraw(readout.cells.flatten(), rng)).unflatten(1, readout.cells.shape))
    if not multiclass:
        tables = torch.stack(readout[:4], -1)
        drawn = np.stack([_redraw(table, rng) for table in tables.view(-1, 4)], 1)
        return Counts(*torch.from_numpy(drawn).view(_RESAMPLES, *tables.shape).unbind(-1))  # type: ignore[arg-type]
    tp, fn = np.split(_redraw(torch.cat([readout.tp, readout.fn]), rng), 2, 1)
    fp = _misdirect(fn, readout.fn.cpu().numpy(), readout.fp.cpu().numpy(), rng)
    tn = (tp + fn).sum(1, keepdims=True) - tp - fp - fn
    return Counts(torch.from_numpy(tp), torch.from_numpy(fp), torch.from_numpy(tn), torch.from_numpy(fn))


def resample_average_precision(value: float, curve: Curve, rng: np.random.Generator) -> Tensor:
    positives, negatives = _steps(curve)
    # Only cuts with positives add area, so the negatives between two of them form one cell. A long curve is coarsened
    # to equal steps of recall, and the small shift that this causes is taken back.
    ends = positives[:-1].nonzero()[:, 0]
    stride = len(ends) // _MOST_STEPS + 1
    ends = ends[(len(ends) - 1) % stride :: stride]
    ends = pad(ends, (0, 1), value=len(positives) - 1)
    table = torch.stack([pad(rows.cumsum(0)[ends], (1, 0)).diff() for rows in (positives, negatives)]).cpu()

    def area(table: Tensor) -> Tensor:
        tp, fp = pad(table.cumsum(-1), (1, 0)).unbind(-2)
        return precision_area(tp, fp, tp[..., -1:])

    drawn = torch.from_numpy(_redraw(table.flatten(), rng)).unflatten(1, table.shape)
    return (area(drawn) + (value - area(table))).clamp(0, 1)


def _percentile_margins(value: Tensor, drawn: Tensor, level: float) -> Sides:
    """To the percentiles of the resampled values, less their bias.

    A mean over many small classes is biased by more than its spread. The resamples are biased against the value as the
    value is against the truth, so they carry that bias twice.
    """
    low, high = percentiles(drawn, level)
    bias = drawn.nanmean(0) - value
    if ((bias.abs() > high - low) & (low < high)).any():
        raise NoInterval("its classes have so few rows that the value's bias exceeds the interval's width")
    return Sides((value - low + 2 * bias).clamp(min=0), (high - 2 * bias - value).clamp(min=0))


def bootstrap_of_counts(
    score: Callable[[Any], Tensor], readout: Counts | Matrix, multiclass: bool, level: float, seed: int
) -> tuple[Tensor, Sides]:
    """The value and its margins. Small counts widen them, as resamples never hold an error that the data lack."""
    drawn = score(resample(readout, multiclass, np.random.default_rng(seed)))
    if isinstance(readout, Matrix):
        readout = Matrix(readout.cells.cpu())
        steps = margins.steps_of_a_matrix(score, readout)
    else:
        readout = Counts(readout.tp.cpu(), readout.fp.cpu(), readout.tn.cpu(), readout.fn.cpu())
        steps = margins.steps_of_counts(score, readout, multiclass)
    value = score(readout)
    sides = margins.for_few_rows(_percentile_margins(value, drawn, level), steps, level)
    # Nothing is known of a class that has no rows, or none of the kind that its value is made of.
    known = sides.below + sides.above > 0
    return value, Sides(*(side.where(known, torch.nan) for side in sides))


def bootstrap_of_average_precision(value: Tensor, curve: Curve, level: float, seed: int) -> Interval:
    value, rarer = value.cpu(), curve.positives.minimum(curve.negatives)[0].cpu()
    drawn = resample_average_precision(float(value), curve, np.random.default_rng(seed))
    sides = _percentile_margins(value, drawn, level)
    if rarer * value.minimum(1 - value) < 2 * FEW:
        margin = t_quantile(level, float(rarer) - 1) * drawn[~drawn.isnan()].std()
        sides = sides.at_least(_near_a_limit(value, margin, rarer, level))
    return interval_around(value, sides, "bootstrap")
