"""What the kernels over plain values are asked for."""

import math
from typing import NamedTuple, TypeAlias

from torch import Tensor

from ..spec import KernelSpec

NO_LIMITS = (-math.inf, math.inf)


class ValueOptions(NamedTuple):
    states: tuple[str, ...]  # that of the values, if they are reduced, and then that of a mean's weights
    reduction: str  # of the first state: "sum", "max" or "min"
    limits: tuple[float, float]  # A value outside them is a bad row.
    nan_value: float | None  # what a NaN counts as, which may be NaN itself. None leaves its row out.
    refuses_nan: bool
    factor_by_label: Tensor | None = None  # for a statistic that looks each value's factor up


ValueSpec: TypeAlias = KernelSpec[ValueOptions]
