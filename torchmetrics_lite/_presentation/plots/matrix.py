"""Confusion matrices."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from torch import Tensor

from .canvas import Picture, array, figure_size, plain, short

_MOST_WITH_TEXT = 30
_MOST_TICKS = 100
# A good model's errors are a few thousandths of a class, which an even scale of colours would leave white.
_COLOUR_POWER = 0.3
_COLOUR_TICKS = (0, 0.001, 0.01, 0.05, 0.2, 0.5, 1)


def _shares(value: Tensor) -> tuple[np.ndarray, str]:
    """What the colours show, and its name. A matrix that is normalised by predicted class shows its own cells."""
    matrix = array(value)
    predicted = matrix.sum(-2)
    if torch.as_tensor(value).is_floating_point() and predicted.any() and np.allclose(predicted[predicted > 0], 1):
        return matrix, "Share of the predicted class"
    true = matrix.sum(-1, keepdims=True)
    return matrix / np.where(true > 0, true, 1), "Share of the true class"


def _number_format(value: float, matrix: np.ndarray) -> str:
    too_long = value >= (1e5 if len(matrix) > 4 else 1e12)
    if too_long or 0 < matrix.max() < 0.01:
        return ".3g"
    return ".0f" if value >= 100 or (matrix == matrix.round()).all() else ".2f"


def _font_size(ax: Axes, classes: int) -> float:
    """That of the rcParams, or less where the cells are small."""
    width = ax.figure.bbox.width / ax.figure.dpi * ax.get_position(original=True).width
    room = 0.8 * 72 * width / min(classes, _MOST_TICKS)  # points for each class
    fitting = 0.45 * room if classes <= _MOST_WITH_TEXT else 0.9 * room
    return float(min(plt.rcParams["font.size"], max(fitting, 4)))


def _draw(ax: Axes, matrix: np.ndarray, shares: np.ndarray, names: list[str], add_text: bool, cmap: Any) -> Any:
    size = len(matrix)
    norm = PowerNorm(_COLOUR_POWER, vmin=0, vmax=1)
    image = ax.imshow(shares, cmap=cmap or "Blues", norm=norm, interpolation="nearest")
    step = math.ceil(size / _MOST_TICKS)
    font = _font_size(ax, size)
    turned: dict[str, Any] = {}
    if max(map(len, names)) > max(3, 24 // size) or size > _MOST_WITH_TEXT:
        angle = 45 if size <= _MOST_WITH_TEXT else 90
        turned = {"rotation": angle, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    ax.set_xticks(range(0, size, step), names[::step], fontsize=font, **turned)
    ax.set_yticks(range(0, size, step), names[::step], fontsize=font)
    ax.set(xlabel="Predicted class", ylabel="True class")
    ax.tick_params(length=0, pad=6)
    if add_text and size <= _MOST_WITH_TEXT:
        for (row, column), value in np.ndenumerate(matrix):
            dark = np.dot(image.cmap(norm(shares[row, column]))[:3], (0.3, 0.6, 0.1)) < 0.55
            colour = "white" if dark else "black" if value else "0.6"
            text = format(value, _number_format(value, matrix))
            ax.text(column, row, text, ha="center", va="center", fontsize=font, color=colour)
    return image


def draw_matrix(
    value: Tensor, ax: Any, add_text: bool, labels: Sequence[Any] | None, cmap: Any, label: str | None
) -> Picture:
    matrix = array(value)
    if isinstance(labels, Mapping):
        raise ValueError("plot: labels must be a list of names, but is a dict.")
    if labels is not None and len(labels) != len(matrix):
        raise ValueError(f"plot: labels must hold {len(matrix)} names, but holds {len(labels)}.")
    names = short(range(len(matrix)) if labels is None else labels)
    shares, meaning = _shares(value)
    if matrix.ndim == 2:
        if ax is None:
            side = min(11, 2.6 + 0.36 * len(matrix)) + 0.05 * max(map(len, names))
            ax = plt.subplots(figsize=figure_size(side + 0.9, side), layout="compressed")[1]
        image = _draw(ax, matrix, shares, names, add_text, cmap)
        ax.figure.colorbar(
            image, ax=ax, label=meaning, ticks=_COLOUR_TICKS, format="%g", aspect=20 + min(len(matrix), 30)
        )
        ax.set_title(plain(label or ""))
        return ax.figure, ax
    if ax is None:
        columns = math.ceil(len(matrix) ** 0.5) if len(matrix) > 4 else len(matrix)
        rows = math.ceil(len(matrix) / columns)
        ax = plt.subplots(rows, columns, figsize=(2.5 * columns, 2.5 * rows), layout="constrained")[1]
    panels = np.ravel(ax)
    if len(panels) < len(matrix):
        raise ValueError(f"plot: {len(matrix)} labels need as many axes, but ax holds {len(panels)}.")
    for panel, table, colours, name in zip(panels, matrix, shares, names):
        _draw(panel, table, colours, ["0", "1"], add_text, cmap)
        panel.set_title(f"label {name}" if labels is None else textwrap.fill(name, 20), fontsize="medium")
    for panel in panels[len(matrix) :]:
        panel.set_axis_off()
    if label:
        panels[0].figure.suptitle(plain(label))
    return panels[0].figure, ax
