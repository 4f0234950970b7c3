"""Which baseline and which kind of interval a metric's state supports."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from .._errors import warn
from .._formulas import baselines, intervals
from .._formulas.agreement import Matrix
from .._formulas.areas import class_average
from .._formulas.counts import Counts
from .._formulas.curves import Ranking
from .._formulas.intervals import Interval, NoInterval
from .._formulas.sums import exact_matches
from .._settings import Settings
from . import catalog
from .catalog import Definition


def baseline(definition: Definition, readout: Any, settings: Settings, strategy: str) -> Any:
    name = settings.name
    if strategy not in baselines.STRATEGIES:
        raise ValueError(f"{name}: strategy must be one of {baselines.STRATEGIES}, but is {strategy!r}.")
    if definition is catalog.AUROC:
        chance = class_average(lambda ranking: torch.full_like(ranking.positives, 0.5), readout, settings)
        return chance.to(settings.dtype)
    if definition is catalog.AVERAGE_PRECISION:
        prevalence = class_average(lambda r: r.positives / (r.positives + r.negatives), readout, settings, False)
        return prevalence.to(settings.dtype)
    if isinstance(readout, Matrix):
        return definition.formula(baselines.guessed_matrix(readout, strategy, settings), settings)
    if not isinstance(readout, Counts) or settings.samplewise or settings.num_groups:
        raise ValueError(f"{name} has no baseline: that needs a metric of class counts, AUROC or average precision.")
    if settings.classes is None:
        raise ValueError(f"{name}: a baseline needs the count of each class. Pass num_classes.")
    return definition.formula(baselines.guessed_counts(readout, strategy, settings), settings)


def confidence_interval(definition: Definition, readout: Any, settings: Settings, level: float, seed: int) -> Interval:
    if not 0 < level < 1:
        raise ValueError(f"{settings.name}: the confidence level must lie between 0 and 1, but is {level!r}.")
    try:
        return _interval(definition, readout, replace(settings, dtype=torch.float64), level, seed)
    except NoInterval as reason:
        raise ValueError(f"{settings.name} has no honest confidence interval here: {reason}.") from None


def _interval(definition: Definition, readout: Any, settings: Settings, level: float, seed: int) -> Interval:
    if settings.samplewise:
        raise NoInterval("it is computed per sample")
    if definition is catalog.EXACT_MATCH:
        _require_unweighted(bool(readout.totals["weighted"]))
        return intervals.wilson_interval(exact_matches(readout, settings), level)
    if definition in (catalog.AUROC, catalog.AVERAGE_PRECISION):
        return _of_area(definition, readout, settings, level, seed)
    if settings.task == "multilabel" and (settings.average or not definition.takes_zero_division):
        raise NoInterval(
            "the labels of an example are not independent, and the state does not keep how they go together"
        )
    if not isinstance(readout, Counts | Matrix) or definition.higher_is_better is None or settings.num_groups:
        raise NoInterval("intervals are offered for scores made of class counts, binary AUROC and average precision")
    _require_unweighted(readout.weighted if isinstance(readout, Counts) else readout.cells.is_floating_point())
    sizes = readout.cells.sum(-1) if isinstance(readout, Matrix) else readout.tp + readout.fn
    if isinstance(readout, Counts) and settings.task != "multiclass":
        sizes = torch.stack([sizes, readout.fp + readout.tn])
    if isinstance(readout, Counts):
        if settings.average == "micro" and definition.micro_proportion:
            return intervals.wilson_interval(definition.micro_proportion(readout.summed(), settings), level)
        if settings.average is None and definition.proportion:
            if (sizes < 2).any() and settings.ignored_class is None:
                warn(
                    f"{settings.name}: a class has fewer than two rows, so the interval says nothing about that class."
                )
            return intervals.wilson_interval(definition.proportion(readout, settings), level)
    _require_two_classes(sizes)
    if ((sizes > 0) & (sizes < 10)).any():
        warn(f"{settings.name}: a class has fewer than 10 rows, so the resampled interval may be too narrow.")

    def draw(rng: Any) -> Tensor:
        values: Tensor = definition.formula(intervals.resample(readout, settings.task == "multiclass", rng), settings)
        return values

    return intervals.bootstrap_interval(definition.formula(readout, settings), draw, level, seed)


def _of_area(definition: Definition, ranking: Ranking, settings: Settings, level: float, seed: int) -> Interval:
    if settings.task != "binary" or settings.max_fpr not in (None, 1):
        raise NoInterval("an area has one only if it is binary, and over the whole curve")
    _require_unweighted(ranking.weighted)
    _require_two_classes(torch.stack([ranking.positives, ranking.negatives]))
    value, curve = definition.formula(ranking, settings), ranking.curve()
    if definition is catalog.AUROC:
        return intervals.delong_interval(float(value), curve, level)
    return intervals.bootstrap_interval(
        value, lambda rng: intervals.resample_average_precision(float(value), curve, rng), level, seed
    )


def _require_unweighted(weighted: bool) -> None:
    if weighted:
        raise NoInterval("sums of weights do not say how many rows are behind them")


def _require_two_classes(sizes: Tensor) -> None:
    if ((sizes >= 2).sum(0) < 2).all():
        raise NoInterval("it needs at least two rows in each of two classes")
