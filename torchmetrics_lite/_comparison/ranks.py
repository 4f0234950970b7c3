"""The ranks that paired tests allow each model, within one column of a table."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from .._formulas.comparison import Difference, holm
from .summary import Entry


def ranks_of(
    entries: Sequence[Entry], pairs: Mapping[tuple[str, str], Difference], level: float
) -> dict[str, tuple[int, int]]:
    """By model, for those with a value: 1 plus the models that beat it, and their number less those that it beats."""
    models, wins, losses = [x.model for x in entries if not math.isnan(x.value)], Counter[str](), Counter[str]()
    higher_wins = entries[0].higher_is_better is not False
    for ((a, b), gap), p_value in zip(pairs.items(), holm([gap.p_value for gap in pairs.values()])):
        if p_value <= 1 - level:
            winner, loser = (a, b) if (gap.difference > 0) == higher_wins else (b, a)
            wins[winner] += 1
            losses[loser] += 1
    return {model: (1 + losses[model], len(models) - wins[model]) for model in models}


def best_first(entries: Sequence[Entry]) -> list[Entry]:
    """By the first column. Models without a value there come last."""
    first = [entry for entry in entries if entry.metric == entries[0].metric and not math.isnan(entry.value)]
    sign = 1 if entries[0].higher_is_better is False else -1
    place = {entry.model: index for index, entry in enumerate(sorted(first, key=lambda entry: sign * entry.value))}
    return sorted(entries, key=lambda entry: place.get(entry.model, len(place)))
