"""What all pictures share: axes, plain text and legends."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.axes import Axes

from .._formulas.text import visible

Picture: TypeAlias = tuple[Any, Any]  # the figure, and its axes or an array of them

MOST_IN_LEGEND = 10
_LONGEST_NAME = 32


def array(values: Any) -> np.ndarray:
    return torch.as_tensor(values).detach().cpu().double().numpy()


def canvas(ax: Axes | None, width: float = 5.0, height: float = 4.0) -> Axes:
    if ax is None:
        ax = plt.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def plain(name: object) -> str:
    """A name that matplotlib will not read as mathematics, and that any file format can hold. Line breaks stay."""
    return "\n".join(map(visible, str(name).split("\n"))).replace("$", r"\$")


def short(names: Iterable[object]) -> list[str]:
    """Names for ticks. A long one loses its middle, as names tend to differ at their ends."""
    half = _LONGEST_NAME // 2
    texts = [" ".join(str(name).split()) for name in names]
    return [plain(text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}") for text in texts]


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
