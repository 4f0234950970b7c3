"""What the loss kernels are asked to sum."""

from typing import NamedTuple, TypeAlias

from ..spec import KernelSpec

# LOG clips a probability to the epsilon of its dtype, as scikit-learn does. UNCLIPPED_LOG is for multiclass scores.
LOG, BRIER, HINGE, CALIBRATION, UNCLIPPED_LOG = range(5)


class LossOptions(NamedTuple):
    """A loss sums the rows' weights, then their weighted losses: one, or with `one_vs_all` one for each class.

    CALIBRATION sums the rows of each bin, then the hits of each, then the confidences of each.
    """

    measure: int
    squared: bool = False  # for HINGE
    one_vs_all: bool = False  # for HINGE
    bins: int = 0  # for CALIBRATION
    with_support: bool = False  # whether to add to SUPPORT too, unless there are groups


LossSpec: TypeAlias = KernelSpec[LossOptions]


def readings(spec: LossSpec) -> tuple[bool, ...]:
    """For each row of the sums, whether it reads the scores as logits."""
    return (False, True) if spec.from_logits is None else (spec.from_logits,)


def width(options: LossOptions, classes: int) -> int:
    """How many sums a reading has."""
    if options.measure == CALIBRATION:
        return 3 * options.bins
    return 1 + (classes if options.one_vs_all else 1)


def support_cells(spec: LossSpec) -> int:
    """Those of SUPPORT that a kernel adds to."""
    return max(spec.classes, 2) if spec.options.with_support and not spec.groups else 0


def wants_distributions(spec: LossSpec) -> bool:
    """Whether to tally in UNNORMALISED the rows of probabilities that do not sum to 1. They would flatter the loss."""
    return spec.multiclass and not spec.from_logits and spec.options.measure in (LOG, UNCLIPPED_LOG, BRIER)
