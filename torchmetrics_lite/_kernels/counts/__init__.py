"""Tables of int64 counts: TP, FP, TN and FN, confusion matrices and histograms. It adds to TABLE."""

from ..batch import Staged, layout_of
from ..dispatch import Family
from ..spec import KernelSpec
from . import reference

KERNEL: Family[KernelSpec, Staged] = Family(__name__, reference.stage, layout_of)
