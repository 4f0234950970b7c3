"""Tables of int64 counts: TP, FP, TN and FN, confusion matrices and histograms. It adds to TABLE."""

from ..batch import Staged, layout_of
from ..dispatch import Family
from ..spec import HISTOGRAM, OCTAVES, KernelSpec
from . import reference


def _is_exact(spec: KernelSpec) -> bool:
    """A softmax may round either way at the edge of a bin."""
    return not (spec.multiclass and spec.mode in (HISTOGRAM, OCTAVES))


KERNEL: Family[KernelSpec, Staged] = Family(__name__, reference.stage, layout_of, _is_exact)
