"""Plain results: bars for one, lines for a series of them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..._formulas.comparison import Comparison
from ..._formulas.mistakes import Mistakes
from ..._formulas.report import Report
from ..description import Description, Kind
from ..flat import named_numbers
from .canvas import MOST_IN_LEGEND, Picture, canvas, labelled_legend, legend, named, plain, short


def _bars(ax: Axes | None, names: Sequence[str], series: Mapping[str, Sequence[float]], quantity: str) -> Picture:
    """Horizontal, so that names of any length stay readable. Bars that are on the axes already make room."""
    ticks, many = list(names), len(names) > 30
    height = 1.2 + len(names) * (0.12 if many else 0.3) * max(1, 0.6 * len(series), 1.5 * ticks[0].count("\n"))
    ax = canvas(ax, 5 + 0.06 * max(map(len, ticks)), min(height, 24))
    for name, values in series.items():
        ax.barh(range(len(names)), values, label=name)
    groups: list[Any] = ax.containers
    for text in list(ax.texts):
        if text.get_gid() == "value":
            text.remove()
    for place, bars in enumerate(groups):
        for row, bar in enumerate(bars):
            bar.set(y=row - 0.4 + 0.8 * place / len(groups), height=0.8 / len(groups))
        if not many:
            ax.bar_label(
                bars, fmt=lambda x: f"{x:.3f}" if abs(x) < 10 else f"{x:.6g}", padding=3, fontsize="small", gid="value"
            )
    step = len(names) // 200 + 1
    ax.set_yticks(range(0, len(names), step), ticks[::step], fontsize="x-small" if many else None)
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=plain(quantity))
    if all(0 <= value <= 1 for bars in groups for value in np.nan_to_num(bars.datavalues)):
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


def draw_report(report: Report, ax: Axes | None, label: str | None) -> Picture:
    rows = report.per_class
    series = {named(label, column): [row[column] for row in rows.values()] for column in ("precision", "recall", "f1")}
    return _bars(ax, short(rows), series, "")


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
