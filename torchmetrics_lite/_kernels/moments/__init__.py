"""The means, spreads and errors of predicted numbers. It adds to the tally in TABLE, and merges into the moments.

Those are BY_OUTPUT for a batch of (samples, outputs), and otherwise MOMENTS. With groups it also adds to ROWS.
"""

from ..batch import Staged, layout_of
from ..dispatch import Family
from ..spec import KernelSpec
from . import reference

KERNEL: Family[KernelSpec, Staged] = Family(__name__, reference.stage, layout_of, tuned_for=("numba",))
