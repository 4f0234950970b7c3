"""From what each row adds to what a batch adds. Weights, masks, groups and buckets are applied here, and only here.

A statistic gives its *terms* as a tensor of (samples, rows of a sample, ...), and says which rows count.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .batch import Batch, by_sample, on_host
from .screening import bad_unless, read_labels, screen, usable
from .spec import KernelSpec
from .tally import TALLY


def _like(rows: Tensor, terms: Tensor) -> Tensor:
    """A value for each row, ready to be broadcast against its terms."""
    return rows.reshape(*rows.shape, *[1] * (terms.ndim - rows.ndim))


class Placement(NamedTuple):
    """What each row of a batch counts for, and where its terms go."""

    weights: Tensor | None  # float64, and 0 where a weight is not usable
    parts: Tensor | None  # of each sample, and 0 where it has no known one
    part_count: int
    is_usable: Tensor | None  # of each row. None if all are.

    def total(self, terms: Tensor, counts: Tensor | None = None) -> Tensor:
        """The weighted sum over the rows that count. With parts, they are on its first axis."""
        if counts is not None:
            terms = terms.where(_like(counts, terms), 0)
        if self.weights is not None:  # A row of weight 0 adds nothing, even if its term is infinite.
            weights = _like(self.weights, terms)
            terms = terms.where(weights > 0, 0) * weights
        return self.unweighted_total(terms)

    def unweighted_total(self, terms: Tensor) -> Tensor:
        if self.parts is None:
            return terms.sum((0, 1))
        of_samples = terms.sum(1)
        return of_samples.new_zeros((self.part_count, *terms.shape[2:])).index_add(0, self.parts, of_samples)

    def highest(self, terms: Tensor, counts: Tensor) -> Tensor:
        """The largest of the terms that count, or minus infinity."""
        of_samples = terms.where(_like(counts, terms), -torch.inf).amax(1)
        if self.parts is None:
            return of_samples.amax(0)
        lowest = of_samples.new_full((self.part_count, *terms.shape[2:]), -torch.inf)
        return lowest.scatter_reduce(0, _like(self.parts, of_samples).expand_as(of_samples), of_samples, "amax")

    def for_each_sample(self, totals: Tensor) -> Tensor:
        """A result of `total` or `highest`, ready to be broadcast against the terms again."""
        return totals if self.parts is None else totals[self.parts].unsqueeze(1)


def place(spec: KernelSpec, weight: Tensor | None, groups: Tensor | None) -> Placement:
    """`weight` has the axes of the terms' rows, and `groups` each sample's part on its first axis."""
    weights = parts = is_usable = None
    if weight is not None:
        is_usable = usable(weight)
        weights = weight.double().where(is_usable, 0)
    if groups is not None:
        parts, is_known = read_labels(by_sample(groups), spec.groups)
        is_usable = is_known if is_usable is None else is_usable & _like(is_known, is_usable)
    return Placement(weights, parts, spec.groups, is_usable)


def judge(
    placement: Placement, mask: Tensor | None, is_bad: Tensor | None, is_nan: Tensor, *evidence: Tensor
) -> tuple[Tensor, Tensor]:
    """For rows of numbers: which count, and their tally. Its further cells count the `evidence` among those."""
    if placement.is_usable is not None:
        is_unusable = ~_like(placement.is_usable, is_nan).expand_as(is_nan)
        is_bad = is_unusable if is_bad is None else is_bad | is_unusable
    counts = ~is_nan
    if is_bad is None:
        is_bad = torch.zeros_like(is_nan)
    else:
        counts, is_nan = counts & ~is_bad, is_nan & ~is_bad
    cells = torch.stack([counts, is_bad, is_nan, *(counts & holds for holds in evidence)])
    cells = cells if mask is None else cells & mask
    return cells[0], pad(cells.flatten(1).sum(1), (0, TALLY - len(cells)))


# Rows of class labels are judged by the kernels that read them, so these prepare a batch for such a kernel.


def with_bad_labels_unless_usable(spec: KernelSpec, batch: Batch, placement: Placement) -> Batch:
    """Without its groups, for a placement whose rows are whole samples."""
    target, is_usable = batch.target, placement.is_usable
    if is_usable is not None and not (on_host(is_usable) and is_usable.all()):
        target = bad_unless(is_usable, target, spec.ignore_index)
    return batch.changed(target=target, groups=None)


def rows_by_part(spec: KernelSpec, batch: Batch, is_clean: bool) -> Tensor:
    """The scores are read again only if some rows were left out, or if nobody can tell without waiting."""
    assert batch.groups is not None
    rows = torch.zeros(spec.groups, dtype=torch.int64, device=batch.preds.device)
    if spec.ignore_index is None and is_clean and on_host(rows):
        return rows.add_(by_sample(batch.groups).long().bincount(minlength=spec.groups), alpha=batch.target[0].numel())
    for piece in screen(spec, batch.preds, batch.target, batch.groups, batch.weight):
        assert isinstance(piece.table_index, Tensor)
        rows.index_add_(0, piece.table_index.flatten(), piece.valid.flatten().long())
    return rows


def part_dtype(spec: KernelSpec) -> torch.dtype:
    return torch.uint8 if spec.groups <= 256 else torch.int32


def part_of_each_row(spec: KernelSpec, parts: Tensor, rows: int) -> Tensor:
    """For a statistic that keeps its rows, of which each sample has equally many."""
    return parts.to(part_dtype(spec))[:, None].expand(-1, rows // len(parts)).flatten()
