"""What all pictures share: axes, plain text and legends."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.axes import Axes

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
    """A name that matplotlib will not read as mathematics."""
    return str(name).replace("$", r"\$")


def short(names: Iterable[object]) -> list[str]:
    """Names for ticks. A long one loses its middle, as names tend to differ at their ends."""
    half = _LONGEST_NAME // 2
    texts = [" ".join(str(name).split()) for name in names]
    return [plain(text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}") for text in texts]


def named(label: str | None, *parts: str) -> str:
    return ", ".join(filter(None, (label and plain(label), *parts)))


def legend(ax: Axes, location: Any = "best") -> None:
    # Reference lines have an id, and go last.
    pairs: Any = zip(*ax.get_legend_handles_labels())
    entries = sorted(pairs, key=lambda entry: hasattr(entry[0], "get_gid") and entry[0].get_gid() is not None)
    if entries:
        ax.legend(*zip(*entries), loc=location, fontsize="small", framealpha=0.85, edgecolor="none")
