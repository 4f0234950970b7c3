"""Opponents that are no metrics library: what one writes by hand, and a library of segmentation scores."""

import functools

import torch
from torch.nn import functional

from .contender import Contender


def _running_mean(batch_sum, device):
    """A mean over the targets, as a training loop adds it up."""
    total, rows = torch.zeros((), dtype=torch.float64, device=device), 0

    def update(preds, target):
        nonlocal rows
        total.add_(batch_sum(preds, target))
        rows += target.numel()

    def reset():
        nonlocal rows
        total.zero_()
        rows = 0

    return Contender(update, lambda: total / rows, reset)


def _cross_entropy(work, device):
    def loss(logits, target):
        if work.task == "Multiclass":
            return functional.cross_entropy(logits.float(), target, reduction="sum")
        return functional.binary_cross_entropy_with_logits(logits.float(), target.float(), reduction="sum")

    return _running_mean(loss, device)


def _argmax(work, device):
    return _running_mean(lambda logits, target: (logits.argmax(1) == target).sum(), device)


def _compiled_f1(work, device):
    """Three sums that the compiler fuses into one pass. Nothing is checked."""
    totals = torch.zeros(3, dtype=torch.int64, device=device)

    @torch.compile
    def three_sums(preds, target):
        predicted, actual = preds > 0.5, target == 1
        return torch.stack([(predicted & actual).sum(), predicted.sum(), actual.sum()])

    return Contender(
        lambda *batch: totals.add_(three_sums(*batch)), lambda: 2 * totals[0] / totals[1:].sum(), totals.zero_
    )


def _exacta(work, device):
    from exacta.functional import dice

    return Contender(function=functools.partial(dice, num_classes=work.classes))


ANCHORS = {"cross_entropy": _cross_entropy, "argmax": _argmax, "torch.compile": _compiled_f1, "exacta": _exacta}
