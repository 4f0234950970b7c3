"""Small-sample corrections for the jackknife interval."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._common.settings import Settings
from .._definitions import catalog
from .._definitions.definition import Definition
from .._formulas import margins
from .._formulas.agreement import Matrix
from .._formulas.calibration import Bins, error as calibration_error
from .._formulas.counts import Counts, take_classes, without_ignored_class
from .._formulas.curves import Ranking
from .._formulas.margins import Sides
from .._partitions.stacked import StackedResults
from .replicates import Replicates


class Corrections(NamedTuple):
    """All tensors are float64 on the CPU."""

    sizes: Tensor  # (buckets, kinds): the rows, or the weight, of each kind that the value needs, such as each class
    limits: tuple[float, float] | None = None  # of the value, if they are known
    few_steps: Sides | None = None  # how far one more row or cluster in a small count moves the value
    unseen_steps: Sides | None = None  # how far one more row of the worst kind does, where there are no counts
    noise: Tensor | None = None  # how much of the value may be no more than chance
    is_smooth: bool = True  # whether it changes little with each row, as a value at a chosen threshold does not


def corrections_for(replicates: Replicates) -> Corrections:
    rows, results = torch.tensor(replicates.rows, dtype=torch.float64), replicates.results
    if not isinstance(results, StackedResults):
        return Corrections(rows[:, None])
    definition, settings = results.scorer.definition, replace(results.scorer.settings, dtype=torch.float64)
    whole = results.subsets.union(replicates.parts, settings)
    others = results.subsets.without_each(replicates.parts, len(rows), settings)
    totals = _amounts(whole).cpu()
    amounts = totals - torch.stack([_amounts(readout) for readout in others]).cpu()
    amounts = amounts.where(amounts.abs() > 1e-12 * totals.abs(), 0)  # Sums of weights do not cancel exactly.
    if isinstance(whole, Counts):
        return _of_counts(definition, settings, amounts, float(rows.sum()))
    if isinstance(whole, Matrix):
        units = _units(amounts, amounts.sum(-1, keepdim=True), float(totals.sum() / rows.sum()))
        steps = margins.steps_of_a_matrix(partial(_score, definition, settings), Matrix(totals), units)
        return Corrections(amounts.sum((1, 2))[:, None], definition.limits, steps)
    if isinstance(whole, Ranking):
        return _of_curves(definition, settings, amounts, replicates.value, float(rows.sum()))
    if isinstance(whole, Bins):
        return _of_calibration(settings, amounts, replicates.value)
    return _of_means(definition, amounts, replicates.value, rows.sum())


def effective_buckets(sizes: Tensor) -> Tensor:
    """Kish's count: how many equal buckets would be as good as these, which are on the first axis."""
    shares = sizes / sizes.sum(0)
    return (1 / shares.square().sum(0)).nan_to_num(0)


def _amounts(readout: Any) -> Tensor:
    """The sums over rows within a read-out, in one tensor."""
    if isinstance(readout, Counts):
        return torch.stack(readout[:4])
    if isinstance(readout, Matrix):
        return readout.cells.double()
    if isinstance(readout, Ranking):
        return torch.stack([readout.positives, readout.negatives])
    if isinstance(readout, Bins):
        return torch.stack([readout.rows, readout.hits - readout.confidence])
    rows: Tensor = readout.totals["examples" if "examples" in readout.totals else "rows"]
    return rows.reshape(1)


def _score(definition: Definition, settings: Settings, readout: Counts | Matrix) -> Tensor:
    value: Tensor = definition.formula(readout, settings)
    return value


def _clump(amounts: Tensor) -> Tensor:
    """What one independent row or cluster adds, judged by how unevenly the buckets were filled."""
    return amounts.var(0) / amounts.mean(0)


def _units(counts: Tensor, class_sizes: Tensor, row: float) -> Tensor:
    """That for each count, and at least one row's weight. An empty count would fill as its class does."""
    return _clump(counts).where(counts.any(0), _clump(class_sizes)).nan_to_num(0).clamp(min=row)


def _chosen(sizes: Tensor, settings: Settings) -> Tensor:
    return sizes if settings.chosen_classes is None else take_classes(sizes, settings.chosen_classes)


def _needed(sizes: Tensor, settings: Settings) -> Tensor:
    """From (buckets, ..., classes) to (buckets, kinds). An average that goes by rows needs no class in particular."""
    if settings.task != "binary":
        if settings.chosen_classes is None:
            sizes = sizes[..., without_ignored_class(sizes.new_ones(sizes.shape[-1]), settings) > 0]
        sizes = _chosen(sizes, settings)
        if settings.average in ("micro", "weighted"):
            sizes = sizes.sum(-1)
    return sizes.reshape(len(sizes), -1)


def _of_counts(definition: Definition, settings: Settings, amounts: Tensor, rows: float) -> Corrections:
    by_bucket, totals = Counts(*amounts.unbind(1)), amounts.sum(0)  # type: ignore[arg-type]
    positives, negatives = by_bucket.tp + by_bucket.fn, by_bucket.fp + by_bucket.tn
    row = float(totals.sum(0).mean()) / rows
    # Missed and false positives of an empty count come in clumps like the positives; true negatives like their class.
    units = _units(amounts, torch.stack([positives, positives, negatives, positives], 1), row)
    steps = margins.steps_of_counts(partial(_score, definition, settings), Counts(*totals), units)
    if definition.proportion is not None:
        sizes = definition.proportion(by_bucket, settings).whole
    elif definition.ratio is not None or settings.task != "binary":
        sizes = positives
    else:
        sizes = torch.stack([positives, negatives], 1)
    return Corrections(_needed(sizes, settings), definition.limits, steps)


def _of_curves(definition: Definition, settings: Settings, amounts: Tensor, value: Tensor, rows: float) -> Corrections:
    row = float(amounts.sum((0, 1)).mean()) / rows
    sizes = _needed(amounts, settings)
    if settings.task != "binary" and settings.average is None:
        steps = margins.steps_of_a_mean(value, _chosen(amounts, settings).sum(0).amin(0) / row)
    else:
        by_class = sizes.sum(0).view(2, -1).amin(0) / row
        counted = by_class[by_class > 0] if by_class.any() else by_class
        steps = margins.steps_of_a_mean(value, counted.min(), 1 / len(counted))
    is_area = any(definition is area for area in (catalog.AUROC, catalog.AVERAGE_PRECISION, catalog.LOG_AUC))
    return Corrections(sizes, definition.limits, unseen_steps=steps, is_smooth=is_area)


def _of_calibration(settings: Settings, amounts: Tensor, value: Tensor) -> Corrections:
    """Chance alone opens a gap in every bin. What is left of the gaps without it says how low the truth may be."""
    rows, gaps = amounts.unbind(1)
    shrunk = (gaps.sum(0).square() - 2 * len(gaps) * gaps.var(0)).clamp(min=0).sqrt()
    without_chance = calibration_error(Bins(rows.sum(0), shrunk, torch.zeros_like(shrunk), True), settings)
    steps = margins.steps_of_a_mean(value, rows.sum())
    return Corrections(
        rows.sum(1, keepdim=True), (0, 1), unseen_steps=steps, noise=value - without_chance, is_smooth=False
    )


def _of_means(definition: Definition, amounts: Tensor, value: Tensor, rows: Tensor) -> Corrections:
    if definition.limits[1] == 1:
        return Corrections(amounts, definition.limits, unseen_steps=margins.steps_of_a_mean(value, rows))
    # A wrong row costs a loss about 1. Log loss charges more for an event so rare that these rows may lack it.
    step = 1 / (rows + 1)
    if definition is catalog.LOG_LOSS or definition is catalog.PERPLEXITY:
        step = step * max(math.log(rows), 1)
    above = step * value if definition is catalog.PERPLEXITY else step
    return Corrections(amounts, definition.limits, unseen_steps=Sides(value / (rows + 1), above))
