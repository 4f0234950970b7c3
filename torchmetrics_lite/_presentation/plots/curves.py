"""ROC and precision-recall curves, threshold sweeps and reliability diagrams."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from torch import Tensor

from ..._formulas.calibration import Reliability
from ..._formulas.sweep import Sweep, decision_curve
from ..._kernels.tally import HIGH, LOW
from .canvas import MOST_IN_LEGEND, Picture, array, canvas, legend, named, short
from .zoom import remove_zoom, zoom_on_corner

_Line: TypeAlias = tuple[np.ndarray, np.ndarray]  # x and y

_FINENESS = 2000  # cells along each axis; finer than the pixels of a printed figure
_WORST = ("worst", "2nd worst", "3rd worst")


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keeps the points where a curve enters or leaves a cell of a fine grid."""
    known = np.isfinite(x + y)
    x, y = x[known], y[known]
    if len(x) <= _FINENESS:
        return x, y
    span = max(np.ptp(x), 1)
    moves = (np.diff(np.floor(x / span * _FINENESS)) != 0) | (np.diff(np.floor(y * _FINENESS)) != 0)
    keep = np.append(True, moves) | np.append(moves, True)
    return x[keep], y[keep]


def _frame(ax: Axes | None, x_name: str, y_name: str, square: bool = True, large: bool = False) -> Axes:
    width, height = (4.6, 4.4) if square else (5.6, 4.0)
    scale = 1.4 if large else 1
    ax = canvas(ax, scale * width, scale * height)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=x_name, ylabel=y_name)
    ax.grid(alpha=0.25)
    if square:
        ax.set_box_aspect(1)
    return ax


def _guide(ax: Axes, start: float, end: float, name: str) -> None:
    """A dashed reference line, once for all curves on the axes."""
    if not any(line.get_gid() == name for line in ax.lines):
        ax.plot([0, 1], [start, end], "--", color="0.5", linewidth=1, label=name, gid=name, zorder=1)


def _notable(areas: np.ndarray) -> dict[int, str]:
    """The classes that stand out of a bundle, and why: the one with the median area, and those with the least."""
    ranked = [int(index) for index in np.argsort(areas, kind="stable") if np.isfinite(areas[index])]
    if not ranked:
        return {}
    return {ranked[len(ranked) // 2]: "median"} | dict(zip(ranked, _WORST))


def _lines(
    ax: Axes,
    lines: list[_Line],
    notes: list[str],
    summary: str,
    label: str | None,
    notable: dict[int, str],
    class_names: Sequence[str] | None,
    **style: Any,
) -> None:
    """One line per class. Too many for a legend are a faint bundle in one colour, with the notable ones on top."""
    names = short(class_names) if class_names else [f"class {index}" for index in range(len(lines))]
    if len(lines) <= MOST_IN_LEGEND:
        for index, (line, note) in enumerate(zip(lines, notes)):
            ax.plot(*_thinned(*line), label=named(label, names[index] if len(lines) > 1 else "", note), **style)
        return
    first, *others = (_thinned(*line) for index, line in enumerate(lines) if index not in notable)
    faint: dict[str, Any] = style | {"linewidth": 0.7, "alpha": 0.25 if notable else 0.4}
    (drawn,) = ax.plot(*first, label=named(label, f"{len(lines)} classes", summary), **faint)
    for line in others:
        ax.plot(*line, color=drawn.get_color(), **faint)
    for index, reason in notable.items():
        look: dict[str, Any] = {"color": drawn.get_color(), "linewidth": 2.2} if reason == "median" else {}
        ax.plot(
            *_thinned(*lines[index]), label=named(label, f"{names[index]} ({reason})", notes[index]), **style | look
        )


def _by_class(column: Tensor | list[Tensor]) -> list[np.ndarray]:
    if isinstance(column, list) or column.ndim > 1:
        return [array(row) for row in column]
    return [array(column)]


def _roc_line(fpr: np.ndarray, tpr: np.ndarray) -> _Line:
    """In order from (0, 0) to (1, 1), whatever the thresholds were. A rate that stays 0 may lack rows, and is kept."""
    order = np.lexsort((tpr, fpr))
    fpr, tpr = fpr[order], tpr[order]
    if fpr[0] or tpr[0]:
        fpr, tpr = np.append(0, fpr), np.append(0, tpr)
    if fpr.any() and tpr.any() and (fpr[-1] < 1 or tpr[-1] < 1):
        fpr, tpr = np.append(fpr, 1), np.append(tpr, 1)
    return fpr, tpr


def _roc_area(fpr: np.ndarray, tpr: np.ndarray) -> float:
    return float(np.diff(fpr) @ (tpr[:-1] + tpr[1:]) / 2) if fpr.any() and tpr.any() else np.nan


def _precision_line(precision: np.ndarray, recall: np.ndarray) -> _Line:
    """By falling recall, and at one recall by rising precision, whatever the thresholds' order was."""
    order = np.lexsort((precision, -recall))
    return recall[order], precision[order]


def _precision_area(recall: np.ndarray, precision: np.ndarray) -> float:
    has_hits = ((recall > 0) & (precision > 0)).any()
    return float(-np.nansum(np.diff(recall) * precision[:-1])) if has_hits else np.nan


def draw_curves(
    curve: Any, score: Tensor | bool | None, ax: Axes | None, label: str | None, roc: bool, names: Sequence[str] | None
) -> Picture:
    columns = _by_class(curve[0]), _by_class(curve[1])
    several = len(columns[0]) > 1
    if roc:
        ax = _frame(ax, "False positive rate", "True positive rate", large=several)
        lines = list(map(_roc_line, *columns))
        name, areas = "AUROC", np.array([_roc_area(*line) for line in lines])
        _guide(ax, 0, 1, "chance")
        style, location = "default", "lower right"
    else:
        ax = _frame(ax, "Recall", "Precision", large=several)
        lines = list(map(_precision_line, *columns))
        areas = np.array([_precision_area(*line) for line in lines])
        # Below the lowest threshold the curve is not known, so an area that stops there is not the whole AP.
        # A class without positives has no recall and no area.
        name = "partial AP" if any(0 < recall[0] < 1 for recall, _ in lines) else "AP"
        # Where everything is called positive, precision is the share of positives.
        if shares := [precision[0] for recall, precision in lines if recall[0] == 1]:
            chance = float(np.mean(shares))
            _guide(ax, chance, chance, f"chance, mean ({chance:.3f})" if several else f"chance ({chance:.3f})")
        style, location = "steps-post", "best" if (areas < 0.5).any() else "lower left"
    notable = _notable(areas)
    if isinstance(score, Tensor):
        name, areas = name.removeprefix("partial "), np.broadcast_to(array(score), len(lines))
    if score is False:
        notes, summary = [""] * len(lines), ""
    else:
        notes = [f"{name} {area:.3f}" for area in areas]
        summary = f"mean {name} {np.ma.masked_invalid(areas).mean():.3f}"
    _lines(ax, lines, notes, summary, label, notable, names, drawstyle=style)
    legend(ax, location)
    zoom_on_corner(ax, corner_x=0 if roc else 1)
    return ax.figure, ax


def draw_risk_coverage(curve: Any, ax: Axes | None, label: str | None) -> Picture:
    """The dashed line is the risk of abstaining at random."""
    coverage, risk = _thinned(array(curve[0]), array(curve[1]))
    ax = _frame(ax, "Coverage", "Risk", square=False)
    (line,) = ax.plot(coverage, risk, drawstyle="steps-pre", label=named(label) or "model")
    if len(risk) and coverage[-1] == 1:
        ax.axhline(risk[-1], linestyle="--", color=line.get_color(), linewidth=1, gid="at random")
    highest = max(np.max(drawn.get_ydata(), initial=0) for drawn in ax.lines) or 1
    ax.set_ylim(-0.02 * highest, 1.1 * highest)
    legend(ax)
    return ax.figure, ax


def draw_band(places: Tensor, low: Tensor, high: Tensor, ax: Axes) -> None:
    """Around the curve that was drawn last. An inset would hide it."""
    remove_zoom(ax)
    ax.fill_between(array(places), array(low), array(high), color=ax.lines[-1].get_color(), alpha=0.2, linewidth=0)


def draw_sweeps(
    sweeps: Sweep | list[Sweep], ax: Axes | None, label: str | None, names: Sequence[str] | None
) -> Picture:
    ax = _frame(ax, "Threshold", "F1" if isinstance(sweeps, list) else "Value", square=False)
    if isinstance(sweeps, list):
        lines = [(array(one.thresholds), array(one.f1)) for one in sweeps]
        _lines(ax, lines, [""] * len(lines), "", label, {}, names)
    else:
        thresholds, predicts = array(sweeps.thresholds), array(sweeps.tp + sweeps.fp) > 0
        precision = np.where(predicts, array(sweeps.precision), np.nan)
        for name, values in (("precision", precision), ("recall", array(sweeps.recall)), ("F1", array(sweeps.f1))):
            ax.plot(*_thinned(thresholds, values), label=named(label, name))
    cuts = np.concatenate([np.asarray(line.get_xdata()) for line in ax.lines])
    if ((cuts < 0) | (cuts > 1)).any():  # raw scores
        ax.autoscale(axis="x")
    legend(ax, "lower center")
    return ax.figure, ax


def draw_net_benefit(sweep: Sweep, ax: Axes | None, label: str | None) -> Picture:
    thresholds, rows = array(sweep.thresholds), float(sweep.tp[0] + sweep.fp[0] + sweep.tn[0] + sweep.fn[0])
    if ((thresholds < LOW) | (thresholds > HIGH)).any():
        raise ValueError("A decision curve needs thresholds that are probabilities, but these are raw scores.")
    prevalence = float(sweep.tp[0] + sweep.fn[0]) / rows if rows else 0.0
    ax = _frame(ax, "Threshold probability", "Net benefit", square=False)
    _guide(ax, 0, 0, "none positive")
    if not any(line.get_gid() == "all positive" for line in ax.lines):
        grid = np.linspace(0, 0.999, 1000)
        benefit = prevalence - (1 - prevalence) * grid / (1 - grid)
        ax.plot(grid, benefit, ":", color="0.3", linewidth=1.2, label="all positive", gid="all positive", zorder=1)
    ax.plot(*_thinned(*map(array, decision_curve(sweep))), label=named(label) or "model")
    # No model gains more than the prevalence, and losses have no bound, so the view ends a little below 0.
    top = max(prevalence, *(np.asarray(line.get_ydata()).max(initial=0) for line in ax.lines)) or 1
    ax.set_ylim(-0.25 * top, 1.08 * top)
    legend(ax, "upper right")
    return ax.figure, ax


def _fit_to_reliability(ax: Axes) -> None:
    """Both axes leave out a half of the range that no curve reaches, as for rare events or a confident model."""
    points = np.concatenate([np.ravel(line.get_xydata()) for line in ax.lines if line.get_gid() is None])
    if len(points := points[np.isfinite(points)]):
        low = 1 - 1.1 * (1 - points.min()) if 0.5 < points.min() < 1 else 0
        high = 1.1 * points.max() if 0 < points.max() < 0.5 else 1
        limits = low - 0.02 * (high - low), high + 0.02 * (high - low)
        ax.set(xlim=limits, ylim=limits)


def draw_reliability(bins: Reliability, error: float, binary: bool, ax: Axes | None, label: str | None) -> Picture:
    names = ("Predicted probability", "Share of positives") if binary else ("Confidence", "Accuracy")
    ax = _frame(ax, *names)
    _guide(ax, 0, 1, "calibrated")
    confidence, accuracy, rows = array(bins.confidence), array(bins.accuracy), array(bins.rows)
    (line,) = ax.plot(
        confidence, accuracy, label=named(label, f"{'error' if label else 'calibration error'} {error:.3f}")
    )
    # A marker's area follows the rows in its bin, so that a stray point is seen to be small.
    areas = rcParams["font.size"] ** 2 * (0.08 + 1.2 * rows / rows.max(initial=0))
    ax.scatter(confidence, accuracy, areas, color=line.get_color(), clip_on=False, alpha=0.7)
    _fit_to_reliability(ax)
    legend(ax, "upper left")
    return ax.figure, ax
