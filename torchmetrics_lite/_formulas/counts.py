"""Ratios of TP, FP, TN and FN, and the one place where they are averaged and 0/0 is settled.

The ratios and their averages also take small counts as NumPy arrays, on which an operation costs a fifth of torch's.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from .._common.settings import Settings

WEIGHT_ROUNDING = 1e-10  # Sums of weights that differ by less than this share of their total are equal.


def take_classes(values: Tensor, indices: tuple[int, ...], axis: int = -1) -> Tensor:
    """A tensor is cut into runs of consecutive classes, as an index would have to be sent to its device."""
    if not isinstance(values, Tensor):
        return values.take(indices, axis)
    runs: list[list[int]] = []
    for index in indices:
        if runs and runs[-1][-1] == index - 1:
            runs[-1].append(index)
        else:
            runs.append([index])
    pieces = [values.narrow(axis, run[0], len(run)) for run in runs]
    return pieces[0] if len(pieces) == 1 else torch.cat(pieces, axis)


class Counts(NamedTuple):
    """float64, with classes or labels on the last axis. Binary counts have no such axis."""

    tp: Tensor
    fp: Tensor
    tn: Tensor
    fn: Tensor
    weighted: bool = False

    def summed(self) -> "Counts":
        return Counts(self.tp.sum(-1), self.fp.sum(-1), self.tn.sum(-1), self.fn.sum(-1), self.weighted)

    def chosen(self, settings: Settings) -> "Counts":
        """Those of the classes that the settings choose, in their order. By default, all."""
        if settings.chosen_classes is None:
            return self
        counts = self.tp, self.fp, self.tn, self.fn
        tp, fp, tn, fn = [take_classes(count, settings.chosen_classes) for count in counts]
        return Counts(tp, fp, tn, fn, self.weighted)

    def shown(self, counts: Tensor) -> Tensor:
        """Counts as users get them: integers, unless they are sums of weights."""
        return counts if self.weighted else counts.long()


class Ratio(NamedTuple):
    part: Tensor
    whole: Tensor

    def value(self, zero_division: float) -> Tensor:
        if isinstance(self.part, Tensor):
            return (self.part / self.whole).nan_to_num_(zero_division)
        if isinstance(self.part, float):
            return self.part / self.whole if self.whole else zero_division
        empty = self.whole == 0
        return np.where(empty, zero_division, self.part / (self.whole + empty))


def _where(condition: Any, values: Any, otherwise: float) -> Tensor:
    where: Callable[..., Any] = torch.where if isinstance(condition, Tensor) else np.where
    return cast(Tensor, where(condition, values, otherwise))


RatioFormula = Callable[[Counts, Settings], Ratio]


def precision(counts: Counts, _: Settings) -> Ratio:
    return Ratio(counts.tp, counts.tp + counts.fp)


def recall(counts: Counts, _: Settings) -> Ratio:
    return Ratio(counts.tp, counts.tp + counts.fn)


def specificity(counts: Counts, _: Settings) -> Ratio:
    return Ratio(counts.tn, counts.tn + counts.fp)


def negative_predictive_value(counts: Counts, _: Settings) -> Ratio:
    return Ratio(counts.tn, counts.tn + counts.fn)


def accuracy(counts: Counts, settings: Settings) -> Ratio:
    """A class's accuracy is the share of its rows that were recognised, which is its recall."""
    if settings.task == "multiclass":
        return recall(counts, settings)
    right = counts.tp + counts.tn
    return Ratio(right, right + counts.fp + counts.fn)


def jaccard(counts: Counts, _: Settings) -> Ratio:
    return Ratio(counts.tp, counts.tp + counts.fp + counts.fn)


def f_beta(counts: Counts, settings: Settings) -> Ratio:
    """Weighted harmonic mean of precision and recall; beta > 1 favours recall."""
    square = settings.beta**2
    hits = (1 + square) * counts.tp
    return Ratio(hits, hits + square * counts.fn + counts.fp)


def mean(values: Tensor, weights: Tensor, empty: float) -> Tensor:
    """The weighted mean over the last axis, without the values that are NaN."""
    known = values == values
    return Ratio((_where(known, values, 0) * weights).sum(-1), (weights * known).sum(-1)).value(empty)


def without_ignored_class(values: Tensor, settings: Settings) -> Tensor:
    if settings.ignored_class is None:
        return values
    values = values * 1  # a copy of a tensor or an array, in which booleans become numbers
    values[..., settings.ignored_class] *= 0
    return values


def class_sizes(formula: RatioFormula | None, counts: Counts, settings: Settings) -> Tensor:
    """What a weighted average goes by, and what a macro average needs of a class to count it."""
    support = counts.tp + counts.fn
    # With top_k, these skip a class that is only predicted. torchmetrics draws this line, and results must agree.
    by_support = settings.top_k > 1 and formula in (accuracy, precision, recall, negative_predictive_value)
    return support if by_support or settings.average == "weighted" else support + counts.fp


def class_weights(counts: Counts, settings: Settings, formula: RatioFormula | None = None) -> Tensor:
    """Each class's say in a macro or weighted average."""
    sizes = class_sizes(formula, counts, settings)
    if settings.average == "weighted":
        return sizes
    if settings.task != "multiclass" or settings.chosen_classes is not None:
        return sizes >= 0  # every label, or every class that was asked for
    return without_ignored_class(sizes > 0, settings)


def lacks_rows(counts: Counts, settings: Settings) -> Any:
    """Which labels or samples have nothing to judge, as `ignore_index` has taken it all. None if none can be such."""
    if not (settings.samplewise or settings.task == "multilabel"):
        return None
    is_empty = counts.tp + counts.fp + counts.tn + counts.fn == 0
    return is_empty if settings.samplewise else is_empty & ~is_empty.all(-1)[..., None]


def class_values(formula: RatioFormula, counts: Counts, settings: Settings) -> Tensor:
    values, is_empty = formula(counts, settings).value(settings.zero_division), lacks_rows(counts, settings)
    return values if is_empty is None else _where(~is_empty, values, torch.nan)


def unless_sample_is_empty(values: Tensor, counts: Counts, settings: Settings) -> Tensor:
    """For a samplewise average over classes."""
    if not settings.samplewise or settings.average is None:
        return values
    return _where(~lacks_rows(counts, settings).all(-1), values, torch.nan)


def nothing_to_judge(readout: Any, settings: Settings) -> str | None:
    by_label = settings.task == "multilabel" and settings.average is None
    if settings.multidim_average == "mean" or not (settings.samplewise or by_label):
        return None
    if isinstance(readout, Counts):
        is_empty = lacks_rows(readout.chosen(settings), settings)
        is_empty = is_empty if settings.average is None else is_empty.all(-1)
    else:
        is_empty = readout.totals["rows"] == 0
    return "a label or a sample has no rows that count, so its value is NaN." if is_empty.any() else None


def harmonic_mean(precision: Tensor, recall: Tensor, beta: float) -> Tensor:
    ratio = Ratio((1 + beta**2) * precision * recall, beta**2 * precision + recall)
    return _where(precision + recall != 0, ratio.value(torch.nan), 0)


def averaged(formula: RatioFormula, counts: Counts, settings: Settings) -> Tensor:
    """`counts` are those of the chosen classes."""
    if settings.average == "micro":
        return formula(counts.summed(), settings).value(settings.zero_division)
    if settings.average == "harmonic_macro":
        p, r = (_macro(part, counts, settings) for part in (precision, recall))
        return harmonic_mean(p, r, settings.beta)
    if settings.average is None:
        return class_values(formula, counts, settings)
    return _macro(formula, counts, settings)


def counts_alike_without_support(formula: RatioFormula, settings: Settings) -> bool:
    """Whether a weighted average falls back on the plain one if no class has any rows, as in scikit-learn.

    Without rows these ratios are 0 or `zero_division`, so if that is 0 it makes no difference.
    """
    is_in_scikit_learn = formula in (precision, recall, f_beta, jaccard)
    return settings.average == "weighted" and is_in_scikit_learn and settings.zero_division != 0


def _macro(formula: RatioFormula, counts: Counts, settings: Settings) -> Tensor:
    values = class_values(formula, counts, settings)
    weights = class_weights(counts, settings, formula)
    if counts_alike_without_support(formula, settings):
        weights = weights + ((weights * (values == values)).sum(-1) == 0)[..., None]
    return mean(values, weights, settings.zero_division)


def jaccard_index(counts: Counts, settings: Settings) -> Tensor:
    """Predictions of an ignored class do not widen the union of a micro average."""
    if settings.average == "micro" and settings.chosen_classes is None:  # A chosen class is never ignored.
        counts = Counts(counts.tp, without_ignored_class(counts.fp, settings), counts.tn, counts.fn, counts.weighted)
    return averaged(jaccard, counts, settings)


def errors(counts: Counts, settings: Settings) -> Ratio:
    right, whole = accuracy(counts, settings)
    return Ratio(whole - right, whole)


def hamming_distance(counts: Counts, settings: Settings) -> Tensor:
    """One minus accuracy, so a class without rows has 1 - zero_division, as in torchmetrics."""
    if settings.average in ("macro", "weighted"):
        values = 1 - class_values(accuracy, counts, settings)
        distance = mean(values, class_weights(counts, settings), settings.zero_division)
    else:
        distance = 1 - averaged(accuracy, counts, settings)
    return _where(accuracy(counts, settings).whole.any() | settings.samplewise, distance, settings.zero_division)


def balanced_accuracy(counts: Counts, settings: Settings) -> Tensor:
    """Mean recall over the classes present."""
    if settings.task == "binary":
        counts = as_two_classes(counts)
    hits, support = recall(counts.chosen(settings), settings)
    return mean(hits / support, support > 0, settings.zero_division)


def as_two_classes(counts: Counts) -> Counts:
    """Binary counts with a class axis: negatives, then positives."""
    tp, fp, tn, fn, weighted = counts
    stack = torch.stack
    return Counts(stack([tn, tp], -1), stack([fn, fp], -1), stack([tp, tn], -1), stack([fp, fn], -1), weighted)


def stat_scores(counts: Counts, settings: Settings) -> Tensor:
    counts = counts.chosen(settings)
    support = counts.tp + counts.fn
    table = torch.stack([counts.tp, counts.fp, counts.tn, counts.fn, support], -1)
    if settings.average == "macro":
        return table.mean(-2).to(settings.dtype)
    if settings.average == "weighted":
        return mean(table.mT, support.unsqueeze(-2), 0).to(settings.dtype)
    if settings.task == "binary":
        table = table.squeeze()
    return counts.shown(table.sum(-2) if settings.average == "micro" else table)
