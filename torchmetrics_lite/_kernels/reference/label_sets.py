"""Sums over whole examples: exact matches, and the ratios of each example's set of labels.

The operands are preds, target and a weight for each sample, or None. The outs are the int64 table, the float64 sums as
(reading, name), and the float64 table if labels are counted with weights. Reading 0 is for probabilities, 1 for logits.

A multilabel example is one position's labels; a multiclass one is a sample with all its further axes. An example with a
refused entry is left out whole.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..spec import KernelSpec
from . import Rows, add_rows, bin_of, predict, screen, usable

RATIOS = ("precision", "recall", "f_beta", "jaccard")
NAMES = ("rows", "exact", "weighted", "examples", "labels", *RATIOS, *(f"{name}_defined" for name in RATIOS))
ROWS, EXACT, WEIGHTED, EXAMPLES, LABELS, FIRST_RATIO = range(6)
FIRST_DEFINED = FIRST_RATIO + len(RATIOS)


@dataclass(frozen=True)
class Options:
    beta: float | None  # None keeps exact matches only
    samplewise: bool = False  # sums for each sample
    by_label: bool = False  # whether the tables also get each label's cells

    @property
    def names(self) -> tuple[str, ...]:
        return NAMES[:EXAMPLES] if self.beta is None else NAMES

    @property
    def factors(self) -> tuple[tuple[float, float], ...]:
        """Each of RATIOS is tp / (tp + a * fn + b * fp). These are its a and b."""
        if self.beta is None:
            return ()
        square = self.beta**2
        return (0.0, 1.0), (1.0, 0.0), (square / (1 + square), 1 / (1 + square)), (1.0, 1.0)


def _shares(weight: Tensor | None, refused: Tensor) -> Tensor:
    """What each example counts for."""
    return (~refused).double() if weight is None else torch.where(usable(weight) & ~refused, weight.double(), 0)


def _match_columns(wrong: Tensor, weighted: bool) -> list[Tensor]:
    return [torch.ones_like(wrong), wrong == 0, torch.full_like(wrong, weighted)]


def add_samples(options: Options, wrong: Tensor, refused: Tensor, weight: Tensor | None, sums: Tensor) -> None:
    """Adds multiclass samples, from how many wrong and how many refused rows each has."""
    columns = torch.stack(_match_columns(wrong.double(), weight is not None), 1) * _shares(weight, refused > 0)[:, None]
    sums += columns[:, None] if options.samplewise else columns.sum(0)


def _add_label_sets(spec: KernelSpec, rows: Rows, samples: Tensor, weight: Tensor | None, sums: Tensor) -> None:
    bins = bin_of(spec, rows.preds)
    guess, truth = torch.stack([bins % 2 == 1, bins >= 2]) & rows.valid, rows.labels == 1
    tp, fp, fn = (mask.sum(2).double() for mask in (guess & truth, guess & ~truth, ~guess & truth))
    columns = _match_columns(fp + fn, weight is not None)
    if spec.options.beta is not None:
        wholes = [tp + a * fn + b * fp for a, b in spec.options.factors]
        columns += [rows.valid.any(1).expand_as(tp), tp + fn]
        columns += [(tp / whole).nan_to_num(0) for whole in wholes] + [whole > 0 for whole in wholes]
    shares = _shares(None if weight is None else weight[samples, None], rows.refused.any(1))
    by_sample = (torch.stack(columns, 1) * shares).sum(-1)
    if spec.options.samplewise:
        sums.index_add_(0, samples, by_sample.movedim(-1, 0))
    else:
        sums += by_sample.sum(-1)


def add(spec: KernelSpec, operands: tuple[Any, ...], outs: tuple[Tensor, ...]) -> None:
    """The spec is `per_sample`, so that each screened row knows its sample."""
    (preds, target, weight), (table, sums) = operands, outs[:2]
    by_entry = None if weight is None else weight.view(-1, *[1] * (target.ndim - 1)).expand_as(target)
    flaws = table.new_zeros((len(target) if spec.multiclass else 0, 2))
    for rows in screen(spec, preds, target, None, by_entry):
        assert isinstance(rows.table_index, Tensor)
        samples = rows.table_index[:, 0, 0]
        table[: len(rows.tally)] += rows.tally
        if spec.multiclass:
            wrong = rows.valid & (predict(spec, rows) != rows.labels)
            flaws.index_add_(0, samples, torch.cat([wrong, rows.refused], 1).sum(2))
            continue
        _add_label_sets(spec, rows, samples, weight, sums)
        if spec.options.by_label:
            add_rows(spec, rows.in_one_table(), table if weight is None else outs[2])
    if spec.multiclass:
        add_samples(spec.options, flaws[:, 0], flaws[:, 1], weight, sums)
