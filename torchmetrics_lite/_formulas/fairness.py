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
    """The lowest rate over the highest among the groups that have one, under a key that names both groups."""
    result = {}
    for key, ratio in _rates(counts, settings).items():
        rates, present = ratio.value(0), ratio.whole > 0
        low, high = rates.where(present, torch.inf).argmin(), rates.where(present, -torch.inf).argmax()
        value = (rates[low] / rates[high]).where(present.sum() >= min(2, len(present)), torch.nan)
        result[f"{key}_{int(low)}_{int(high)}"] = value.to(settings.dtype)
    return result


def groups_without_rate(counts: Counts, settings: Settings) -> str | None:
    empty = (~_has_rows(counts)).nonzero().flatten().tolist()
    # Groups are often numbered from 1.
    doubts = [] if empty in ([], [0]) else [f"groups {empty} have no rows, so they are left out."]
    for key, ratio in _rates(counts, settings).items():
        if missing := ((ratio.whole == 0) & _has_rows(counts)).nonzero().flatten().tolist():
            doubts.append(f"groups {missing} have no positives, so {key} leaves them out.")
        if (ratio.whole > 0).sum() < min(2, len(ratio.whole)):
            doubts.append(f"{key} has no two groups with rows to compare, so it is NaN.")
        elif not ratio.part.any():
            doubts.append(f"{key} is NaN, as every group's rate is 0.")
    return " ".join(doubts) or None
