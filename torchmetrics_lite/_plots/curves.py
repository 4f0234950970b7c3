"""ROC and precision-recall curves, threshold sweeps and reliability diagrams."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from torch import Tensor

from .._formulas.sums import Bins
from .._formulas.sweep import Sweep
from .canvas import MOST_IN_LEGEND, Picture, array, canvas, legend, named

_FINENESS = 2000  # cells along each axis; finer than the pixels of a printed figure


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keeps the points where a curve enters or leaves a cell of a fine grid."""
    x, y = x[known := np.isfinite(x + y)], y[known]
    if len(x) <= _FINENESS:
        return x, y
    span = max(np.ptp(x), 1)
    moves = (np.diff(np.floor(x / span * _FINENESS)) != 0) | (np.diff(np.floor(y * _FINENESS)) != 0)
    keep = np.append(True, moves) | np.append(moves, True)
    return x[keep], y[keep]


def _frame(ax: Axes | None, x_name: str, y_name: str, square: bool = True) -> Axes:
    ax = canvas(ax, 4.6 if square else 5.6, 4.4 if square else 4.0)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=x_name, ylabel=y_name)
    ax.grid(alpha=0.25)
    if square:
        ax.set_box_aspect(1)
    return ax


def _guide(ax: Axes, start: float, end: float, name: str) -> None:
    """A dashed reference line, once for all curves on the axes."""
    if not any(line.get_gid() == name for line in ax.lines):
        ax.plot([0, 1], [start, end], "--", color="0.5", linewidth=1, label=name, gid=name, zorder=1)


def _lines(ax: Axes, lines: list[Any], notes: list[str], summary: str, label: str | None, **style: Any) -> None:
    """One line per class. Too many for a legend are drawn as a bundle in one colour."""
    crowded = len(lines) > MOST_IN_LEGEND
    for index, ((x, y), note) in enumerate(zip(lines, notes)):
        name = named(label, f"class {index}" if len(lines) > 1 else "", note)
        if crowded:
            name = "" if index else named(label, f"{len(lines)} classes", summary)
            style |= {"linewidth": 0.7, "alpha": 0.4}
        (line,) = ax.plot(*_thinned(x, y), label=name, **style)
        if crowded:
            style["color"] = line.get_color()


def draw_curves(curve: Any, score: Tensor | bool | None, ax: Axes | None, label: str | None, roc: bool) -> Picture:
    first, second = ([array(row) for row in (x if isinstance(x, list) or x.ndim > 1 else [x])] for x in curve[:2])
    if roc:
        ax, name = _frame(ax, "False positive rate", "True positive rate"), "AUROC"
        lines = list(zip(first, second))
        areas = np.array([abs(np.trapezoid(y, x)) if x.any() and y.any() else np.nan for x, y in lines])
        _guide(ax, 0, 1, "chance")
    else:
        ax, name = _frame(ax, "Recall", "Precision"), "AP"
        lines = list(zip(second, first))
        areas = np.array([-np.nansum(np.diff(x) * y[:-1]) if np.nansum(y[:-1]) else np.nan for x, y in lines])
        # Where everything is called positive, precision is the share of positives.
        if shares := [y[0] for x, y in lines if x[0] == 1]:
            chance = float(np.mean(shares))
            _guide(ax, chance, chance, f"chance{', mean' * (len(lines) > 1)} ({chance:.3f})")
    if isinstance(score, Tensor):
        areas = np.broadcast_to(array(score), len(lines))
    notes = ["" if score is False else f"{name} {area:.3f}" for area in (*areas, np.ma.masked_invalid(areas).mean())]
    _lines(ax, lines, notes, notes[-1] and f"mean {notes[-1]}", label, drawstyle="default" if roc else "steps-post")
    legend(ax, "lower right" if roc else "best" if len(lines) == 1 else "lower left")
    return ax.figure, ax


def draw_sweeps(sweeps: Sweep | list[Sweep], ax: Axes | None, label: str | None) -> Picture:
    ax = _frame(ax, "Threshold", "F1" if isinstance(sweeps, list) else "Value", square=False)
    if isinstance(sweeps, list):
        _lines(ax, [(array(one.thresholds), array(one.f1)) for one in sweeps], [""] * len(sweeps), "", label)
    else:
        thresholds, predicts = array(sweeps.thresholds), array(sweeps.tp + sweeps.fp) > 0
        precision = np.where(predicts, array(sweeps.precision), np.nan)
        for name, values in (("precision", precision), ("recall", array(sweeps.recall)), ("F1", array(sweeps.f1))):
            ax.plot(*_thinned(thresholds, values), label=named(label, name))
    legend(ax, "lower center")
    return ax.figure, ax


def draw_reliability(bins: Bins, error: float, binary: bool, ax: Axes | None, label: str | None) -> Picture:
    names = ("Predicted probability", "Share of positives") if binary else ("Confidence", "Accuracy")
    ax = _frame(ax, *names)
    _guide(ax, 0, 1, "calibrated")
    rows, hits, confidence = (array(column)[array(bins.rows) > 0] for column in bins[:3])
    (line,) = ax.plot(confidence / rows, hits / rows, label=named(label, f"calibration error {error:.3f}"))
    # A marker's area follows the rows in its bin, so that a stray point is seen to be small.
    areas = 8 + 250 * rows / rows.max(initial=1)
    ax.scatter(confidence / rows, hits / rows, areas, color=line.get_color(), clip_on=False, alpha=0.7)
    legend(ax, "upper left")
    return ax.figure, ax
