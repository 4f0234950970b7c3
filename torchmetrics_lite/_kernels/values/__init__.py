"""The sum, the mean or an extreme of plain values. It adds to the tally in TABLE, and to `options.states`.

A batch's `preds` are the values. Its `target` is None, or for a mean the factor that `MeanMetric` calls `weight`.
With groups it also adds to ROWS.
"""

from ..batch import Staged, layout_of
from ..dispatch import Family
from . import reference
from .options import ValueSpec

KERNEL: Family[ValueSpec, Staged] = Family(__name__, reference.stage, layout_of)
