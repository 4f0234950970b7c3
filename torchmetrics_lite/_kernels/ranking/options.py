"""What is to be made of the sorted scores. `reference.py` has a function for each."""

from dataclasses import dataclass

from ..options import Options


@dataclass(frozen=True, eq=False)
class Measure(Options):
    weighted: bool


CURVE, WEIGHTED_CURVE = Measure(weighted=False), Measure(weighted=True)
ORDERED_PAIRS, WEIGHTED_SHARE = Measure(weighted=False), Measure(weighted=True)
