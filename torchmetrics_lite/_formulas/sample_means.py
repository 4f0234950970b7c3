"""The mean over samples, by nnU-Net's rule: a class's value in each sample, averaged where it is not 0 / 0."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._common.settings import Settings
from . import counts as ratios
from .counts import Counts, Ratio, RatioFormula, mean, take_classes, without_ignored_class

RATIOS = (
    ratios.accuracy,
    ratios.errors,
    ratios.precision,
    ratios.recall,
    ratios.specificity,
    ratios.negative_predictive_value,
    ratios.jaccard,
    ratios.f_beta,
)
SUMS = 2 * len(RATIOS) + 2  # for each class: each ratio's values and their number, the support, and the samples


class SampleMeans(NamedTuple):
    """Sums over samples. The last axis has each class, and then the chosen ones pooled."""

    totals: Tensor  # (ratios, classes + 1)
    defined: Tensor  # the samples in each total
    support: Tensor
    samples: Tensor  # that have any rows


def coefficients(settings: Settings) -> np.ndarray:
    """Of TP, FP, TN and FN: in each ratio's part, in each one's whole, in the support and in all rows."""
    units = Counts(*np.eye(4))
    parts, wholes = zip(*(ratio(units, settings) for ratio in RATIOS))
    return np.array([*parts, *wholes, units.tp + units.fn, np.ones(4)])


def sums_of_each_sample(
    counts: Counts, coefficients: Tensor, pooled: tuple[int, ...] | None, ignored: int | None
) -> Tensor:
    """From counts of (samples, classes) to (samples, SUMS, classes + 1)."""
    by_class = coefficients @ torch.stack([counts.tp, counts.fp, counts.tn, counts.fn], 1)
    total = (by_class if pooled is None else take_classes(by_class, pooled)).sum(2, keepdim=True)
    if ignored is not None and pooled is None:  # Predictions of an ignored class do not widen a pooled union.
        total[:, len(RATIOS) + RATIOS.index(ratios.jaccard), 0] -= counts.fp[:, ignored]
    parts, wholes, support, rows = torch.cat([by_class, total], 2).split([len(RATIOS), len(RATIOS), 1, 1], 1)
    return torch.cat([Ratio(parts, wholes).value(0), wholes.sign(), support, rows.sign()], 1)


def value(ratio: RatioFormula, means: SampleMeans, settings: Settings) -> Tensor:
    """NaN where no sample has a value."""
    if settings.average == "harmonic_macro":
        p, r = (_averaged(part, means, settings) for part in (ratios.precision, ratios.recall))
        return ratios.harmonic_mean(p, r, settings.beta)
    return _averaged(ratio, means, settings)


def _averaged(ratio: RatioFormula, means: SampleMeans, settings: Settings) -> Tensor:
    index = RATIOS.index(ratio)
    values = means.totals[index] / means.defined[index]
    if settings.zero_division == 1:  # An error rate is 1 less the accuracy, and so gets 0.
        undefined = means.samples - means.defined[index]
        values = (means.totals[index] + (0 if ratio is ratios.errors else undefined)) / means.samples
    if settings.task == "binary" or settings.average == "micro":
        return values[-1]
    weights = means.support[:-1] if settings.average == "weighted" else torch.ones_like(values[:-1])
    values, weights = values[:-1], without_ignored_class(weights, settings)
    if settings.chosen_classes is not None:
        values, weights = (take_classes(x, settings.chosen_classes) for x in (values, weights))
    return values if settings.average is None else mean(values, weights, torch.nan)
