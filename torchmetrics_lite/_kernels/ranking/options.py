"""What is to be made of the sorted scores. `reference.py` has a function for each."""

from dataclasses import dataclass

from ..options import Options


@dataclass(frozen=True, eq=False)
class Measure(Options):
    name: str


CURVE, ORDERED_PAIRS, WEIGHTED_SHARE = Measure("curve"), Measure("ordered pairs"), Measure("weighted share")
