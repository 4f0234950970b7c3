"""What a jackknife interval needs to know of a metric, beside how its value moves."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._common.settings import Settings
from .._definitions import catalog
from .._definitions.definition import Definition
from .._formulas import calibration, margins
from .._formulas.aggregates import Aggregate, is_share
from .._formulas.agreement import Matrix
from .._formulas.calibration import Bins
from .._formulas.counts import Counts, take_classes, without_ignored_class
from .._formulas.curves import Ranking
from .._formulas.margins import Sides
from .._formulas.regression import Moments, RankedPairs
from .._formulas.sample_means import SampleMeans
from .._kernels.tally import WEIGHED
from .._partitions.partition import Partition
from .._partitions.stacked import StackedResults
from .replicates import Replicates

_Clump = Callable[[Tensor], Tensor]  # from each bucket's amounts to what one independent sample or cluster adds


class Corrections(NamedTuple):
    """All tensors are float64 on the CPU."""

    sizes: Tensor  # (buckets, kinds): the rows, or the weight, of each kind that the value needs, such as each class
    limits: tuple[float, float] | None = None  # of the value, if they are known
    steps: Sides | None = None  # how far one more sample or cluster of a rare and bad kind moves the value
    noise: Tensor | None = None  # how much of the value may be no more than chance
    is_smooth: bool = True  # whether it changes little with each row, as a value at a chosen threshold does not
    absent: float = 0.0  # the share of a mean over classes that have no rows


def _clump_of_listed(amounts: Tensor) -> Tensor:
    return (amounts.square().sum(0) / amounts.sum(0)).nan_to_num(0)


def _clump_of_hashed(amounts: Tensor) -> Tensor:
    """It shows in how unevenly the buckets were filled."""
    return (amounts.var(0) / amounts.mean(0)).nan_to_num(0)


def clump_for(partition: Partition) -> _Clump:
    return _clump_of_hashed if partition.clusters is None else _clump_of_listed


def corrections_for(replicates: Replicates) -> Corrections:
    rows, results, value = torch.tensor(replicates.rows, dtype=torch.float64), replicates.results, replicates.value
    if not isinstance(results, StackedResults):
        return Corrections(rows[:, None])
    definition, settings = results.scorer.definition, results.precise_settings
    clump = clump_for(results.partition)
    whole = results.subsets.union(replicates.parts, settings)
    buckets = results.subsets.each_alone(replicates.parts, len(rows), settings)
    if definition is catalog.CALIBRATION_ERROR:
        return _of_calibration(settings, torch.stack([_gaps(x, whole, settings) for x in buckets]).cpu(), value)
    if isinstance(whole, Aggregate):
        return _of_values(results, whole, buckets, clump, value, rows)
    if isinstance(whole, Moments | RankedPairs):
        return Corrections(rows[:, None], definition.limits)
    amounts = torch.stack([_amounts(readout) for readout in buckets]).cpu()
    if isinstance(whole, Counts):
        return _of_counts(definition, settings, amounts, clump, float(rows.sum()), whole.weighted)
    if isinstance(whole, Matrix):
        units = _units(amounts, amounts.sum(-1, keepdim=True), clump, float(amounts.sum() / rows.sum()))
        steps = margins.steps_of_a_matrix(partial(_score, definition, settings), Matrix(amounts.sum(0)), units)
        return Corrections(amounts.sum((1, 2))[:, None], definition.limits, steps)
    if isinstance(whole, Ranking):
        return _of_curves(definition, settings, amounts, clump, value, float(rows.sum()))
    return _of_means(definition, amounts, clump, value, rows.sum())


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
    if isinstance(readout, SampleMeans):
        return readout.samples[-1:]
    rows: Tensor = readout.totals["examples" if "examples" in readout.totals else "rows"]
    return rows.reshape(1)


def _score(definition: Definition, settings: Settings, readout: Counts | Matrix) -> Tensor:
    value: Tensor = definition.formula(readout, settings)
    return value


def _units(counts: Tensor, class_sizes: Tensor, clump: _Clump, row: float) -> Tensor:
    """The clump of each count, and at least one row's weight. An empty count would fill as its class does."""
    return clump(counts).where(counts.any(0), clump(class_sizes)).clamp(min=row)


def _chosen(sizes: Tensor, settings: Settings) -> Tensor:
    return sizes if settings.chosen_classes is None else take_classes(sizes, settings.chosen_classes)


def _needed(sizes: Tensor, settings: Settings) -> Tensor:
    """From (buckets, ..., classes) to (buckets, kinds). An average that goes by rows needs no class in particular."""
    if settings.task != "binary":
        if settings.chosen_classes is None and settings.average is not None:
            sizes = sizes[..., without_ignored_class(sizes.new_ones(sizes.shape[-1]), settings) > 0]
        sizes = _chosen(sizes, settings)
        if settings.average in ("micro", "weighted"):
            sizes = sizes.sum(-1)
    return sizes.reshape(len(sizes), -1)


def _of_counts(
    definition: Definition, settings: Settings, amounts: Tensor, clump: _Clump, rows: float, weighted: bool
) -> Corrections:
    by_bucket, totals = Counts(*amounts.unbind(1)), amounts.sum(0)  # type: ignore[arg-type]
    positives, negatives = by_bucket.tp + by_bucket.fn, by_bucket.fp + by_bucket.tn
    row = float(totals.sum(0).mean()) / rows
    # Missed and false positives of an empty count come in clumps like the positives; true negatives like their class.
    class_sizes = torch.stack([positives, positives, negatives, positives], 1)
    units = _units(amounts, class_sizes, clump, row)
    if weighted:  # The errors at hand may have been light ones.
        units = units.maximum(clump(class_sizes))
    score = partial(_score, definition, settings)
    steps = margins.steps_of_counts(score, Counts(*totals), settings.task == "multiclass", units)
    if definition.proportion is not None:
        sizes = definition.proportion(by_bucket, settings).whole
    elif definition.ratio is not None or settings.task != "binary":
        sizes = positives
    else:
        sizes = torch.stack([positives, negatives], 1)
    absent = margins.absent_share(_needed(positives, settings).sum(0), settings)
    return Corrections(_needed(sizes, settings), definition.limits, steps, absent=absent)


def _of_curves(
    definition: Definition, settings: Settings, amounts: Tensor, clump: _Clump, value: Tensor, rows: float
) -> Corrections:
    row, sizes = float(amounts.sum((0, 1)).mean()) / rows, _needed(amounts, settings)
    rarer = (sizes.sum(0) / clump(sizes).clamp(min=row)).view(2, -1).amin(0)
    if definition is catalog.AURC:  # One more error at the top adds 1 / rank to the risk of every row.
        units = amounts.sum() / clump(amounts.sum(1)).clamp(min=row)
        steps = Sides(value / (units + 1), (1 + units.log()) / (units + 1))
    elif settings.task != "binary" and settings.average is None:
        steps = margins.steps_of_a_mean(value, rarer)
    else:
        counted = rarer[rarer > 0] if rarer.any() else rarer
        steps = margins.steps_of_a_mean(value, counted.min(), 1 / len(counted))
    is_area = any(definition is area for area in (catalog.AUROC, catalog.AVERAGE_PRECISION, catalog.LOG_AUC))
    return Corrections(sizes, definition.limits, steps, is_smooth=is_area, absent=margins.absent_share(rarer, settings))


def _gaps(bucket: Bins | Ranking, whole: Bins | Ranking, settings: Settings) -> Tensor:
    bins = calibration.bins_of(bucket, settings, whole)
    return torch.stack([bins.rows, bins.hits - bins.confidence])


def _of_calibration(settings: Settings, amounts: Tensor, value: Tensor) -> Corrections:
    """Chance alone opens a gap in every bin. What is left of the gaps without it says how low the truth may be."""
    rows, gaps = amounts.unbind(1)
    shrunk = (gaps.sum(0).square() - 2 * len(gaps) * gaps.var(0)).clamp(min=0).sqrt()
    without_chance = calibration.error(Bins(rows.sum(0), shrunk, torch.zeros_like(shrunk), True), settings)
    steps = margins.steps_of_a_mean(value, rows.sum())
    return Corrections(rows.sum(1, keepdim=True), (0, 1), steps, noise=value - without_chance, is_smooth=False)


def _of_values(
    results: StackedResults, whole: Aggregate, buckets: Iterator[Aggregate], clump: _Clump, value: Tensor, rows: Tensor
) -> Corrections:
    lowest, highest = limits = results.scorer.limits(whole.tally)
    if whole.weight is None:  # A sum or an extreme
        return Corrections(rows[:, None], limits, is_smooth=False)
    totals, weights = torch.stack([torch.stack(bucket[1:]) for bucket in buckets]).cpu().T  # type: ignore[arg-type]
    if is_share(whole.tally, results.scorer.settings):
        none, settings = torch.zeros_like(totals), Settings(results.scorer.settings.name, "binary", torch.float64)
        amounts = torch.stack([totals, none, none, weights - totals], 1)
        return _of_counts(catalog.RECALL, settings, amounts, clump, float(rows.sum()), whole.tally[WEIGHED] > 0)
    if math.isinf(span := highest - lowest):
        return Corrections(weights[:, None], limits)
    steps = margins.steps_of_a_mean((value - lowest) / span, (weights.sum() / clump(weights)).minimum(rows.sum()))
    return Corrections(weights[:, None], limits, Sides(*(span * step for step in steps)))


def _of_means(definition: Definition, amounts: Tensor, clump: _Clump, value: Tensor, rows: Tensor) -> Corrections:
    if definition.limits[1] == 1:
        # A sample of many rows, such as an image, counts once in `amounts`, unless weights hide that.
        samples = amounts.sum().minimum(rows) if amounts.frac().eq(0).all() else rows
        units = (amounts.sum() / clump(amounts)[0]).minimum(samples)
        return Corrections(amounts, definition.limits, margins.steps_of_a_mean(value, units))
    # A wrong row costs a loss about 1. Log loss charges more for an event so rare that these rows may lack it.
    step = 1 / (rows + 1)
    if definition is catalog.LOG_LOSS or definition is catalog.PERPLEXITY:
        step = step * max(math.log(rows), 1)
    above = step * value if definition is catalog.PERPLEXITY else step
    return Corrections(amounts, definition.limits, Sides(value / (rows + 1), above))
