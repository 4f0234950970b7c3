"""Sums over whole examples in plain torch operations."""

import torch
from torch import Tensor

from ..batch import SUMS, TABLE, WEIGHTED, Batch, Staged, State, by_sample, staged_sums
from ..counts.reference import add_rows, bin_of
from ..screening import Rows, predict, screen, usable
from .options import LabelSetOptions, LabelSetSpec


def _shares(weight: Tensor | None, judged: Tensor) -> Tensor:
    """What each example counts for."""
    return judged.double() if weight is None else torch.where(usable(weight) & judged, weight.double(), 0)


def _match_columns(wrong: Tensor, weighted: bool) -> list[Tensor]:
    return [torch.ones_like(wrong), wrong == 0, torch.full_like(wrong, weighted)]


def add_samples(options: LabelSetOptions, outcomes: Tensor, weight: Tensor | None, sums: Tensor) -> None:
    """Adds multiclass samples, from how many counted, wrong and refused rows each has."""
    counted, wrong, refused = outcomes.unbind(1)
    shares = _shares(weight, (counted > 0) & (refused == 0))
    columns = torch.stack(_match_columns(wrong.double(), weight is not None), 1) * shares[:, None]
    sums += columns[:, None] if options.samplewise else columns.sum(0)


def _add_label_sets(spec: LabelSetSpec, rows: Rows, samples: Tensor, weight: Tensor | None, sums: Tensor) -> None:
    bins = bin_of(spec, rows.preds)
    guess, truth = torch.stack([bins % 2 == 1, bins >= 2]) & rows.valid, rows.labels == 1
    tp, fp, fn = (mask.sum(2).double() for mask in (guess & truth, guess & ~truth, ~guess & truth))
    columns = _match_columns(fp + fn, weight is not None)
    if spec.options.beta is not None:
        wholes = [tp + a * fn + b * fp for a, b in spec.options.factors]
        columns += [torch.ones_like(tp), tp + fn]
        columns += [(tp / whole).nan_to_num(0) for whole in wholes] + [whole > 0 for whole in wholes]
    shares = _shares(None if weight is None else weight[samples, None], rows.valid.any(1) & ~rows.refused.any(1))
    of_samples = (torch.stack(columns, 1) * shares).sum(-1)
    if spec.options.samplewise:
        sums.index_add_(0, samples, of_samples.movedim(-1, 0))
    else:
        sums += of_samples.sum(-1)


def stage(spec: LabelSetSpec, batch: Batch, state: State) -> Staged:
    """The spec is `per_sample`, so that each screened row knows its sample."""
    weight = None if batch.weight is None else by_sample(batch.weight)
    by_label = WEIGHTED if spec.options.by_label and weight is not None else TABLE
    own = {name: torch.zeros_like(state[name]) for name in dict.fromkeys((TABLE, SUMS, by_label))}
    table, sums = own[TABLE], own[SUMS]
    outcomes = table.new_zeros((len(batch.target) if spec.multiclass else 0, 3))
    for rows in screen(spec, batch.preds, batch.target, None, batch.weight):
        assert isinstance(rows.table_index, Tensor)
        samples = rows.table_index[:, 0, 0]
        table[: len(rows.tally)] += rows.tally
        if spec.multiclass:
            wrong = rows.valid & (predict(spec, rows) != rows.labels)
            outcomes.index_add_(0, samples, torch.cat([rows.valid, wrong, rows.refused], 1).sum(2))
            continue
        _add_label_sets(spec, rows, samples, weight, sums)
        if spec.options.by_label:
            add_rows(spec, rows.in_one_table(), own[by_label])
    if spec.multiclass:
        add_samples(spec.options, outcomes, weight, sums)
    return staged_sums(state, own)
