"""Sums over rows for log loss, Brier score, hinge loss and calibration. It adds to the tally in TABLE, and to SUMS.

For a baseline it may also add each class's weight to SUPPORT.

SUMS has a row for each of `options.readings`. One score outside the probability range proves the stream to be logits,
and nothing then looks at the sums for probabilities. So from that batch on a kernel may add anything to them.
"""

from ..batch import Staged, layout_of
from ..dispatch import Family
from . import reference
from .options import LossSpec

KERNEL: Family[LossSpec, Staged] = Family(__name__, reference.stage, layout_of)
