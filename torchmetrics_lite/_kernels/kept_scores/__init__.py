"""A copy of a batch, for an exact curve. It adds to the tally in TABLE, and appends to SCORES and LABELS.

With groups it also appends to PARTS, and adds to ROWS.
"""

from ..batch import Staged, layout_of
from ..dispatch import Family
from ..spec import KernelSpec
from . import reference

KERNEL: Family[KernelSpec, Staged] = Family(__name__, reference.stage, layout_of, tuned_for=("numba",))
