"""Another statistic, kept apart for each of several parts of the samples: groups, buckets, or buckets within groups.

All parts share one tally, so the whole stream decides how scores are read.
"""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._common.errors import InvalidInputError
from .._common.settings import Settings
from .._kernels import screening
from .._kernels.batch import (
    SCORES,
    SUMS,
    TABLE,
    WEIGHTED,
    WEIGHTED_STATES,
    Batch,
    by_sample,
    left_out,
    on_host,
    spread_samples,
)
from .._kernels.modes import COUNTS, MATRIX
from .._kernels.spec import KernelSpec
from .._kernels.tally import TALLY
from .._metric_state.store import GROWING, Slot, Values, summed
from . import inputs
from .base import ScoreEvidence, Statistic, Tabulated, joined
from .counts import ClassCounts
from .label_sets import LabelsAndSets
from .left_out import LeftOutRanking, sums_of_the_others
from .sample_sums import SampleSums
from .scores import Exact, Scores
from .specs import changed, companion_of, spec_for

ROWS = "_rows"  # int64: each part's rows, but for those that the int64 table shows
_PARTS, _WEIGHTED_PARTS = "_parts", "_weighted_parts"  # beside an exact curve's scores


@dataclass(frozen=True)
class Partitioned(Statistic):
    inner: Any = None  # a Statistic
    parts: int = 1
    labelling: tuple[Any, ...] = ()  # what the parts stand for, on which states must agree to be combined

    cheaper: ClassVar[str] = "Use fewer groups or buckets, or a metric with a smaller state."

    def config(self) -> dict[str, Any]:
        own = {"statistic": f"{self.inner.saved_name} in parts", "parts": self.parts}
        return {**dataclasses.asdict(self.inner), **own, "groups, buckets and seed": self.labelling}

    @property
    def reads_scale(self) -> bool:
        return bool(self.inner.reads_scale)

    def flaw(self, tally: list[int]) -> str | None:
        flaw: str | None = self.inner.flaw(tally)
        return flaw

    def nbytes(self) -> int:
        return self.parts * (8 + int(self.inner.nbytes()))

    def slots(self) -> dict[str, Slot]:
        return super().slots() | {ROWS: summed(self.parts)}

    def spec(self, device: torch.device) -> KernelSpec:
        return changed(spec_for(self.inner, device), groups=self.parts, per_sample=False)

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        batch: Batch = self.inner.prepare(owner, device, given)
        parts = inputs.as_tensor(owner, "groups", given.groups, batch.preds.device).detach()
        if parts.shape != batch.target.shape[:1]:
            found = f"there are {len(parts)} groups or clusters, but {len(batch.target)} samples"
            raise InvalidInputError(f"{owner}: {found}. Pass one for each sample.")
        return batch.detached().with_groups(spread_samples(parts, batch.target))

    def _without_unknown_parts(self, batch: Batch) -> tuple[Batch, Tensor]:
        """The batch without its groups, in which a sample of no known part has bad labels, and each sample's part."""
        assert batch.groups is not None
        parts, known = screening.read_labels(by_sample(batch.groups), self.parts)
        target = batch.target
        if not (on_host(known) and known.all()):
            target = inputs.bad_unless(known, target, self.ignore_index)
        return batch.changed(target=target, groups=None), parts

    def _rows_by_part(self, spec: KernelSpec, batch: Batch, clean: bool) -> Tensor:
        """The scores are read again only if some rows were left out, or if nobody can tell without waiting."""
        assert batch.groups is not None
        rows = torch.zeros(self.parts, dtype=torch.int64, device=batch.preds.device)
        if self.ignore_index is None and clean and on_host(rows):
            per_sample = batch.target[0].numel()
            return rows.add_(by_sample(batch.groups).long().bincount(minlength=self.parts), alpha=per_sample)
        for piece in screening.screen(spec, batch.preds, batch.target, batch.groups, batch.weight):
            assert isinstance(piece.table_index, Tensor)
            rows.index_add_(0, piece.table_index.flatten(), piece.valid.flatten().long())
        return rows

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> "Subsets":
        return Subsets(self, spec_for(self.inner, spec.device), values, evidence)


@dataclass(frozen=True)
class PartitionedTable(Partitioned, Tabulated):
    """Counts, matrices and histograms: a table for each part, which the kernel picks for each row."""

    def cells(self) -> int:
        return self.parts * int(self.inner.cells())

    def beside_the_kernel(self, spec: KernelSpec, batch: Batch, clean: bool) -> Values:
        rest: Values = self.inner.beside_the_kernel(spec, batch, clean)
        return rest if batch.weight is None else {**rest, ROWS: self._rows_by_part(spec, batch, clean)}


class PartitionedSums(Partitioned):
    def slots(self) -> dict[str, Slot]:
        shape = self.inner.slots()[SUMS].default.shape
        return super().slots() | {SUMS: summed(self.parts, *shape, dtype=torch.float64)}

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        tally, sums = self.inner.sums_by_part(spec, *self._without_unknown_parts(batch), self.parts)
        return {TABLE: tally, SUMS: sums, ROWS: self._rows_by_part(spec, batch, not any(left_out(tally)))}


class PartitionedSampleSums(PartitionedSums):
    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        tally, sums, rows = self.inner.summarise_by_part(spec, *self._without_unknown_parts(batch), self.parts)
        return {TABLE: tally, SUMS: sums, ROWS: rows}


class PartitionedLabelsAndSets(PartitionedTable):
    """The labels' counts by the kernel, and in a second pass the sums over examples."""

    def slots(self) -> dict[str, Slot]:
        return super().slots() | {SUMS: summed(self.parts, *self.inner.sets.shape, dtype=torch.float64)}

    def spec(self, device: torch.device) -> KernelSpec:
        return changed(ClassCounts.spec(self.inner, device), groups=self.parts)

    def beside_the_kernel(self, spec: KernelSpec, batch: Batch, clean: bool) -> Values:
        _, sums = self.inner.sets.sums_by_part(spec, *self._without_unknown_parts(batch), self.parts)
        return {**super().beside_the_kernel(spec, batch, clean), SUMS: sums}


class PartitionedScores(Partitioned):
    """An exact curve's rows, each with its part."""

    @property
    def grows(self) -> bool:
        return True

    def slots(self) -> dict[str, Slot]:
        return {**self.inner.slots(), **super().slots(), _PARTS: GROWING, _WEIGHTED_PARTS: GROWING}

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        plain, parts = self._without_unknown_parts(batch)
        own: Values = self.inner.summarise(companion_of(spec, self.inner), plain)
        scores, name = (SCORES, _PARTS) if batch.weight is None else (WEIGHTED_STATES[0], _WEIGHTED_PARTS)
        parts = parts.to(torch.uint8 if self.parts <= 256 else torch.int32)
        by_row = parts[:, None].expand(-1, len(own[scores][0]) // len(parts)).flatten()
        return {**own, name: [by_row], ROWS: self._rows_by_part(spec, batch, not any(left_out(own[TABLE])))}

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> "ScoredSubsets":
        return ScoredSubsets(self, spec_for(self.inner, spec.device), values, evidence, settings)


def partitioned(inner: Statistic, settings: Settings, parts: int, labelling: tuple[Any, ...]) -> Statistic:
    kind: type[Partitioned] = PartitionedSampleSums if isinstance(inner, SampleSums) else PartitionedSums
    if isinstance(inner, Scores):
        kind = PartitionedScores
    elif isinstance(inner, Tabulated):
        kind = PartitionedLabelsAndSets if isinstance(inner, LabelsAndSets) else PartitionedTable
    return kind.of(settings, inner=inner, parts=parts, labelling=labelling)


class Subsets:
    """The read-out of a `Partitioned` statistic. It gives the inner one's for a range of the parts."""

    def __init__(self, statistic: Partitioned, spec: KernelSpec, values: Values, evidence: ScoreEvidence) -> None:
        self.statistic, self.spec, self.values, self.evidence = statistic, spec, values, evidence

    @functools.cached_property
    def _by_part(self) -> dict[str, Tensor]:
        """Each state with the parts on its first axis, and without the tally."""
        parts, values = self.statistic.parts, self.values
        tables = {name: values[name][TALLY:] for name in (TABLE, WEIGHTED) if name in values}
        by_part = {name: table.view(parts, len(table) // parts) for name, table in tables.items()}
        return {**by_part, SUMS: values[SUMS]} if SUMS in values else by_part

    def rows(self) -> Tensor:
        """For each part, the entries of the target that were counted."""
        spec, rows = self.spec, self.values[ROWS]
        if not isinstance(self.statistic, PartitionedTable):
            return rows  # type: ignore[no-any-return]
        table = self._by_part[TABLE]
        if spec.mode == COUNTS:
            table = table.view(len(table), -1, 3)[..., ::2].flatten(1)  # TP and FN
        elif spec.multiclass and spec.mode != MATRIX:
            table = table[:, -spec.cells :]  # Every class's histogram has every row.
        return rows + table.sum(1)  # type: ignore[no-any-return]

    def _read(self, values: Values, settings: Settings, arrays: bool) -> Any:
        evidence = self.evidence._replace(arrays=arrays and on_host(values[TABLE]))
        return self.statistic.inner.read(self.spec, values, evidence, settings)

    def union(self, parts: slice, settings: Settings, arrays: bool = False) -> Any:
        is_one = parts.stop - parts.start == 1
        total = {name: state[parts.start] if is_one else state[parts].sum(0) for name, state in self._by_part.items()}
        return self._read(_after_a_tally(total), settings, arrays)

    def _by_bucket(self, parts: slice, buckets: int) -> dict[str, Tensor]:
        """Part `i` is of bucket `i % buckets`."""
        return {name: state[parts].unflatten(0, (-1, buckets)).sum(0) for name, state in self._by_part.items()}

    def _read_each(self, stacked: dict[str, Tensor], settings: Settings, arrays: bool) -> Iterator[Any]:
        states = _after_a_tally(stacked)
        return (self._read(dict(zip(states, own)), settings, arrays) for own in zip(*states.values()))

    def each_alone(self, parts: slice, buckets: int, settings: Settings) -> Iterator[Any]:
        """Each bucket of that union."""
        return self._read_each(self._by_bucket(parts, buckets), settings, False)

    def without_each(self, parts: slice, buckets: int, settings: Settings, arrays: bool) -> Iterator[Any]:
        """That union without bucket 0, without bucket 1, and so on."""
        others = {name: sums_of_the_others(state) for name, state in self._by_bucket(parts, buckets).items()}
        return self._read_each(others, settings, arrays)

    def redrawn(
        self, parts: slice, buckets: int, draws: Iterable[Tensor], settings: Settings, arrays: bool
    ) -> Iterator[Any]:
        """That union with each bucket as often as a draw says."""
        by_bucket = self._by_bucket(parts, buckets)
        for counts in draws:
            drawn = torch.repeat_interleave(counts)
            total = {name: state[drawn].sum(0) for name, state in by_bucket.items()}
            yield self._read(_after_a_tally(total), settings, arrays)


def _after_a_tally(states: dict[str, Tensor]) -> Values:
    """Tables as the inner statistic keeps them. It takes the tally from elsewhere."""
    return {name: state if name == SUMS else pad(state, (TALLY, 0)) for name, state in states.items()}


class ScoredSubsets(Subsets):
    def __init__(
        self, statistic: Partitioned, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings
    ) -> None:
        super().__init__(statistic, spec, values, evidence)
        self.ranking: Exact = statistic.inner.read(spec, values, evidence, settings)
        pieces = [joined(values[name], (), torch.uint8, spec.device) for name in (_PARTS, _WEIGHTED_PARTS)]
        self.part_of_row = torch.cat([piece.to(self.ranking.scores.device, torch.int32) for piece in pieces])

    @functools.cached_property
    def _rows_by_part(self) -> tuple[Tensor, list[int]]:
        """The rows in the order of their parts, and where each part starts."""
        sizes = self.part_of_row.bincount(minlength=self.statistic.parts)
        return self.part_of_row.argsort(stable=True), [0, *sizes.cumsum(0).tolist()]

    def _within(self, parts: slice) -> tuple[Exact, Tensor]:
        if (parts.start, parts.stop) == (0, self.statistic.parts):
            return self.ranking, self.part_of_row
        order, starts = self._rows_by_part
        chosen = order[starts[parts.start] : starts[parts.stop]]
        return self.ranking.of_rows(chosen), self.part_of_row[chosen]

    def union(self, parts: slice, settings: Settings, arrays: bool = False) -> Exact:
        return self._within(parts)[0]

    def _bucketed(self, parts: slice, buckets: int) -> tuple[Exact, Tensor]:
        ranking, part_of_row = self._within(parts)
        return ranking, part_of_row.long() % buckets

    def each_alone(self, parts: slice, buckets: int, settings: Settings) -> Iterator[Any]:
        ranking, bucket_of_row = self._bucketed(parts, buckets)
        sizes = bucket_of_row.bincount(minlength=buckets).tolist()
        return map(ranking.of_rows, bucket_of_row.argsort(stable=True).split(sizes))

    def without_each(self, parts: slice, buckets: int, settings: Settings, arrays: bool) -> Iterator[Any]:
        return LeftOutRanking.each_of(*self._bucketed(parts, buckets), buckets)

    def redrawn(
        self, parts: slice, buckets: int, draws: Iterable[Tensor], settings: Settings, arrays: bool
    ) -> Iterator[Any]:
        ranking, bucket_of_row = self._bucketed(parts, buckets)
        for counts in draws:
            yield ranking.of_rows(torch.repeat_interleave(counts.to(bucket_of_row.device)[bucket_of_row]))
