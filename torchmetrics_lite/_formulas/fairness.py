"""Binary rates by group. The counts have one entry per group."""

import torch
from torch import Tensor

from .._common.settings import Settings
from .counts import Counts, Ratio, recall


def group_rates(counts: Counts, settings: Settings) -> dict[str, Tensor]:
    table = torch.stack(counts[:4], -1)
    shares = (table / table.sum(-1, keepdim=True)).to(settings.dtype)
    return {f"group_{group}": row for group, row in enumerate(shares)}


def _rates(counts: Counts, settings: Settings) -> dict[str, Ratio]:
    predicted = counts.tp + counts.fp
    rates = {"DP": Ratio(predicted, predicted + counts.tn + counts.fn), "EO": recall(counts, settings)}
    wanted = {"demographic_parity": ["DP"], "equal_opportunity": ["EO"], "all": list(rates)}[settings.criterion]
    return {key: rates[key] for key in wanted}


def _has_rows(counts: Counts) -> Tensor:
    return counts.tp + counts.fp + counts.tn + counts.fn > 0


def fairness(counts: Counts, settings: Settings) -> dict[str, Tensor]:
    """The lowest rate over the highest among the groups with rows, under a key that names both groups."""
    result, present = {}, _has_rows(counts)
    comparable = present.sum() >= min(2, len(present))
    for key, ratio in _rates(counts, settings).items():
        rates = ratio.value(0)
        low, high = rates.where(present, torch.inf).argmin(), rates.where(present, -torch.inf).argmax()
        value = Ratio(rates[low], rates[high]).value(0).where(comparable, torch.nan)
        result[f"{key}_{int(low)}_{int(high)}"] = value.to(settings.dtype)
    return result


def groups_without_rate(counts: Counts, settings: Settings) -> str | None:
    present = _has_rows(counts)
    empty = (~present).nonzero().flatten().tolist()
    if empty and present.sum() < 2:
        return f"groups {empty} have no rows, which leaves no two to compare, so the result is NaN."
    for key, ratio in _rates(counts, settings).items():
        if missing := ((ratio.whole == 0) & present).nonzero().flatten().tolist():
            return f"groups {missing} have no positives, so {key} takes their rate as 0."
    # Groups are often numbered from 1.
    return f"groups {empty} have no rows, so they are left out." if empty not in ([], [0]) else None
