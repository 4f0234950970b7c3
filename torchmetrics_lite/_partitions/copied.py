"""Any other metric in parts: a copy of it for each, and one for all rows. Dividing a batch waits for the device."""

import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .._accumulation.evaluator import Evaluator
from .._common.devices import CPU
from .._common.errors import GroupWarnings, InvalidInputError, warn
from .._common.nan_results import as_nan, nan_with_warning
from .._composition import tree
from .._composition.tree import Node, Outcome
from .._definitions.definition import Remarks
from .._interop import torchmetrics_compat
from .._kernels.batch import TABLE
from .._kernels.screening import read_labels
from .._kernels.tally import FAR, OUTSIDE
from .._metric_state import sync
from .._metric_state.metric_state import OPTION_NAMES, has_metric_state, state_of
from .._metric_state.slots import Slot, summed
from .._metric_state.transaction import Transaction
from .._statistics.columns import length_of
from ..metric import Metric
from .partition import Draws, Partition, SubsetResults
from .samples import Share, one_per_sample

_ROWS = "rows"
_UNKNOWN = "_unknown_groups"  # a list of how many samples each batch had of no known group, if any had


class CopiedResults(SubsetResults):
    """Its metrics hold the rows of all ranks, and do not sync. `empty` is one more that has seen nothing."""

    def __init__(self, whole: Metric, copies: Mapping[int, Metric], rows: list[int], empty: Metric) -> None:
        self.whole, self.copies, self.rows, self.empty = whole, copies, rows, empty

    def _merged(self, base: Metric | None, parts: Sequence[int]) -> Metric | None:
        """A new metric with the rows of `base` and of these parts, or `base` if they have none."""
        filled = [self.copies[part] for part in parts if self.rows[part]]
        if not filled:
            return base
        first, *others = filled if base is None else [base, *filled]
        merged = copy.deepcopy(first)
        tree.keep_synced_state(merged)
        for other in others:
            tree.merge_into(merged, other)
        return merged

    def _outcome_of(self, merged: Metric | None) -> Outcome:
        metric = self.empty if merged is None else merged
        if merged is not None and has_metric_state(merged) and TABLE in (values := state_of(merged).store.values):
            # A subclass of a built-in metric reads scores as the whole stream says.
            values[TABLE][OUTSIDE : FAR + 1] = state_of(self.whole).store.values[TABLE][OUTSIDE : FAR + 1]
        with warnings.catch_warnings(), GroupWarnings().about(None):
            warnings.simplefilter("ignore")  # The overall metric has already warned.
            return tree.outcome_of(metric)

    def outcome(self, parts: slice, remarks: Remarks = Remarks.NONE) -> Outcome:
        if parts == slice(0, len(self.rows)):
            return tree.outcome_of(self.whole)
        merged = self._merged(None, range(parts.start, parts.stop))
        try:
            return self._outcome_of(merged)
        except ValueError as error:  # as for too few rows. That is no reason to lose the other groups.
            overall, name = self._outcome_of(self.whole).result, type(self.whole).__name__
            blank = (
                as_nan(overall) if remarks is Remarks.NONE else nan_with_warning(name, overall, f"it raised: {error}")
            )
            return tree.plain_outcome(blank)

    def precise_values(self, parts: slice, buckets: int, draws: Draws | None) -> Iterator[Any]:
        yield self.outcome(parts).defined()
        by_bucket = [range(parts.start + bucket, parts.stop, buckets) for bucket in range(buckets)]
        for merged in self._without_each(None, by_bucket) if draws is None else self._redrawn(by_bucket, draws):
            yield self._outcome_of(merged).defined()

    def _redrawn(self, buckets: Sequence[range], draws: Draws) -> Iterator[Metric | None]:
        for counts in draws.each():
            yield self._merged(None, [part for own, count in zip(buckets, counts.tolist()) for part in [*own] * count])

    def _without_each(self, base: Metric | None, buckets: Sequence[range]) -> Iterator[Metric | None]:
        """`base` with all buckets but one, for each. By halves, which takes n log n merges in place of n squared."""
        if len(buckets) == 1:
            yield base
            return
        first, second = buckets[: len(buckets) // 2], buckets[len(buckets) // 2 :]
        for left_out, kept in ((first, second), (second, first)):
            yield from self._without_each(self._merged(base, [part for bucket in kept for part in bucket]), left_out)


class _Divider(Evaluator):
    """Hands each copy its part of a batch."""

    def __init__(self, holder: "CopiedParts") -> None:
        super().__init__(state_of(holder), traceable=False)
        self.holder = holder

    def set_dtype(self, dtype: torch.dtype) -> None:
        self.holder.template.set_dtype(dtype)

    def forget(self) -> None:
        super().forget()
        for metric in tree.held_by(self.holder).values():
            metric.reset()

    def stage(
        self,
        work: Transaction,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        sharers: Sequence[Any],
        parts: Tensor | None = None,
    ) -> tuple[Share, dict[int, Share], list[int]]:
        holder, store = self.holder, self.state.store
        whole, shares, rows, unknown = self._divided(Share(args, kwargs), parts)
        added = {_ROWS: torch.tensor(rows, device=store.device), **({_UNKNOWN: [unknown]} if unknown else {})}
        change = store.prepare_batch(added, False)
        scores_batch, work.scores_batch = work.scores_batch, False  # `step_result` counts the batch once more.
        steps_before = len(work.users_steps)
        tree.stage_batch(work, holder.whole, *whole)  # First, so that a batch which it refuses reaches no part.
        if (
            len(work.users_steps) > steps_before
        ):  # If anything fails after that, the copies are at odds, which must show.
            work.users_steps.append(store.begin_change)
            work.commits.append((store.abandon_change,))
        copies = list(holder.copies)
        for part, share in shares.items():
            tree.stage_batch(work, copies[part], *share)
        work.open(store)
        work.commits.append((store.commit, change))
        work.scores_batch = scores_batch
        return whole, shares, rows

    def _divided(self, batch: Share, parts: Tensor | None) -> tuple[Share, dict[int, Share], list[int], int]:
        """The batch without its samples of no known group, each part's share, each part's samples, and the unknown."""
        owner, count = self.state.owner, self.holder.partition.parts
        parts, known = read_labels(one_per_sample(owner, "groups", parts, CPU), count)
        if not batch.has_samples(len(parts)):
            raise InvalidInputError(
                f"{owner}: no argument has an item for each of the {len(parts)} groups or clusters."
            )
        self._require_samples_throughout(batch, len(parts))
        unknown, samples = len(parts) - int(known.sum()), known.nonzero()[:, 0]
        if unknown and self.holder.validate_args and sync.can_refuse_now(self.state):
            raise InvalidInputError(f"{_unknown_samples(owner, unknown)} The batch was not counted.")
        rows = parts[samples].bincount(minlength=count)
        filled, in_order = rows.nonzero()[:, 0], samples[parts[samples].argsort(stable=True)]
        by_part = zip(filled.tolist(), in_order.split(rows[filled].tolist()))
        shares = {part: batch.of_samples(own, len(parts)) for part, own in by_part}
        return batch.of_samples(samples, len(parts)) if unknown else batch, shares, rows.tolist(), unknown

    def _require_samples_throughout(self, batch: Share, samples: int) -> None:
        """An argument of another length would go whole to each part, until a batch happens to be as long."""
        for name, value in (*enumerate(batch.args), *batch.kwargs.items()):
            if (length := length_of(value)) not in (None, samples, 1):
                problem = (
                    f"argument {name!r} has length {length}, but must have an item for each of the {samples} samples"
                )
                advice = "Give what all samples share to the metric's constructor."
                raise InvalidInputError(f"{self.state.owner}: {problem}. {advice}")

    def step_result(self, own: tuple[Share, dict[int, Share], list[int]]) -> SubsetResults:
        (whole, shares, rows), empty = own, self.holder.empty_copy()

        def fed(share: Share) -> Metric:
            metric = copy.deepcopy(empty)
            metric.update(*share.args, **share.kwargs)
            return metric

        return CopiedResults(fed(whole), {part: fed(share) for part, share in shares.items()}, rows, empty)


def _unknown_samples(owner: str, count: int) -> str:
    return f"{owner}: {count:,} of the samples are of no known group."


def _options_within(template: Metric) -> dict[str, Any]:
    """Those of the first metric in it that holds no others, as that one does the syncing."""
    while held := tree.held_by(template):
        template = next(iter(held.values()))
    return {name: getattr(template, name) for name in OPTION_NAMES if hasattr(template, name)}


class CopiedParts(Metric[SubsetResults]):
    """`template` is an empty metric that nobody else holds. It is no submodule."""

    template: Metric
    partition: Partition

    def __init__(self, template: Metric, partition: Partition) -> None:
        options = _options_within(template)
        if not has_metric_state(template):  # torchmetrics fills these in with functions of its own.
            options = {name: x for name, x in options.items() if not name.endswith("_fn")}
        super().__init__(**options)
        vars(self).update(template=template, partition=partition)
        self.whole = copy.deepcopy(template)
        self.copies = nn.ModuleList(copy.deepcopy(template) for _ in range(partition.parts))
        self._connect()
        if torchmetrics_compat.is_persistent(template):
            self.persistent(True)

    def _connect(self) -> None:
        state = self._metric_state
        state.owner, state.config = (
            type(self.template).__name__,
            {"groups, buckets and seed": self.partition.labelling()},
        )
        state.declare_names("factors", self.partition.factors)
        state.declare_built_in({_ROWS: summed(self.partition.parts), _UNKNOWN: Slot(None, None, lazy=True)})
        vars(self).setdefault("_validates", getattr(self.template, "validate_args", True))
        self._built_in = _Divider(self)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"partition": tuple(self.partition)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        vars(self)["partition"] = Partition(*self.partition)
        self._connect()

    @property
    def validate_args(self) -> bool:
        return bool(self._validates)

    @validate_args.setter
    def validate_args(self, value: bool) -> None:
        self._validates = value
        if tree.set_on_held(self, "validate_args", value):
            self.template.validate_args = value

    @property
    def skipped_rows(self) -> int:
        return int(sum(self._metric_state.store.values.get(_UNKNOWN, ())) + getattr(self.whole, "skipped_rows", 0))

    def empty_copy(self) -> Metric:
        """It does not sync."""
        empty = copy.deepcopy(self.template).to(self.whole.device)
        tree.keep_synced_state(empty)
        return empty

    def update(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError("A batch needs each sample's part, which only the wrapper around this knows.")

    def _tree_keywords(self) -> frozenset[str] | None:
        return tree.keywords_of(self.template)

    def _tree_optional_keywords(self) -> frozenset[str]:
        return tree.optional_keywords_of(self.template)

    def compute(self) -> SubsetResults:
        return self._metric_state.cached(self._results_of_all_ranks)

    def _results_of_all_ranks(self) -> SubsetResults:
        values, owner = sync.state_of_all_ranks(self._metric_state), self._metric_state.owner
        if (unknown := sum(values.get(_UNKNOWN, ()))) and self.validate_args:
            advice = "With validate_args set to False, the result is that of the other rows."
            raise InvalidInputError(f"{_unknown_samples(owner, unknown)} {advice}")
        if unknown:
            warn(f"{_unknown_samples(owner, unknown)} They are left out.")
        metrics: list[Any] = [self.whole, *self.copies]
        if sync.is_distributed(self._metric_state):
            together = _Together(copy.deepcopy(metrics))
            together.sync(should_sync=sync.syncs_on_compute(self._metric_state))
            tree.keep_synced_state(together)
            metrics = list(together)
        results = CopiedResults(metrics[0], dict(enumerate(metrics[1:])), values[_ROWS].tolist(), self.empty_copy())
        return nan_with_warning(owner, results, sync.stream_behind(self._metric_state, values).loss)

    def reset(self) -> None:
        super().reset()
        self._built_in.forget()


class _Together(Node, nn.ModuleList):
    """Metrics that sync in the same few collectives."""
