"""Where each example's true labels rank. The operands are scores and a target of (examples, labels)."""

from ..dispatch import Family
from ..spec import KernelSpec
from . import reference
from .options import Ranks

KERNEL: Family[KernelSpec, Ranks] = Family(
    __name__, reference.ranks, lambda *_: None, lambda _: False, tuned_for=("numba", "numpy")
)
