"""What a jackknife interval needs to know of a metric, beside how its value moves."""

import math
from collections.abc import Callable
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
from .._formulas.counts import Counts, take_classes
from .._formulas.curves import Ranking
from .._formulas.margins import Sides
from .._formulas.regression import Moments, RankedPairs
from .._formulas.sample_means import SampleMeans
from .._kernels.tally import WEIGHED
from .._partitions.averaged import AveragedResults
from .._partitions.partition import Partition
from .._partitions.stacked import StackedResults
from .._statistics.variations import Fixed, how_many_fit, spans_of
from .replicates import Stack

_Clump = Callable[[Tensor], Tensor]  # from each bucket's amounts to what one independent sample or cluster adds


class Corrections(NamedTuple):
    """All tensors are float64 on the CPU. Those of a stack have a first axis of its groups."""

    sizes: Tensor  # (buckets, kinds): the rows, or the weight, of each kind that the value needs, such as each class
    limits: tuple[float, float] | None = None  # of the value, if they are known
    steps: Sides | None = None  # how far one more sample or cluster of a rare and bad kind moves the value
    noise: Tensor | None = None  # how much of the value may be no more than chance
    is_smooth: bool = True  # whether it changes little with each row, as a value at a chosen threshold does not
    absent: Tensor | None = None  # the share of a mean over classes that have no rows


def _clump_of_listed(amounts: Tensor) -> Tensor:
    return (amounts.square().sum(0) / amounts.sum(0)).nan_to_num(0)


def _clump_of_hashed(amounts: Tensor) -> Tensor:
    """It shows in how unevenly the buckets were filled."""
    return (amounts.var(0) / amounts.mean(0)).nan_to_num(0)


def clump_for(partition: Partition) -> _Clump:
    return _clump_of_hashed if partition.clusters is None else _clump_of_listed


def corrections_for(stack: Stack) -> Corrections:
    rows, results, values = stack.rows.double(), stack.results, stack.values
    if isinstance(results, AveragedResults) and isinstance(results.before_averaging(), StackedResults):
        return Corrections(rows[..., None], stack.description.limits)
    if not isinstance(results, StackedResults):
        return Corrections(rows[..., None])
    definition, settings, (groups, buckets) = results.scorer.definition, results.precise_settings, rows.shape
    spans = spans_of(stack.parts, groups)
    clump, first = clump_for(results.partition), results.subsets.union(spans[0], settings)
    if definition is catalog.CALIBRATION_ERROR:
        return _stacked([_of_calibration(settings, _gaps(results, x), value) for x, value in zip(spans, values)])
    if isinstance(first, Moments | RankedPairs):
        return Corrections(rows[..., None], definition.limits)
    if isinstance(first, Aggregate) and first.weight is None:  # A sum or an extreme
        return Corrections(rows[..., None], results.scorer.limits(first.tally), is_smooth=False)
    amounts = results.subsets.scored(_amounts, stack.parts, groups, buckets, Fixed.EACH_BUCKET, settings).cpu()

    def of_one_group(amounts: Tensor, value: Tensor, rows: Tensor) -> Corrections:
        if isinstance(first, Aggregate):
            return _of_values(results, first.tally, amounts, clump, value, rows)
        if isinstance(first, Counts):
            return _of_counts(definition, settings, amounts, clump, rows, first.weighted)
        if isinstance(first, Matrix):
            return _of_a_matrix(definition, settings, amounts, clump, rows)
        if isinstance(first, Ranking):
            return _of_curves(definition, settings, amounts, clump, value, rows)
        return _of_means(definition, amounts, clump, value, rows)

    if groups == 1 or isinstance(first, Matrix):
        return _stacked(list(map(of_one_group, amounts, values, rows.sum(1))))
    return _at_once(of_one_group, amounts, values, rows.sum(1))


def _tensors_of(corrections: Corrections) -> dict[str, Any]:
    return {name: x for name, x in corrections._asdict().items() if isinstance(x, Tensor | Sides)}


def _stacked(each: list[Corrections]) -> Corrections:
    def stack(fields: tuple[Any, ...]) -> Any:
        return Sides(*map(torch.stack, zip(*fields))) if isinstance(fields[0], Sides) else torch.stack(fields)

    names = _tensors_of(each[0])
    return each[0]._replace(**{name: stack(tuple(getattr(one, name) for one in each)) for name in names})


def _at_once(of_one_group: Callable[..., Corrections], amounts: Tensor, *others: Tensor) -> Corrections:
    first = of_one_group(amounts[0], *(x[0] for x in others))
    step = how_many_fit(max(amounts[0].numel(), margins.MOST_TRIALS * amounts[0, 0].numel()))
    tensors = torch.vmap(lambda *own: _tensors_of(of_one_group(*own)), chunk_size=step)(amounts, *others)
    return first._replace(**tensors)


def effective_buckets(sizes: Tensor) -> Tensor:
    """Kish's count: how many equal buckets would be as good as these, which are on the first axis."""
    shares = sizes / sizes.sum(0)
    return (1 / shares.square().sum(0)).nan_to_num(0)


def _amounts(readout: Any, _: Tensor) -> Tensor:
    """The sums over rows within a read-out, in one tensor."""
    if isinstance(readout, Aggregate):
        assert readout.weight is not None
        return torch.stack([readout.value, readout.weight])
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


def _units(counts: Tensor, class_sizes: Tensor, clump: _Clump, row: Tensor) -> Tensor:
    """The clump of each count, and at least one row's weight. An empty count would fill as its class does."""
    return clump(counts).where(counts.any(0), clump(class_sizes)).clamp(min=row)


def _chosen(sizes: Tensor, settings: Settings) -> Tensor:
    return sizes if settings.chosen_classes is None else take_classes(sizes, settings.chosen_classes)


def _needed(sizes: Tensor, settings: Settings) -> Tensor:
    """From (buckets, ..., classes) to (buckets, kinds). An average that goes by rows needs no class in particular."""
    if settings.task != "binary":
        if settings.chosen_classes is None and settings.average is not None and settings.ignored_class is not None:
            sizes = take_classes(sizes, tuple(c for c in range(sizes.shape[-1]) if c != settings.ignored_class))
        sizes = _chosen(sizes, settings)
        if settings.average in ("micro", "weighted"):
            sizes = sizes.sum(-1)
    return sizes.reshape(len(sizes), -1)


def _of_counts(
    definition: Definition, settings: Settings, amounts: Tensor, clump: _Clump, rows: Tensor, weighted: bool
) -> Corrections:
    by_bucket, totals = Counts(*amounts.unbind(1)), amounts.sum(0)  # type: ignore[arg-type]
    positives, negatives = by_bucket.tp + by_bucket.fn, by_bucket.fp + by_bucket.tn
    row = totals.sum(0).mean() / rows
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


def _of_a_matrix(
    definition: Definition, settings: Settings, amounts: Tensor, clump: _Clump, rows: Tensor
) -> Corrections:
    units = _units(amounts, amounts.sum(-1, keepdim=True), clump, amounts.sum() / rows)
    steps = margins.steps_of_a_matrix(partial(_score, definition, settings), Matrix(amounts.sum(0)), units)
    return Corrections(amounts.sum((1, 2))[:, None], definition.limits, steps)


def _of_curves(
    definition: Definition, settings: Settings, amounts: Tensor, clump: _Clump, value: Tensor, rows: Tensor
) -> Corrections:
    row, sizes = amounts.sum((0, 1)).mean() / rows, _needed(amounts, settings)
    rarer = (sizes.sum(0) / clump(sizes).clamp(min=row)).view(2, -1).amin(0)
    if definition is catalog.AURC:  # One more error at the top adds 1 / rank to the risk of every row.
        units = amounts.sum() / clump(amounts.sum(1)).clamp(min=row)
        steps = Sides(value / (units + 1), (1 + units.log()) / (units + 1))
    elif settings.task != "binary" and settings.average is None:
        steps = margins.steps_of_a_mean(value, rarer)
    else:
        counts = (rarer > 0) | ~rarer.any()
        steps = margins.steps_of_a_mean(value, rarer.where(counts, math.inf).min(), 1 / counts.sum().double())
    is_area = any(definition is area for area in (catalog.AUROC, catalog.AVERAGE_PRECISION, catalog.LOG_AUC))
    return Corrections(sizes, definition.limits, steps, is_smooth=is_area, absent=margins.absent_share(rarer, settings))


def _gaps(results: StackedResults, parts: slice) -> Tensor:
    """Each bucket's rows in each bin, and its hits less its confidence."""
    subsets, settings = results.subsets, results.precise_settings
    edges = calibration.edges_of(subsets.union(parts, settings), settings)

    def of_bucket(readout: Bins | Ranking, _: Tensor) -> Tensor:
        bins = calibration.bins_of(readout, settings, edges)
        return torch.stack([bins.rows, bins.hits - bins.confidence])

    return subsets.scored(of_bucket, parts, 1, results.partition.buckets, Fixed.EACH_BUCKET, settings)[0].cpu()


def _of_calibration(settings: Settings, amounts: Tensor, value: Tensor) -> Corrections:
    """Chance alone opens a gap in every bin. What is left of the gaps without it says how low the truth may be."""
    rows, gaps = amounts.unbind(1)
    shrunk = (gaps.sum(0).square() - 2 * len(gaps) * gaps.var(0)).clamp(min=0).sqrt()
    without_chance = calibration.error(Bins(rows.sum(0), shrunk, torch.zeros_like(shrunk), True), settings)
    steps = margins.steps_of_a_mean(value, rows.sum())
    return Corrections(rows.sum(1, keepdim=True), (0, 1), steps, noise=value - without_chance, is_smooth=False)


def _of_values(
    results: StackedResults, tally: Any, amounts: Tensor, clump: _Clump, value: Tensor, rows: Tensor
) -> Corrections:
    lowest, highest = limits = results.scorer.limits(tally)
    totals, weights = amounts.unbind(1)
    if is_share(tally, results.scorer.settings):
        none, settings = torch.zeros_like(totals), Settings(results.scorer.settings.name, "binary", torch.float64)
        amounts = torch.stack([totals, none, none, weights - totals], 1)
        return _of_counts(catalog.RECALL, settings, amounts, clump, rows, tally[WEIGHED] > 0)
    if math.isinf(span := highest - lowest):
        return Corrections(weights[:, None], limits)
    steps = margins.steps_of_a_mean((value - lowest) / span, (weights.sum() / clump(weights)).minimum(rows))
    return Corrections(weights[:, None], limits, Sides(*(span * step for step in steps)))


def _of_means(definition: Definition, amounts: Tensor, clump: _Clump, value: Tensor, rows: Tensor) -> Corrections:
    if definition.limits[1] == 1:
        # A sample of many rows, such as an image, counts once in `amounts`, unless weights hide that.
        samples = amounts.sum().minimum(rows).where(amounts.frac().eq(0).all(), rows)
        units = (amounts.sum() / clump(amounts)[0]).minimum(samples)
        return Corrections(amounts, definition.limits, margins.steps_of_a_mean(value, units))
    # A wrong row costs a loss about 1. Log loss charges more for an event so rare that these rows may lack it.
    step = 1 / (rows + 1)
    if definition is catalog.LOG_LOSS or definition is catalog.PERPLEXITY:
        step = step * rows.log().clamp(min=1)
    above = step * value if definition is catalog.PERPLEXITY else step
    return Corrections(amounts, definition.limits, Sides(value / (rows + 1), above))
