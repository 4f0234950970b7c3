"""Describes an averaged ratio to the kernels, by asking its formula."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._common.devices import CPU
from .._common.settings import Settings
from .._formulas.counts import Counts, RatioFormula, class_sizes, counts_alike_without_support
from .._kernels.batch import TABLE
from .._kernels.ratios import codes
from .._kernels.ratios.options import RatioOptions
from .._kernels.tally import OUTSIDE, TALLY
from .._statistics.base import ScoreEvidence, Statistic
from .._statistics.counts import ClassCounts
from .._statistics.specs import spec_for


def _average(settings: Settings) -> int | None:
    if settings.average == "macro":
        return codes.MACRO if settings.task == "multiclass" else codes.EVERY_CLASS
    if settings.task == "binary":
        return codes.MICRO
    if settings.average == "micro":  # Some formulas leave an ignored class out of the sum, and others do not.
        return codes.MICRO if settings.ignored_class is None else None
    return {None: codes.PER_CLASS, "weighted": codes.WEIGHTED}.get(settings.average)


def plan_ratio(
    ratio: RatioFormula | None, formula: Callable[[Any, Settings], Any], statistic: Statistic, settings: Settings
) -> RatioOptions | None:
    """None if only the formula can give this value."""
    average, classes = _average(settings), settings.classes or 1
    if ratio is None or average is None or type(statistic) is not ClassCounts:
        return None
    if settings.dtype not in (torch.float32, torch.float64) or settings.chosen_classes is not None:
        return None

    def by_formula(table: Tensor, logits: bool) -> Tensor:
        evidence = ScoreEvidence([int(logits and cell == OUTSIDE) for cell in range(TALLY)], False)
        reader = ClassCounts(settings.task, settings.classes, None, None)
        value: Tensor = formula(reader.read(spec_for(reader, CPU), {TABLE: table}, evidence, settings), settings)
        return value

    if counts_alike_without_support(ratio, settings):
        average = codes.WEIGHTED_OR_ALIKE
    units = Counts(*np.eye(4))  # Each of TP, FP, TN and FN alone gives its coefficient.
    numbers = np.concatenate([*ratio(units, settings), class_sizes(ratio, units, settings), [settings.zero_division]])
    ignored = settings.ignored_class if average == codes.MACRO and settings.ignored_class is not None else -1
    shape = (classes,) if average == codes.PER_CLASS else ()
    multiclass, checks_nans = settings.task == "multiclass", settings.nan_strategy != "ignore"
    return RatioOptions(multiclass, classes, average, ignored, numbers, shape, settings.dtype, checks_nans, by_formula)
