"""Pictures of results. Importing this imports matplotlib, so metrics do it on first use."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "Plots need matplotlib. Install it, or the extra: pip install '.[plot]' in a clone of torchmetrics_lite."
    ) from error

from .canvas import Picture, as_png
from .curves import draw_band, draw_curves, draw_net_benefit, draw_reliability, draw_risk_coverage, draw_sweeps
from .groups import draw_groups
from .matrix import draw_matrix
from .table import draw_table
from .values import draw_comparison, draw_intervals, draw_mistakes, draw_report, draw_values

__all__ = [
    "Picture",
    "as_png",
    "draw_band",
    "draw_comparison",
    "draw_curves",
    "draw_groups",
    "draw_intervals",
    "draw_matrix",
    "draw_mistakes",
    "draw_net_benefit",
    "draw_reliability",
    "draw_report",
    "draw_risk_coverage",
    "draw_sweeps",
    "draw_table",
    "draw_values",
]
