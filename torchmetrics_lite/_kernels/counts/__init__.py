"""Tables of int64 counts: TP, FP, TN and FN, confusion matrices and histograms. It adds to TABLE."""

from ..batch import Staged, layout_of
from ..dispatch import Family
from ..spec import HISTOGRAM, OCTAVES, KernelSpec
from ..warm_up import BINNING, COUNTING, Effort
from . import reference


def _effort(spec: KernelSpec) -> Effort:
    """A softmax may round either way at the edge of a bin."""
    return Effort(BINNING) if spec.mode in (HISTOGRAM, OCTAVES) else Effort(COUNTING, exact=True)


KERNEL: Family[KernelSpec, Staged] = Family(__name__, reference.stage, layout_of, _effort)
