"""A results table: each model's value with its interval, in a panel for each metric."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .canvas import Picture, canvas, panels_for, short

Panel: TypeAlias = Mapping[str, tuple[float, float, float, str]]  # by model: the value, its ends and a remark


def _draw_panel(panel: Panel, models: Sequence[str], against: str | None, ax: Axes) -> None:
    for row, model in enumerate(models):
        value, low, high, remark = panel.get(model, (math.nan, math.nan, math.nan, ""))
        color = "0.4" if model == against else "C0"
        ax.plot([value], [row], "o", color=color)
        ax.hlines(row, low, high, color)
        if model == against:
            ax.axvline(value, color=color, linestyle="--", linewidth=1)
        if remark:
            style: dict[str, Any] = {"ha": "center", "fontsize": "small", "bbox": {"color": "white", "pad": 0}}
            ax.annotate(remark, (value, row), (0, 7), textcoords="offset points", **style)
    ax.set_yticks(np.arange(len(models)), short(models))
    ax.set_ylim(len(models) - 0.5, -0.7)
    ax.margins(x=0.12)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.grid(axis="x", alpha=0.25)


def draw_table(
    panels: Mapping[str, Panel], models: Sequence[str], against: str | None, paired: Collection[str], ax: Any
) -> Picture:
    """A dashed line marks the model that the others are tested against. `paired` panels hold differences from it."""
    titles = [
        f"{x}\ndifference from {short([against])[0]}" if name in paired else x for name, x in zip(panels, short(panels))
    ]
    lines = max(title.count("\n") for title in titles)
    ax, axes = panels_for(ax, len(panels), short(models), height=0.9 + 0.2 * lines + 0.45 * len(models))
    for title, panel, own in zip(titles, panels.values(), axes):
        _draw_panel(panel, models, against, canvas(own))
        own.set_xlabel(title)
    return axes[0].figure, ax
