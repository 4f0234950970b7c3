"""Binary rates by group. The counts have one entry per group."""

import torch
from torch import Tensor

from .._settings import Settings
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


def fairness(counts: Counts, settings: Settings) -> dict[str, Tensor]:
    """The lowest rate over the highest, under a key that names both groups."""
    result = {}
    for key, ratio in _rates(counts, settings).items():
        rates = ratio.value(0)
        low, high = rates.argmin(), rates.argmax()
        result[f"{key}_{int(low)}_{int(high)}"] = Ratio(rates[low], rates[high]).value(0).to(settings.dtype)
    return result


def groups_without_rate(counts: Counts, settings: Settings) -> str | None:
    for key, ratio in _rates(counts, settings).items():
        if missing := (ratio.whole == 0).nonzero().flatten().tolist():
            return f"groups {missing} have no {'rows' if key == 'DP' else 'positives'}, so {key} takes their rate as 0."
    return None
