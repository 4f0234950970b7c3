"""The mean over samples, by nnU-Net's rule: a class's value in each sample, averaged where it is not 0 / 0."""

from typing import NamedTuple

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


def sums_of_each_sample(counts: Counts, settings: Settings) -> Tensor:
    """From counts of (samples, classes) to (samples, SUMS, classes + 1)."""

    def with_pooled(counts: Counts) -> Counts:
        pooled = counts.chosen(settings).summed()
        tp, fp, tn, fn = [torch.cat([own, total[:, None]], 1) for own, total in zip(counts[:4], pooled[:4])]
        return Counts(tp, fp, tn, fn)

    usual = with_pooled(counts)
    # Predictions of an ignored class do not widen a pooled union.
    in_unions = usual
    if settings.ignored_class is not None:
        in_unions = with_pooled(Counts(counts.tp, without_ignored_class(counts.fp, settings), counts.tn, counts.fn))
    found = [ratio(in_unions if ratio is ratios.jaccard else usual, settings) for ratio in RATIOS]
    parts, wholes = (torch.stack([one[side] for one in found], 1) for side in (0, 1))
    sizes = torch.stack([usual.tp + usual.fn, (usual.tp + usual.fp + usual.tn + usual.fn).sign()], 1)
    return torch.cat([Ratio(parts, wholes).value(0), wholes.sign(), sizes], 1)


def value(ratio: RatioFormula, means: SampleMeans, settings: Settings) -> Tensor:
    """NaN where no sample has a value."""
    if settings.average == "harmonic_macro":
        p, r = (_averaged(part, means, settings) for part in (ratios.precision, ratios.recall))
        return ratios.harmonic_mean(p, r, settings.beta)
    return _averaged(ratio, means, settings)


def _averaged(ratio: RatioFormula, means: SampleMeans, settings: Settings) -> Tensor:
    index = RATIOS.index(ratio)
    values = means.totals[index] / means.defined[index]
    if settings.task == "binary" or settings.average == "micro":
        return values[-1]
    weights = means.support[:-1] if settings.average == "weighted" else torch.ones_like(values[:-1])
    values, weights = values[:-1], without_ignored_class(weights, settings)
    if settings.chosen_classes is not None:
        values, weights = (take_classes(x, settings.chosen_classes) for x in (values, weights))
    return values if settings.average is None else mean(values, weights, torch.nan)
