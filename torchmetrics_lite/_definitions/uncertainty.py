"""The baselines and the intervals that the catalog's definitions choose from."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._common.errors import warn
from .._common.settings import Settings
from .._formulas import baselines, intervals
from .._formulas.agreement import Matrix
from .._formulas.areas import class_average
from .._formulas.counts import Counts, Ratio, without_ignored_class
from .._formulas.curves import Ranking
from .._formulas.intervals import Interval, NoInterval
from .._formulas.margins import FEW
from .._formulas.sums import Sums, exact_matches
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


# Intervals


def of_exact_matches(definition: Definition, sums: Sums, settings: Settings, level: float, seed: int) -> Interval:
    _require_unweighted(bool(sums.totals["weighted"]))
    return _of_a_share(exact_matches(sums, settings), settings, level)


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
                return _of_a_share(share(chosen.summed(), settings), settings, level)
        if settings.average is None and definition.proportion:
            if (_class_sizes(chosen, settings) < 2).any() and settings.ignored_class is None:
                warn(
                    f"{settings.name}: a class has fewer than two rows, so the interval says nothing about that class."
                )
                return intervals.wilson_interval(definition.proportion(chosen, settings), level)
            return _of_a_share(definition.proportion(chosen, settings), settings, level)
    _require_two_classes(sizes)
    _warn_of_small_classes(_class_sizes(chosen, settings) if isinstance(readout, Counts) else sizes, settings)
    score, multiclass = partial(_score, definition, settings), settings.task == "multiclass"
    return intervals.bootstrap_of_counts(score, readout, multiclass, definition.limits, level, seed)


def delong(definition: Definition, ranking: Ranking, settings: Settings, level: float, seed: int) -> Interval:
    _require_whole_binary_curve(ranking, settings)
    return intervals.delong_interval(definition.formula(ranking, settings), ranking.curve(), level)


def of_average_precision(
    definition: Definition, ranking: Ranking, settings: Settings, level: float, seed: int
) -> Interval:
    _require_whole_binary_curve(ranking, settings)
    return intervals.bootstrap_of_average_precision(definition.formula(ranking, settings), ranking.curve(), level, seed)


def _of_a_share(share: Ratio, settings: Settings, level: float) -> Interval:
    if ((share.whole > 0) & (share.whole < FEW)).any():
        warn(f"{settings.name}: a value is a share of fewer than {FEW} rows, so its interval may be too narrow.")
    return intervals.wilson_interval(share, level)


def _score(definition: Definition, settings: Settings, readout: Counts | Matrix) -> Tensor:
    value: Tensor = definition.formula(readout, settings)
    return value


def _warn_of_small_classes(sizes: Tensor, settings: Settings) -> None:
    """A class without rows counts too: new data may hold it, and an average would then include it."""
    is_small = sizes < FEW
    if (without_ignored_class(is_small, settings) if settings.chosen_classes is None else is_small).any():
        warn(f"{settings.name}: a class has fewer than {FEW} rows, so the interval may be too narrow.")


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
    sizes = torch.stack([ranking.positives, ranking.negatives])
    _require_two_classes(sizes)
    _warn_of_small_classes(sizes, settings)


def _require_unweighted(weighted: bool) -> None:
    if weighted:
        raise NoInterval("sums of weights do not say how many rows are behind them")


def _require_two_classes(sizes: Tensor) -> None:
    if ((sizes >= 2).sum(0) < 2).all():
        raise NoInterval("it needs at least two rows in each of two classes")
