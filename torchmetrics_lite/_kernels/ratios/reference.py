"""The ratio by the formula that defines it."""

import torch
from torch import Tensor

from ..tally import COUNTED, NAN, OUTSIDE, too_many_nans
from .options import RatioOptions


def by_formula(ratio: RatioOptions, table: Tensor, logits: bool | Tensor) -> Tensor:
    cells = table.cpu()
    value = ratio.formula(cells, logits if isinstance(logits, bool) else bool(logits[OUTSIDE])).to(table.device)
    lacks_rows = cells[COUNTED] == 0 or (ratio.checks_nans and too_many_nans(cells[NAN], cells[COUNTED]))
    return value + torch.nan if lacks_rows else value
