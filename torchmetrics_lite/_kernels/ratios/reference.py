"""The ratio by the formula that defines it."""

from torch import Tensor

from ..spec import OUTSIDE
from .options import RatioOptions


def by_formula(ratio: RatioOptions, table: Tensor, logits: bool | Tensor) -> Tensor:
    return ratio.formula(table.cpu(), logits if isinstance(logits, bool) else bool(logits[OUTSIDE])).to(table.device)
