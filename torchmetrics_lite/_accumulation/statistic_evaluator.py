"""The evaluator of a metric that has a statistic: an accumulator that takes its batches, and a scorer that reads."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .._common.devices import CPU, is_traced, refuse_growth_during_capture
from .._common.errors import InvalidInputError
from .._common.names import as_text, clash_of
from .._common.nan_results import has_nan
from .._common.nested import map_tensors, squeezed
from .._common.settings import Settings
from .._definitions.definition import Result, Scorer
from .._definitions.snapshot import Snapshot, readout_key
from .._kernels.batch import TABLE, Batch, fetch_tally, on_host
from .._kernels.spec import KernelSpec
from .._kernels.tally import COUNTED, FAR, OUTSIDE, TALLY
from .._metric_state import sync
from .._metric_state.metric_state import MetricState
from .._metric_state.repeats import refuse_rows_of_every_rank
from .._metric_state.slots import Values
from .._metric_state.store import Store
from .._metric_state.transaction import Transaction, all_or_none
from .._statistics.base import ScoreEvidence
from .._statistics.classes import SCORES_PER_CLEAR_LOGIT
from .._statistics.names import has_columns_or_text, read_by_names
from .._statistics.review import name_columns
from .accumulator import Accumulator
from .destinations import OwnState, RunningState
from .evaluator import Evaluator


class StatisticEvaluator(Evaluator):
    def __init__(self, state: MetricState, scorer: Scorer, arguments: Mapping[str, Any]) -> None:
        super().__init__(state, not scorer.statistic.grows)
        self.scorer, self._bind = scorer, scorer.definition.bind
        self.arguments = arguments  # the constructor's, in copies that no user holds
        self.accumulator = Accumulator(state.owner, scorer.statistic, state.store.device)
        self._running = RunningState(state)
        self.in_parts: StatisticEvaluator | None = None  # the one that has its rows, if this is only a template
        state.config = scorer.statistic.config()
        state.declare_built_in(self.accumulator.slots)
        state.store.values.update(scorer.statistic.upgraded(state.store.values))
        self._take_names(scorer.settings)

    def _take_names(self, settings: Settings) -> None:
        self._renames_numbers = settings.labels_are_names
        self.state.declare_names("class_names", settings.class_keys)

    def reconfigure(self, scorer: Scorer, arguments: Mapping[str, Any]) -> None:
        """Takes other settings. Only an empty state can take those that change what is counted."""
        state, old, new = self.state, self.scorer.statistic, scorer.statistic
        keys = scorer.settings.class_keys
        is_renamed = keys != self.scorer.settings.class_keys
        if (
            is_renamed
            and keys
            and not state.store.is_empty
            and (clash := clash_of(state.names, {"class_names": as_text(keys)}))
        ):
            raise ValueError(
                f"{state.owner}: {clash}. Reset it first. To rename the classes, set class_names to None first."
            )
        if new.config() != old.config():
            if not state.store.is_empty:
                changed = ", ".join(name for name, value in arguments.items() if value is not self.arguments[name])
                raise ValueError(f"{state.owner}: changing {changed} changes what is counted. Reset it first.")
            store = state.writable_store()
            users_slots = {name: slot for name, slot in store.slots.items() if name not in old.slots()}
            state.store = Store(users_slots | new.slots(), store.device).emptied()
            state.config = new.config()
            state.persistent = set(state.store.slots) if state.persistent else set()
        if new != old:
            self.accumulator, self.traceable = Accumulator(state.owner, new, state.store.device), not new.grows
        if is_renamed:  # With a store of its own, which also tells a collection to look at its members again.
            state.require_local_state()
            state.store = state.store.hand_over(state.store.copy().unclaimed())
            state.store.forget_names("class_names")
        self.scorer, self.arguments, state.computed = scorer, arguments, None
        self._take_names(scorer.settings)

    def set_dtype(self, dtype: torch.dtype) -> None:
        self.scorer = self.scorer.with_dtype(dtype)

    def sharing_key(self) -> Hashable:
        statistic = self.scorer.statistic
        # Users may edit an aggregator's states, and may have added states of their own.
        if "statistic" not in self.state.config or len(self.state.store.slots) != len(self.accumulator.slots):
            return super().sharing_key()
        return statistic, self.scorer.definition.bind, replace(self.state.options, dist_sync_on_step=False)

    @property
    def spec(self) -> KernelSpec:
        return self.accumulator.spec_on(self.state.store.device)

    def stage(
        self,
        work: Transaction,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        sharers: Sequence[Any],
        parts: Tensor | None = None,
    ) -> Any:
        return self.stage_batch(work, self._bind(self.scorer.settings, parts, *args, **kwargs), sharers)

    def stage_batch(self, work: Transaction, given: Batch, sharers: Sequence[Any]) -> OwnState | None:
        state, accumulator = self.state, self.accumulator
        store, own, raw, remark = state.store, None, given, None
        is_plain_pair = type(given.preds) is type(given.target) is Tensor and given.weight is given.extra is None
        if self._renames_numbers or work.relatives.rename_numbers or (not is_plain_pair and has_columns_or_text(given)):
            given, remark = self._read_by_names(work, given, sharers)
        if accumulator.arranges_tensors:
            given = self._arranged(given, sharers)
        if accumulator.statistic.numbers_rows and given.extra is None and sync.syncs_on_compute(state):
            raise InvalidInputError(f"{state.owner}: positions in one rank's stream name no sample. Pass ids=.")
        if not self.traceable:
            refuse_growth_during_capture(state.owner, store.device)
            store.join_small_pieces()
        work.open(store)
        if work.scores_batch:
            own = OwnState(accumulator.slots, store.device, self._running)
            bad, nan = accumulator.stage(work, given, own)
            parts = map_tensors(Tensor.detach, own.added) if accumulator.statistic.differentiable else own.added
            self._running.take(work, parts)
            self._running.note(work, own.traits)
            own.has_nan_rows = nan > 0
        else:
            bad, nan = accumulator.stage(work, given, self._running)
        if bad or nan:
            self._judge_rows(sharers, bad, nan, given, raw, remark)
        return own

    def add(self, given: Batch) -> None:
        """`update`, for arguments that have their roles already."""
        if not self.traceable and torch.compiler.is_compiling():
            return torch.compiler.disable(self.add)(given)  # type: ignore[no-any-return]
        self.state.writable_store()
        all_or_none(self.stage_batch, given, (self,))

    def _read_by_names(
        self, work: Transaction, given: Batch, sharers: Sequence["StatisticEvaluator"]
    ) -> tuple[Batch, str | None]:
        store, settings = self.state.store, [sharer.scorer.settings for sharer in sharers]
        batch, remark, columns = read_by_names(self.scorer.statistic, given, settings, work.relatives.named, store)
        if columns:
            work.commits.append((store.learn_names, columns))
        if remark and batch.mask is None:  # It is bad for certain, which a device would tell only later.
            self._judge_rows(sharers, 1, 0, batch, given, remark)
        return batch, remark

    def _arranged(self, given: Batch, sharers: Sequence["StatisticEvaluator"]) -> Batch:
        store = self.state.store
        batch = self.scorer.statistic.arranged(given, [sharer.scorer.settings for sharer in sharers], store)
        if store.device != CPU:  # The state may have followed the batch, and the CPU's plans must not serve it.
            self.accumulator.spec_on(store.device)
        return batch

    def _judge_rows(
        self, sharers: Sequence["StatisticEvaluator"], bad: int, nan: int, given: Batch, raw: Batch, remark: str | None
    ) -> None:
        for sharer in sharers:
            if sharer.scorer.refusal(bad, nan) and sync.can_refuse_now(sharer.state):
                if remark and bad:
                    raise InvalidInputError(f"{self.state.owner}: {remark} The batch was not counted.")
                refusal = sharer.scorer.refusal(bad, nan, self.accumulator.checked(given, self.state.store.device))
                raise InvalidInputError(f"{refusal}{name_columns(raw)} The batch was not counted.")

    def step_result(self, own: OwnState) -> Any:
        """The scores are read as those of the whole stream."""
        state, scorer, result = self.state, self.scorer, None
        alone, stream = not sync.syncs_on_step(state), state.store.values[TABLE]
        if alone and len(own.added) == 1 and not own.has_nan_rows and not is_dynamo_compiling():
            result = scorer.value_by_kernel(own.added[TABLE], stream)
        if result is None or (result.is_cpu and has_nan(result)):
            if alone:
                values, readout = own.added or own.values(), self._step_readout(own)
            else:
                values, stream, readout = self._synced_step(own)
            result = self._step_value(values[TABLE], stream, readout, own.traits.extra_dims)
        result = map_tensors(squeezed, result)
        state.step_result = map_tensors(Tensor.detach, result) if scorer.statistic.differentiable else result
        return result

    def _step_value(self, table: Tensor, stream: Tensor, readout: Any, extra_dims: bool) -> Any:
        if table.is_cpu and not is_traced():
            return self.scorer.value_of_batch(readout, fetch_tally(table), fetch_tally(stream), extra_dims)
        return self.scorer.value_of_batch(readout, table, stream, extra_dims)

    def defined(self, result: Any, own: OwnState | None = None) -> Any:
        def read() -> Any:
            if own is not None:
                return self._synced_step(own)[2] if sync.syncs_on_step(self.state) else self._step_readout(own)
            if self.state.in_forward:
                return self.local_readout()
            return self.snapshot().readout(
                self.scorer.statistic, self.scorer.settings, self.scorer.definition.takes_arrays
            )

        return self.scorer.defined(result, read)

    def _step_readout(self, own: OwnState) -> Any:
        arrays = self.scorer.definition.takes_arrays
        key = readout_key(self.scorer.settings, arrays)
        if key not in own.readouts:
            own.readouts[key] = self._read_at_once(
                own.values(), self.state.store.values[TABLE], own.traits.double, arrays
            )
        return own.readouts[key]

    def _synced_step(self, own: OwnState) -> tuple[Values, Tensor, Any]:
        """The batch of all ranks, their running tally, and its read-out."""
        whole, tally = sync.gather_step(self.state, own.values(), self.state.store.values[TABLE][:TALLY])
        return whole, tally, self._read_at_once(whole, tally, own.traits.double, self.scorer.definition.takes_arrays)

    def _read_at_once(self, values: Values, tally: Tensor, double: bool = False, arrays: bool = False) -> Any:
        """A read-out that never waits for the device. `tally` is that of the whole stream."""
        evidence = ScoreEvidence(fetch_tally(tally), double, arrays) if on_host(tally) else ScoreEvidence(tally, double)
        return self.scorer.statistic.read(self.spec, values, evidence, self.scorer.settings)

    def local_readout(self) -> Any:
        """Of this rank's state, or within a subclass's `forward` of its batch."""
        return self._read_at_once(self.state.store.values, self._table_of_stream())

    def _table_of_stream(self) -> Tensor:
        state = self.state
        table: Tensor = (state.local if state.in_forward and state.local is not None else state.store).values[TABLE]
        return table

    def snapshot(self) -> Snapshot:
        """Of all ranks. Within a collection's `compute`, members that share a state also share this."""
        values, shared = sync.state_of_all_ranks(self.state), self.state.store.snapshots
        if shared is None:
            return Snapshot(self.spec, values, sync.stream_behind(self.state, values))
        if id(values) not in shared:
            shared[id(values)] = Snapshot(self.spec, values, sync.stream_behind(self.state, values))
        snapshot: Snapshot = shared[id(values)]
        return snapshot

    def snapshot_of_distinct_rows(self) -> Snapshot:
        """For an interval or a test, to which a row that is counted on every rank would look like many."""
        snapshot = self.snapshot()
        refuse_rows_of_every_rank(self.state, snapshot.values)
        return snapshot

    def observed_limits(self) -> tuple[float, float]:
        return self.scorer.limits((self.in_parts or self).snapshot().tally)

    def reason_for_nan(self) -> str | None:
        return self.scorer.reason_for_nan(self.snapshot())

    def answer(self, ask: Callable[[Any], Result]) -> Result:
        """What `ask` makes of the read-out of all ranks, or NaN where that may be wrong."""
        return self.scorer.answer(self.snapshot(), lambda snapshot: ask(self.scorer.readout(snapshot)))

    def continue_from(self, earlier: Store) -> None:
        """Only clear logits are passed on. One stray score among probabilities leaves with its batch."""
        statistic, store = self.scorer.statistic, self.state.writable_store()
        if self.scorer.settings.from_logits is None and statistic.reads_scale and not earlier.is_empty:
            store.follow(earlier.device)
            tally, evidence = earlier.values[TABLE], store.values[TABLE][OUTSIDE : FAR + 1]
            evidence += tally[OUTSIDE : FAR + 1] * (SCORES_PER_CLEAR_LOGIT * tally[OUTSIDE] >= tally[COUNTED])

    def result(self) -> Any:
        if self.state.in_forward:
            store = self.state.store
            return self._step_value(
                store.values[TABLE], self._table_of_stream(), self.local_readout(), store.extra_dims
            )
        is_test = self.scorer.definition.is_test
        return self.scorer.final_value(self.snapshot_of_distinct_rows() if is_test else self.snapshot())
