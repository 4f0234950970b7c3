"""Confidence intervals from a metric's state. Resampling runs in NumPy, so that a seed means the same everywhere."""

from __future__ import annotations  # numpy.random is slow to import

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from .agreement import Matrix
from .areas import precision_area
from .counts import Counts, Ratio
from .curves import Curve
from .text import html_table, show_as_printed

_RESAMPLES = 1000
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


def quantile(level: float) -> float:
    """The standard normal's two-sided critical value."""
    return NormalDist().inv_cdf((1 + level) / 2)


def wilson(ratio: Ratio, z: float) -> tuple[Tensor, Tensor]:
    """Wilson's score interval for a proportion, which is 0 to 1 without rows."""
    hits, rows = ratio
    spread = z * ((hits * (rows - hits) / rows).nan_to_num(0) + z * z / 4).sqrt()
    centre, padded_rows = hits + z * z / 2, rows + z * z
    low, high = (centre - spread) / padded_rows, (centre + spread) / padded_rows
    return low.where(hits > 0, 0), high.where(hits < rows, 1)


def wilson_interval(ratio: Ratio, level: float) -> Interval:
    if not ratio.whole.any():
        raise NoInterval("its denominator is 0")
    low, high = wilson(ratio, quantile(level))
    return Interval((ratio.part / ratio.whole).tolist(), low.tolist(), high.tolist(), "Wilson")


def placements(curve: Curve) -> tuple[Tensor, Tensor]:
    """At each cut: the share of negatives that a positive there beats, and of positives that beat a negative there."""
    fpr, tpr = curve.closed_rates()
    return 1 - (fpr[:-1] + fpr[1:]) / 2, (tpr[:-1] + tpr[1:]) / 2


def _steps(curve: Curve) -> tuple[Tensor, Tensor]:
    """The positives and the negatives between each two points of the closed curve."""
    tp, fp = curve.closed_counts()
    return tp.diff(), fp.diff()


def delong_interval(value: float, curve: Curve, level: float) -> Interval:
    variance = 0.0
    for rows, places in zip(_steps(curve), placements(curve)):
        total = rows.sum()
        variance += float((rows * (places - (rows * places).sum() / total) ** 2).sum() / (total * (total - 1)))
    if variance < 1e-28:
        raise NoInterval("the scores part the classes perfectly or not at all, so DeLong's variance is 0")
    margin = quantile(level) * variance**0.5
    return Interval(value, max(value - margin, 0), min(value + margin, 1), "DeLong")


def _redraw(cells: Tensor, rng: np.random.Generator) -> np.ndarray:
    """Resamples the rows that fill a flat table."""
    counts = cells.cpu().double().numpy()
    if len(counts) > 2 * _MOST_CELLS:
        raise NoInterval(f"a table of {len(counts):,} cells is too large to resample")
    drawn, filled = np.zeros((_RESAMPLES, len(counts))), counts > 0
    drawn[:, filled] = rng.multinomial(round(counts.sum()), counts[filled] / counts.sum(), _RESAMPLES)
    return drawn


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


def bootstrap_interval(
    value: Tensor, draw: Callable[[np.random.Generator], Tensor], level: float, seed: int
) -> Interval:
    """Percentiles of the resampled values, less their bias.

    A mean over many small classes is biased by more than its spread. The resamples are biased against the value as the
    value is against the truth, so they carry that bias twice.
    """
    drawn = draw(np.random.default_rng(seed))
    ends = torch.tensor([(1 - level) / 2, (1 + level) / 2], dtype=drawn.dtype, device=drawn.device)
    low, high = drawn.nanquantile(ends, 0)
    if not (low < high).any():
        raise NoInterval(f"nearly every resample gives the same value, {value.tolist()}")
    # A class whose resamples all agree has too few rows or errors to say how far off it may be.
    low, high = (end.where(low < high, torch.nan) for end in (low, high))
    value = value.to(drawn.device)
    bias = drawn.nanmean(0) - value
    if (bias.abs() > high - low).any():
        raise NoInterval("its classes have so few rows that the value's bias exceeds the interval's width")
    least = -1 if (drawn < 0).any() else 0
    low = (low - 2 * bias).clamp(min=least).minimum(value)
    high = (high - 2 * bias).clamp(max=1).maximum(value)
    return Interval(value.tolist(), low.tolist(), high.tolist(), "bootstrap")
