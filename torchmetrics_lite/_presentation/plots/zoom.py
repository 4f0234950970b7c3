"""An inset that enlarges the top corner, into which the curves of good models crowd."""

import numpy as np
from matplotlib.artist import getp
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

_NAME = "zoom"
_STYLE = ("color", "linewidth", "linestyle", "alpha", "drawstyle", "marker")
_CROWDED = 0.1  # A curve that comes this near to the corner is hard to read.
_NARROWEST, _WIDEST = 0.02, 0.3  # of what is enlarged
# As shares of the axes:
_TOP = 0.84
_WIDTHS = (0.64, 0.52, 0.4)
_LEAST_HEIGHT = 0.22
_TICK_ROOM = 0.06


def _distance(curve: Line2D, corner_x: int) -> float:
    """The side of the largest square in the corner that holds no point of the curve."""
    x, y = np.transpose(curve.get_xydata())
    return float(np.nanmin(np.maximum(abs(x - corner_x), 1 - y), initial=1))


def _free_place(ax: Axes, curves: list[Line2D], corner_x: int) -> Bbox | None:
    """The largest place above the legend and away from the corner where an inset hides no curve."""
    legend = ax.get_legend()
    to_shares = ax.transAxes.inverted()
    bottom = _TICK_ROOM + (legend.get_window_extent().transformed(to_shares).y1 if legend else 0)
    paths = [curve.get_path().transformed(ax.transLimits) for curve in curves]
    for shrink, width in enumerate(_WIDTHS):
        left = 0.97 - width if corner_x == 0 else 2 * _TICK_ROOM
        place = Bbox.from_extents(left, bottom, left + width, _TOP - shrink * _TICK_ROOM)
        if place.height >= _LEAST_HEIGHT and not any(path.intersects_bbox(place, filled=False) for path in paths):
            return place
    return None


def remove_zoom(ax: Axes) -> None:
    for earlier in ax.findobj(lambda artist: artist.get_gid() == _NAME):
        earlier.remove()


def zoom_on_corner(ax: Axes, corner_x: int) -> None:
    """Shows all curves on the axes again near (`corner_x`, 1), if they crowd there and the axes have room."""
    remove_zoom(ax)
    curves = [line for line in ax.lines if line.get_gid() is None and line.get_transform() == ax.transData]
    distances = [_distance(curve, corner_x) for curve in curves]
    if min(distances, default=1) > _CROWDED or (ax.get_xscale(), ax.get_yscale()) != ("linear", "linear"):
        return
    place = _free_place(ax, curves, corner_x)
    if place is None:
        return

    inset = ax.inset_axes(place.bounds, gid=_NAME)
    for curve in curves:
        style = {name: getp(curve, name) for name in _STYLE}
        inset.plot(*curve.get_data(), **style)
    # Wide enough for the bend of every curve that comes near, and for more of a typical one.
    near = [distance for distance in distances if distance < _WIDEST]
    side = float(np.clip(max(1.6 * max(near), 2.4 * float(np.median(near))), _NARROWEST, _WIDEST))
    margin = 0.03 * side
    inset.set_xlim((-margin, side) if corner_x == 0 else (1 - side, 1 + margin))
    inset.set_ylim(1 - side, 1 + margin)
    inset.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    inset.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    inset.tick_params(labelsize="x-small")
    inset.set_title("The corner, enlarged", fontsize="small", pad=3)
    inset.grid(alpha=0.25)
