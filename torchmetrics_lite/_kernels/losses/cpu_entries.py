"""The loss kernel for binary scores."""

from typing import Any

import numpy as np

from ..counts.cpu_entries import screen_tile
from ..numba_blocks.elementary import exp_of_gap, logarithm, use_widest_vectors
from ..numba_blocks.entry import Share, batch_loop
from ..numba_blocks.memory import convert, inner, pointer, tile
from ..numba_blocks.tiles import fetch, load_scores, locate
from ..tally import COUNTED, OUTSIDE
from .cpu_sums import add_binary_support, add_losses, add_to_bins, clamp, load_targets, loss_plan_at, note_precision
from .records import ROWS


@inner
def _sigmoid(logit: Any) -> Any:
    one, odds = convert(1, logit), exp_of_gap(-abs(logit))
    return (odds if logit < 0 else one) / (one + odds)


@inner
def _log_losses(plan: Any, logits: bool, scores: Any, labels: Any, count: int, losses: Any) -> None:
    use_widest_vectors()
    zero, one, epsilon = convert(0, scores), convert(1, scores), plan.epsilon
    if logits:
        for i in range(count):
            against = -scores[i] if labels[i] == 1 else scores[i]
            odds = exp_of_gap(-abs(against))
            losses[i] = logarithm(one + odds, odds) + (against if against > zero else zero)
    else:
        for i in range(count):
            positive, truth = clamp(scores[i], epsilon), labels[i] == 1
            losses[i] = -logarithm(positive if truth else one - positive, positive - one if truth else -positive)


@inner
def _brier_or_hinge_losses(plan: Any, logits: bool, scores: Any, labels: Any, count: int, losses: Any) -> None:
    """Both follow from the probability of the wrong label."""
    use_widest_vectors()
    zero, one = convert(0, scores), convert(1, scores)
    if logits:
        for i in range(count):
            losses[i] = _sigmoid(-scores[i] if labels[i] == 1 else scores[i])
    else:
        for i in range(count):
            positive = clamp(scores[i], 0.0)
            losses[i] = one - positive if labels[i] == 1 else positive
    for_negatives, squared = one if plan.hinge else zero, (plan.brier | plan.squared) != 0
    for i in range(count):
        loss = losses[i] + (zero if labels[i] == 1 else for_negatives)
        losses[i] = loss * loss if squared else loss


@inner
def _confidences(logits: bool, scores: Any, count: int, confidences: Any) -> None:
    """In float64, or a score near an edge might fall into the wrong bin."""
    use_widest_vectors()
    if logits:
        for i in range(count):
            confidences[i] = _sigmoid(np.float64(scores[i]))
    else:
        for i in range(count):
            confidences[i] = clamp(scores[i], 0.0)


@inner
def _add_reading(
    plan: Any, logits: bool, scores: Any, labels: Any, weight: int, weights: Any, count: int, sums: Any
) -> None:
    if plan.bins:
        confidences = tile(np.float64)
        _confidences(logits, scores, count, confidences)
        add_to_bins(plan.bins, confidences, labels, labels, weight, weights, count, scores, sums)
        return
    losses = tile(scores)
    if plan.log:
        _log_losses(plan, logits, scores, labels, count, losses)
    else:
        _brier_or_hinge_losses(plan, logits, scores, labels, count, losses)
    add_losses(losses, labels, weight, weights, count, sums)


@batch_loop(room=lambda _: ROWS, plan_at=loss_plan_at)
def sum_entries(plan: Any, share: Share, room: Any) -> int:
    preds, target, weight, begin, end = share.preds, share.target, share.weight, share.begin, share.end
    tally, labels, weights = share.table, tile(np.int32), tile(np.float64)
    note_precision(plan, share)
    for start in range(begin, end, ROWS):
        count = min(ROWS, end - start)
        load_targets(plan, target, weight, start, count, labels, weights)
        scores = load_scores(preds, plan.preds, start, count, room)
        fetch(locate(preds, plan.preds, start + count), 0, np.int64(ROWS), room)
        screen_tile(plan, scores, labels, count, tally)
        counted = np.int32(0)
        for i in range(count):
            counted = np.int32(counted + (labels[i] >= 0))
        tally[COUNTED] += counted
        if plan.with_support:
            add_binary_support(labels, weight, weights, count, share.amounts)
        fetch(locate(target, plan.target, start + count), 0, np.int64(ROWS), np.float64(0))
        for logits in range(0 if plan.probabilities and not tally[OUTSIDE] else 1, 1 + plan.logits):
            sums = pointer(share.sums, logits * plan.logit_start, np.float64)
            _add_reading(plan, logits, scores, labels, weight, weights, count, sums)
    return 0
