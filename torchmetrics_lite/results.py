"""The types of results that are not tensors, for annotations."""

from ._comparison.summary import Entry, Table
from ._formulas.calibration import Reliability
from ._formulas.comparison import Comparison, Difference
from ._formulas.intervals import Interval
from ._formulas.mistakes import Mistakes
from ._formulas.sweep import Point, Sweep, Sweeps
from ._presentation.groups import Groups
from ._presentation.report import Report

__all__ = [
    "Comparison",
    "Difference",
    "Entry",
    "Groups",
    "Interval",
    "Mistakes",
    "Point",
    "Reliability",
    "Report",
    "Sweep",
    "Sweeps",
    "Table",
]
