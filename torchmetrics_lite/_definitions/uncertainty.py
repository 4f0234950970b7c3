"""The baselines and the intervals that the catalog's definitions choose from."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._common.nan_results import nan_with_warning
from .._common.settings import Settings
from .._formulas import baselines, intervals
from .._formulas.aggregates import Aggregate, is_share
from .._formulas.agreement import Matrix
from .._formulas.areas import class_average
from .._formulas.counts import Counts, Ratio, without_ignored_class
from .._formulas.curves import Ranking
from .._formulas.intervals import Interval, NoInterval
from .._formulas.margins import Sides, absent_share, warn_of_absent_classes
from .._formulas.sums import Sums, exact_matches
from .._kernels.tally import WEIGHED, sum_tolerance
from .definition import NO_BASELINE, NO_INTERVAL, Definition

# Baselines


def chance_area(definition: Definition, ranking: Ranking, settings: Settings, strategy: str) -> Tensor:
    chance = class_average(lambda ranking: torch.full_like(ranking.positives, 0.5), ranking, settings)
    return chance.to(settings.dtype)


def prevalence(definition: Definition, ranking: Ranking, settings: Settings, strategy: str) -> Tensor:
    share = class_average(lambda r: r.positives / (r.positives + r.negatives), ranking, settings, False)
    return share.to(settings.dtype)


def guessing(definition: Definition, readout: Any, settings: Settings, strategy: str) -> Any:
    """The formula on the counts that a model which guesses would expect."""
    if isinstance(readout, Matrix):
        return definition.formula(baselines.guessed_matrix(readout, strategy, settings), settings)
    if not isinstance(readout, Counts) or settings.samplewise:
        raise ValueError(f"{settings.name} {NO_BASELINE}")
    if settings.classes is None:
        raise ValueError(f"{settings.name}: a baseline needs the count of each class. Pass num_classes.")
    return definition.formula(baselines.guessed_counts(readout, strategy, settings), settings)


def constant_probabilities(
    loss: Callable[[Tensor, str, Settings], Tensor],
    definition: Definition,
    sums: Sums,
    settings: Settings,
    strategy: str,
) -> Tensor:
    if strategy == "majority":
        raise ValueError(f"{settings.name}: a loss has the baselines 'prior' and 'uniform'. Pass one of those.")
    support = sums.totals["support"]
    rounding = sum_tolerance(len(support)) if support[-1] else 1e-9  # Soft targets need only nearly sum to 1.
    lacks_rows = bool(support[:-1].sum() < (1 - rounding) * sums.totals["rows"])
    reason = "a state was loaded that did not count the classes." if lacks_rows else None
    return nan_with_warning(settings.name, loss(support, strategy, settings).to(settings.dtype), reason)


# Intervals


def of_exact_matches(definition: Definition, sums: Sums, settings: Settings, level: float, seed: int) -> Interval:
    _require_unweighted(bool(sums.totals["weighted"]))
    return intervals.wilson_interval(exact_matches(sums, settings), level)


def of_a_share(definition: Definition, mean: Aggregate, settings: Settings, level: float, seed: int) -> Interval:
    if not is_share(mean.tally, settings) or mean.weight is None:
        raise NoInterval("its state keeps no spread, which only values that are all 0 or 1 can do without")
    _require_unweighted(mean.tally[WEIGHED] > 0)
    return intervals.wilson_interval(Ratio(mean.value, mean.weight), level)


def of_counts(definition: Definition, readout: Any, settings: Settings, level: float, seed: int) -> Interval:
    """Wilson's interval for a share of rows, and otherwise a bootstrap of the counts."""
    if settings.task == "multilabel" and (settings.average or not definition.takes_zero_division):
        raise NoInterval(
            "the labels of an example are not independent, and the state does not keep how they go together"
        )
    if not isinstance(readout, Counts | Matrix):
        raise NoInterval(NO_INTERVAL)
    _require_unweighted(readout.weighted if isinstance(readout, Counts) else readout.cells.is_floating_point())
    sizes = _class_sizes(readout, settings)
    if isinstance(readout, Counts):
        chosen = readout.chosen(settings)
        if settings.average == "micro" and definition.micro_proportion:
            # Only over all classes is every miss of one class a false alarm of another.
            share = definition.micro_proportion if settings.chosen_classes is None else definition.proportion
            if share is not None:
                return intervals.wilson_interval(share(chosen.summed(), settings), level)
        if settings.average is None and definition.proportion:
            return intervals.wilson_interval(definition.proportion(chosen, settings), level)
    _require_two_classes(sizes)
    score, multiclass = partial(_score, definition, settings), settings.task == "multiclass"
    value, sides = intervals.bootstrap_of_counts(score, readout, multiclass, level, seed)
    if multiclass and isinstance(readout, Counts):
        warn_of_absent_classes(
            settings.name, absent := float(absent_share(_averaged_sizes(readout, settings), settings))
        )
        sides = Sides(sides.below + absent, sides.above + absent)
    return intervals.interval_around(value, sides, "bootstrap", definition.limits)


def delong(definition: Definition, ranking: Ranking, settings: Settings, level: float, seed: int) -> Interval:
    _require_whole_binary_curve(ranking, settings)
    return intervals.delong_interval(definition.formula(ranking, settings), ranking.curve(), level)


def of_average_precision(
    definition: Definition, ranking: Ranking, settings: Settings, level: float, seed: int
) -> Interval:
    _require_whole_binary_curve(ranking, settings)
    return intervals.bootstrap_of_average_precision(definition.formula(ranking, settings), ranking.curve(), level, seed)


def _score(definition: Definition, settings: Settings, readout: Counts | Matrix) -> Tensor:
    value: Tensor = definition.formula(readout, settings)
    return value


def _averaged_sizes(counts: Counts, settings: Settings) -> Tensor:
    sizes = _class_sizes(counts.chosen(settings), settings)
    return sizes if settings.chosen_classes else sizes[without_ignored_class(torch.ones_like(sizes), settings) > 0]


def _class_sizes(readout: Counts | Matrix, settings: Settings) -> Tensor:
    """The rows of each true class, on the first axis."""
    if isinstance(readout, Matrix):
        return readout.cells.sum(-1)
    positives = readout.tp + readout.fn
    return positives if settings.task == "multiclass" else torch.stack([positives, readout.fp + readout.tn])


def _require_whole_binary_curve(ranking: Ranking, settings: Settings) -> None:
    if settings.task != "binary" or settings.max_fpr not in (None, 1):
        raise NoInterval("an area has one only if it is binary, and over the whole curve")
    _require_unweighted(ranking.weighted)
    _require_two_classes(torch.stack([ranking.positives, ranking.negatives]))


def _require_unweighted(weighted: bool) -> None:
    if weighted:
        raise NoInterval("sums of weights do not say how many rows are behind them")


def _require_two_classes(sizes: Tensor) -> None:
    if ((sizes >= 2).sum(0) < 2).all():
        raise NoInterval("it needs at least two rows in each of two classes")
