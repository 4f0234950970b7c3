"""What all pictures share: axes, plain text and legends."""

import io
import itertools
import math
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib import rcParamsDefault
from matplotlib.axes import Axes

from ..._common.text import visible

Picture: TypeAlias = tuple[Any, Any]  # the figure, and its axes or an array of them

MOST_IN_LEGEND = 10
_LONGEST_NAME, _MOST_LINES = 32, 3
_MOST_PANELS_IN_ROW = 4


def array(values: Any) -> np.ndarray:
    return torch.as_tensor(values).detach().cpu().double().numpy()


def figure_size(width: float, height: float) -> tuple[float, float]:
    """What suits the picture, in inches, unless the rcParams have a size of the user's."""
    chosen = plt.rcParams["figure.figsize"]
    return (width, height) if list(chosen) == list(rcParamsDefault["figure.figsize"]) else tuple(chosen)


def canvas(ax: Axes | None, width: float = 5.0, height: float = 4.0) -> Axes:
    if ax is None:
        ax = plt.subplots(figsize=figure_size(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def widest(ticks: Sequence[str]) -> int:
    return max(len(line) for tick in ticks for line in tick.split("\n"))


def panels_for(ax: Any, metrics: int, ticks: Sequence[str], height: float) -> tuple[Any, list[Axes]]:
    """What `plot` returns, and a list with an axes for each metric. New ones are in rows, and share their `ticks`."""
    if ax is None:
        rows = math.ceil(metrics / _MOST_PANELS_IN_ROW)
        columns = math.ceil(metrics / rows)
        size = 0.8 + 0.08 * widest(ticks) + 3 * columns, min(rows * height, 48)
        figure, grid = plt.subplots(
            rows, columns, figsize=figure_size(*size), layout="constrained", sharey=True, squeeze=False
        )
        for spare in grid.flat[metrics:]:
            figure.delaxes(spare)
        ax = grid.flat[:metrics] if metrics > 1 else grid[0, 0]
    panels = list(np.ravel(ax))
    if len(panels) != metrics:
        raise ValueError(f"There are {metrics} metrics to draw, but {len(panels)} axes.")
    return ax, panels


def plain(name: object) -> str:
    """A name that matplotlib will not read as mathematics, and that any file format can hold. Line breaks stay."""
    return "\n".join(map(visible, str(name).split("\n"))).replace("$", r"\$")


def _without_middle(text: str) -> str:
    half = _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def _told_apart(texts: Sequence[str]) -> list[str]:
    """For names with the same ends: wrapped, or if they are too long for that, from where they start to differ."""
    if max(map(len, texts)) > _MOST_LINES * _LONGEST_NAME:
        shared = sum(1 for _ in itertools.takewhile(lambda letters: len(set(letters)) == 1, zip(*texts)))
        start = max(shared - _LONGEST_NAME // 2, 0)
        texts = [f"{'…' * (start > 0)}{text[start : start + 2 * _LONGEST_NAME]}…" for text in texts]
    return [textwrap.fill(text, _LONGEST_NAME) for text in texts]


def short(names: Iterable[object]) -> list[str]:
    """Names for ticks, which differ if the names do. A long one loses its middle, unless that is where it differs."""
    given = list(map(str, names))
    alike: dict[str, list[str]] = {}
    for name in dict.fromkeys(given):
        alike.setdefault(_without_middle(" ".join(name.split())), []).append(name)
    labels, taken = {}, Counter[str]()
    for label, own in alike.items():
        for name, shown in zip(own, [label] if len(own) == 1 else _told_apart([" ".join(x.split()) for x in own])):
            taken[shown] += 1
            labels[name] = shown if taken[shown] == 1 else f"{shown} ({taken[shown]})"
    return [plain(labels[name]) for name in given]


def as_png(figure: Any) -> bytes:
    """It closes the figure."""
    figure.savefig(file := io.BytesIO(), format="png", dpi=150)
    plt.close(figure)
    return file.getvalue()


def named(label: str | None, *parts: str) -> str:
    return ", ".join(filter(None, (label and plain(label), *parts)))


def legend(ax: Axes, location: Any = "best") -> None:
    """Lists the labelled lines. Matplotlib's own search would skip those whose label starts with an underscore."""
    lines = [line for line in ax.lines if not re.fullmatch(r"(_child\d+|_nolegend_)?", str(line.get_label()))]
    lines.sort(key=lambda line: line.get_gid() is not None)  # Reference lines have an id, and go last.
    others = [handle for handle in ax.get_legend_handles_labels()[0] if handle not in lines]
    if handles := [*others, *lines]:
        labelled_legend(ax, handles, loc=location, framealpha=0.85, edgecolor="none")


def labelled_legend(ax: Axes, handles: Sequence[Any], **style: Any) -> None:
    # The texts are set afterwards, as older versions of matplotlib drop an entry that starts with an underscore.
    box = ax.legend(handles, [" "] * len(handles), fontsize="small", **style)
    for text, handle in zip(box.get_texts(), handles):
        text.set_text(handle.get_label())
