"""Each group's value against the overall one."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from ..._formulas.comparison import Difference
from ..._formulas.intervals import Interval
from ..groups import Groups, group_text, main_value
from .canvas import Picture, array, canvas, labelled_legend, named, panels_for, plain, short

_MOST_UNSORTED, _MOST_DRAWN = 12, 30


def _require_a_number(value: Any) -> None:
    if not isinstance(number := main_value(value), float | Tensor) or array(number).ndim:
        advice = "Choose an average, or a score of the curve or the table."
        raise ValueError(f"Groups can only be drawn for a metric that gives one number. {advice}")


def _worst_first(result: Groups, member: str | None) -> Groups:
    """Those without a value come last. If the metric has no direction, the lowest is taken for the worst."""
    _require_a_number(result.overall if member is None else result.overall[member])
    numbers = np.array([float(main_value(x if member is None else x[member])) for x in result.values()])
    order = np.argsort(-numbers if result.higher_is_better[member] is False else numbers, kind="stable")
    names = list(result)
    names = [names[index] for index in order[:_MOST_DRAWN]]
    return replace(result, groups={x: result[x] for x in names}, rows={x: result.rows[x] for x in names})


def _ticks(result: Groups) -> list[str]:
    return [f"{name} ({count:,})" for name, count in zip(short(map(group_text, result)), result.rows.values())]


def _draw_member(result: Groups, member: str | None, ax: Axes, label: str | None) -> None:
    overall, *values = [value if member is None else value[member] for value in (result.overall, *result.values())]
    _require_a_number(overall)
    rows = np.arange(len(values))
    (points,) = ax.plot([float(main_value(value)) for value in values], rows, "o", label=named(label))
    if isinstance(overall, Interval | Difference):
        ax.hlines(rows, [value.low for value in values], [value.high for value in values], points.get_color())
    style: dict[str, Any] = {"color": points.get_color(), "linestyle": "--", "linewidth": 1, "gid": "overall"}
    ax.axvline(float(main_value(overall)), label=named(label, "overall"), **style)
    ax.set_yticks(rows, _ticks(result))
    ax.set_ylim(len(values) - 0.5, -0.5)
    ax.margins(x=0.1)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.grid(axis="x", alpha=0.25)


def draw_groups(result: Groups, ax: Any, name: str, label: str | None) -> Picture:
    """A panel for each member of a collection."""
    members, groups = list(result.higher_is_better), len(result)
    result = result if groups <= _MOST_UNSORTED else _worst_first(result, members[0])
    ax, panels = panels_for(ax, len(members), _ticks(result), height=min(1.4 + 0.3 * len(result), 24))
    for member, panel in zip(members, panels):
        _draw_member(result, member, canvas(panel), label)
        panel.set_xlabel(plain(member or name))
    panels[0].set_ylabel(
        "Group (rows)" if len(result) == groups else f"{len(result)} worst of {groups:,} groups (rows)"
    )
    handles = [line for line in panels[0].lines if not re.fullmatch(r"(_child\d+)?", str(line.get_label()))]
    # Above the panel, as rows fill its whole height and their intervals its whole width.
    labelled_legend(panels[0], handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return panels[0].figure, ax
