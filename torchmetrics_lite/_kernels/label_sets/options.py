"""What the kernels over whole examples are asked to sum."""

from dataclasses import dataclass
from typing import TypeAlias

from ..spec import KernelSpec
from .columns import EXAMPLES, NAMES


@dataclass(frozen=True)
class LabelSetOptions:
    beta: float | None  # None keeps exact matches only
    samplewise: bool = False  # sums for each sample
    by_label: bool = False  # whether the tables also get each label's cells

    @property
    def names(self) -> tuple[str, ...]:
        return NAMES[:EXAMPLES] if self.beta is None else NAMES

    @property
    def factors(self) -> tuple[tuple[float, float], ...]:
        """Each of RATIOS is tp / (tp + a * fn + b * fp). These are its a and b."""
        if self.beta is None:
            return ()
        square = self.beta**2
        return (0.0, 1.0), (1.0, 0.0), (square / (1 + square), 1 / (1 + square)), (1.0, 1.0)


LabelSetSpec: TypeAlias = KernelSpec[LabelSetOptions]
