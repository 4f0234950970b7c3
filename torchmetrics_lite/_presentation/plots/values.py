"""Plain results: bars for one, lines for a series of them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from ..._formulas.comparison import Comparison
from ..._formulas.mistakes import Mistakes
from ..description import Description, Kind
from ..flat import named_numbers
from ..report import Report
from .canvas import MOST_IN_LEGEND, Picture, canvas, labelled_legend, legend, named, plain, short, widest


def _lay_out(ax: Axes, with_values: bool) -> None:
    """Gives each series its place within a row, with its intervals and its values."""
    groups: list[Any] = ax.containers
    for text in list(ax.texts):
        if text.get_gid() == "value":
            text.remove()
    whiskers = {lines.get_gid(): lines for lines in ax.collections if isinstance(lines, LineCollection)}
    for place, bars in enumerate(groups):
        height, ends = 0.8 / len(groups), {}
        middles = np.arange(len(bars)) - 0.4 + (place + 0.5) * height
        if lines := whiskers.get(f"intervals {place}"):
            ends = {round(y): (low, high) for (low, y), (high, _) in lines.get_segments()}
            lines.set_segments([[(low, middles[row]), (high, middles[row])] for row, (low, high) in ends.items()])
        for row, (bar, value) in enumerate(zip(bars, bars.datavalues)):
            bar.set(y=middles[row] - height / 2, height=height, visible=not np.isnan(value))
            if with_values and np.isfinite(value):
                side, figure = -1 if value < 0 else 1, f"{value:.3f}" if abs(value) < 10 else f"{value:.6g}"
                tip = ends.get(row, (value, value))[side > 0]
                style: dict[str, Any] = {"ha": "left" if side > 0 else "right", "va": "center", "fontsize": "small"}
                ax.annotate(
                    figure, (tip, middles[row]), (3 * side, 0), textcoords="offset points", gid="value", **style
                )


def _bars(
    ax: Axes | None,
    names: Sequence[str],
    series: Mapping[str, Sequence[float]],
    quantity: str,
    ends: Mapping[str, Sequence[tuple[float, float]]] | None = None,
) -> Picture:
    """Horizontal, so that names of any length stay readable. Bars that are on the axes already make room."""
    ticks, many = list(names), len(names) > 30
    lines = max(tick.count("\n") for tick in ticks)
    height = 1.2 + len(names) * (0.12 if many else 0.3) * max(1, 0.6 * len(series), 1.5 * lines)
    ax = canvas(ax, 5 + 0.06 * widest(ticks), min(height, 24))
    groups: list[Any] = ax.containers
    for name, values in series.items():
        if known := [(row, *own) for row, own in enumerate((ends or {}).get(name, ())) if np.isfinite(own).all()]:
            rows, lows, highs = zip(*known)
            ax.hlines(rows, lows, highs, "black", linewidth=1.2, zorder=3, gid=f"intervals {len(groups)}")
        ax.barh(range(len(names)), values, label=name)
    _lay_out(ax, with_values=not many)
    step = len(names) // 200 + 1
    ax.set_yticks(range(0, len(names), step), ticks[::step], fontsize="x-small" if many else None)
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=plain(quantity))
    if ax.dataLim.x0 >= 0 and ax.dataLim.x1 <= 1:
        ax.set_xlim(0, 1.02 if many else 1.12)
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    else:
        ax.margins(x=0.15)
    ax.grid(axis="x", alpha=0.25)
    if any(series):
        labelled = [bars for bars in groups if not re.fullmatch(r"(_container\d+)?", bars.get_label())]
        labelled_legend(ax, labelled, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
    return ax.figure, ax


def draw_values(description: Description, result: Any, ax: Axes | None, label: str | None) -> Picture:
    """One result as bars, or a list of them as lines over steps."""
    name, gives_tuple = description.name, description.kind in (Kind.OPERATING_POINT, Kind.CURVE)
    if not isinstance(result, list if gives_tuple else list | tuple):
        values = {key or name: number for key, number in named_numbers(description, result).items()}
        return _bars(ax, short(values), {named(label): list(values.values())}, "" if name in values else name)
    ax, steps = canvas(ax), [named_numbers(description, step) for step in result]
    keys = list(dict.fromkeys(key for step in steps for key in step))
    for key in keys:
        text = named(label, plain(key)) if len(keys) <= MOST_IN_LEGEND else ""
        ax.plot(
            [step.get(key, np.nan) for step in steps], marker="o" if len(steps) <= 50 else "", markersize=4, label=text
        )
    ax.set(xlabel="Step", ylabel=plain(name))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.grid(alpha=0.25)
    legend(ax)
    return ax.figure, ax


def draw_intervals(description: Description, intervals: Any, ax: Axes | None, label: str | None) -> Picture:
    """An `Interval`, or a dict of them, as bars with lines."""

    def numbers(field: str) -> dict[str, float]:
        each = intervals if isinstance(intervals, dict) else {None: intervals}
        found = {key: np.array(getattr(interval, field)) for key, interval in each.items()}
        return named_numbers(description.mapped(lambda x: x._replace(kind=Kind.NUMBER)), found.get(None, found))

    values, name = numbers("value"), description.name
    ends = {named(label): list(zip(numbers("low").values(), numbers("high").values()))}
    ticks = short(key or name for key in values)
    return _bars(ax, ticks, {named(label): list(values.values())}, "" if "" in values else name, ends)


def draw_report(report: Report, ax: Axes | None, label: str | None) -> Picture:
    """With each class's support, and any intervals. What is 0 / 0 gets no bar."""
    rows, series, ends = report.per_class, {}, {}
    for column in ("precision", "recall", "f1"):
        series[named(label, column)] = [np.nan if (x, column) in report.undefined else rows[x][column] for x in rows]
        ends[named(label, column)] = [
            (x.get(f"{column}_low", np.nan), x.get(f"{column}_high", np.nan)) for x in rows.values()
        ]
    supports = [
        f"{row['support']:,}" if isinstance(row["support"], int) else f"{row['support']:.6g}" for row in rows.values()
    ]
    figure, drawn = _bars(ax, [f"{name} ({support})" for name, support in zip(short(rows), supports)], series, "", ends)
    drawn.set_ylabel("Class (support)")
    return figure, drawn


def draw_mistakes(mistakes: Mistakes, ax: Axes | None, label: str | None) -> Picture:
    columns = mistakes.columns()
    rows = zip(*(short(columns[column]) for column in ("id", "target", "predicted")))
    prefix = "" if isinstance(mistakes.ids, list) else "id "
    names = [f"{prefix}{sample}:\n{true} taken for {predicted}" for sample, true, predicted in rows]
    series = {named(label): mistakes.confidence.tolist() or [np.nan]}
    figure, drawn = _bars(ax, names or ["no mistakes"], series, "Confidence")
    drawn.set_ylabel("Worst first")
    return figure, drawn


def draw_comparison(comparison: Comparison, ax: Axes | None, label: str | None) -> Picture:
    found = {"accuracy": comparison.accuracy} | ({"AUROC": comparison.auroc} if comparison.auroc else {})
    ax, rows = canvas(ax, 5, 2.2), range(len(found))
    ax.axvline(0, linestyle="--", color="0.5", linewidth=1)
    (points,) = ax.plot([one.difference for one in found.values()], rows, "o", label=named(label))
    ax.hlines(rows, [one.low for one in found.values()], [one.high for one in found.values()], points.get_color())
    ax.set_yticks(rows, [f"{name}\np = {one.p_value:.2g}" for name, one in found.items()])
    ax.set(ylim=(len(found) - 0.5, -0.5), xlabel="Difference a - b, with its 95% interval")
    legend(ax)
    return ax.figure, ax
