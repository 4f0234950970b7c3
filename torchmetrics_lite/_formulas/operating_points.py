"""The best point of a curve under a constraint, with its threshold."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor

from .._common.settings import BELOW_ZERO, Settings
from .counts import Ratio
from .curves import Curve, Ranking, lacks_a_side

_SATURATED = 1024  # steps of the float format; a probability this close to 1 has lost most digits of its logit


class Choice(NamedTuple):
    value: Tensor
    threshold: Tensor
    spoiled: Tensor  # whether saturation makes the threshold give another point


Rule: TypeAlias = Callable[[Curve, Settings], Choice]


def _first_best(values: Tensor, tie_breaks: Tensor, rounding: float) -> Tensor:
    best = values >= values.amax(-1, keepdim=True) - rounding
    return tie_breaks.where(best, -torch.inf).argmax(-1, keepdim=True)


def _search(curve: Curve, merit: Callable[[Curve], tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """The best value and its cut's index, on a last axis of 1. Ties go by merit's second tensor, then to the first."""
    winners, start = [], 0
    for piece in curve.pieces():
        values, tie_breaks = merit(piece)
        index = _first_best(values, tie_breaks, curve.rounding)
        winners.append((values.gather(-1, index), tie_breaks.gather(-1, index), index + start))
        start += len(piece.cuts)
    values, tie_breaks, indices = (torch.cat(column, -1) for column in zip(*winners))
    winner = _first_best(values, tie_breaks, curve.rounding)
    return values.gather(-1, winner), indices.gather(-1, winner)


def _spoiled(curve: Curve, index: Tensor, threshold: Tensor) -> Tensor:
    """Whether a count metric would call other rows positive, as the probabilities have saturated."""
    if curve.given is not None or curve.logits is False:
        return torch.zeros_like(index, dtype=torch.bool)
    limits = torch.finfo(threshold.dtype)
    saturated = (1 - threshold < _SATURATED * limits.eps) | (threshold < limits.tiny)
    cut = threshold.double().clamp(min=0).logit().to(curve.cuts.dtype)
    reached = torch.searchsorted(-curve.cuts, -cut)
    other_tp, other_fp = (rows.gather(-1, reached) != rows.gather(-1, index + 1) for rows in curve.closed_counts())
    return saturated & (other_tp | other_fp) & curve.logits


def _next_lower(values: Tensor) -> Tensor:
    return values.nextafter(torch.full_like(values, -torch.inf))


def _just_below(curve: Curve, index: Tensor) -> Tensor:
    """A threshold that gives a point under `>`, as count metrics compare, and under `>=`, if there is such a number."""
    threshold, logits = curve.thresholds(index), torch.as_tensor(curve.logits, device=index.device)
    single = threshold if curve.given is None else threshold.float()  # Cuts are rounded to that for most scores.
    lower = _next_lower(single).to(threshold.dtype).where(threshold != 0, BELOW_ZERO)
    if curve.binned:
        # Far below 0, neighbouring logits lie further apart than neighbouring probabilities.
        below_the_edge = _next_lower(curve.cuts[index].float()).double().sigmoid().to(lower.dtype)
        return lower.minimum(below_the_edge).clamp(min=0).where(logits, lower)
    last = len(curve.cuts) - 1
    following = curve.cuts[(index + 1).clamp(max=last)].where(index < last, -torch.inf)
    return lower.where((lower > following) & ~logits, threshold)  # A threshold of logits has its slack already.


def _choice(curve: Curve, value: Tensor, index: Tensor, found: Tensor, otherwise: Tensor | float) -> Choice:
    threshold = _just_below(curve, index)
    spoiled = _spoiled(curve, index, threshold) & found
    threshold = threshold.masked_fill(spoiled, torch.nan).where(found, otherwise)
    return Choice(value.squeeze(-1), threshold.squeeze(-1), spoiled.squeeze(-1))


def _without_rows(curve: Curve, value: float, threshold: float) -> Choice:
    spoiled = curve.tp.new_zeros((), dtype=torch.bool)
    return Choice(curve.tp.new_full((), value), curve.tp.new_full((), threshold, dtype=curve.dtype), spoiled)


def _on_precision_recall(curve: Curve, settings: Settings, of_recall: bool) -> Choice:
    """The best value, then the best of the other rate, then the highest threshold. A value of 0 has threshold NaN."""

    def merit(piece: Curve) -> tuple[Tensor, Tensor]:
        precision, recall = piece.precision().nan_to_num_(-1), piece.recall(-1)
        if of_recall:
            return recall.where(precision >= settings.min_precision - curve.rounding, 0).clamp_(min=0), precision
        # Above the highest score nothing is called positive, and no precision is reached.
        return precision.where((recall >= settings.min_recall - curve.rounding) & (piece.tp > 0), 0), recall

    if not len(curve.cuts):
        return _without_rows(curve, 0, torch.nan)
    value, index = _search(curve, merit)
    return _choice(curve, value, index, value > 0, torch.nan)


def _on_roc(curve: Curve, settings: Settings, of_sensitivity: bool) -> Choice:
    """The first point with the best value, or 0 at threshold 1e6 if none meets the constraint."""

    def merit(piece: Curve) -> tuple[Tensor, Tensor]:
        sensitivity = piece.recall(0)
        specificity = Ratio(piece.negatives - piece.fp, piece.negatives).value(1)
        if of_sensitivity:
            values = sensitivity.where(specificity >= settings.min_specificity - curve.rounding, -1)
        else:
            values = specificity.where(sensitivity >= settings.min_sensitivity - curve.rounding, -1)
        return values, torch.zeros_like(values)

    # Unless the user chose the thresholds, the curve starts at sensitivity 0 and specificity 1.
    origin_allowed = curve.given is None and (of_sensitivity or settings.min_sensitivity == 0)
    at_origin = 0 if of_sensitivity else 1
    if not len(curve.cuts):
        return _without_rows(curve, at_origin, 1) if origin_allowed else _without_rows(curve, 0, 1e6)
    value, index = _search(curve, merit)
    if origin_allowed:
        return _choice(curve, value.clamp(min=at_origin), index, value > at_origin, curve.threshold_above_all())
    return _choice(curve, value.clamp(min=0), index, value >= 0, 1e6)


recall_at_precision: Rule = partial(_on_precision_recall, of_recall=True)
precision_at_recall: Rule = partial(_on_precision_recall, of_recall=False)
sensitivity_at_specificity: Rule = partial(_on_roc, of_sensitivity=True)
specificity_at_sensitivity: Rule = partial(_on_roc, of_sensitivity=False)


def _choose(rule: Rule, ranking: Ranking, settings: Settings) -> Choice:
    if (rule, settings) not in ranking.operating_points:
        ranking.operating_points[rule, settings] = ranking.each(lambda curve: rule(curve, settings))
    return Choice(*ranking.operating_points[rule, settings])


def value_and_threshold(
    rule: Rule, needs_negatives: bool, ranking: Ranking, settings: Settings
) -> tuple[Tensor, Tensor]:
    choice, is_undefined = _choose(rule, ranking, settings), lacks_a_side(needs_negatives, ranking, settings)
    value, threshold = (x.masked_fill(is_undefined.to(x.device), torch.nan) for x in (choice.value, choice.threshold))
    return value.to(settings.dtype), threshold


def saturation(rule: Rule, ranking: Ranking, settings: Settings) -> str | None:
    if not _choose(rule, ranking, settings).spoiled.any():
        return None
    remedies = {
        "binary": "With normalization=None it comes in the scores' own units, for raw_threshold=",
        "multilabel": "A ThresholdSweep has it in the scores' own units, as raw_threshold",
        "multiclass": "Float64 scores reach further, and a binary ThresholdSweep has a raw_threshold",
    }
    return f"the threshold is NaN, as no probability can stand for so large a score. {remedies[settings.task]}."
