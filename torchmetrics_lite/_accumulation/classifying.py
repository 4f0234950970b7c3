"""The evaluator of a classification metric: an accumulator that counts, and a scorer that reads."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._common.errors import InvalidInputError
from .._common.nested import map_tensors, squeezed
from .._definitions.definition import Scorer
from .._definitions.snapshot import Snapshot, readout_key
from .._formulas.intervals import Interval
from .._kernels.spec import TALLY
from .._metric_state import sync
from .._metric_state.ledger import Ledger
from .._metric_state.store import Store, Values, completed
from .._metric_state.transaction import Pending
from .._statistics.base import TABLE, ScoreEvidence, fetch_tally, on_host
from .._statistics.inputs import Batch
from .accumulator import Accumulator, PendingSummary
from .evaluator import Evaluator


class ClassificationEvaluator(Evaluator):
    def __init__(self, ledger: Ledger, scorer: Scorer, arguments: Mapping[str, Any]) -> None:
        super().__init__(ledger, scorer.statistic.grows)
        self.scorer = scorer
        self.arguments = arguments  # the constructor's, in copies that no user holds
        self.accumulator = Accumulator(scorer.statistic, ledger)
        ledger.description = scorer.statistic.description()
        ledger.declare_built_in(scorer.statistic.slots())

    def reconfigure(self, scorer: Scorer, arguments: Mapping[str, Any]) -> None:
        """Takes other settings. Only an empty state can take those that change what is counted."""
        ledger, old, new = self.ledger, self.scorer.statistic, scorer.statistic
        if new != old:
            if not ledger.store.is_empty:
                changed = ", ".join(name for name, value in arguments.items() if value is not self.arguments[name])
                raise ValueError(f"{ledger.owner}: changing {changed} changes what is counted. Reset it first.")
            store = ledger.writable_store()
            users_slots = {name: slot for name, slot in store.slots.items() if name not in old.slots()}
            ledger.store = Store(users_slots | new.slots(), store.device).emptied()
            ledger.description = new.description()
            ledger.persistent = set(ledger.store.slots) if ledger.persistent else set()
            self.accumulator, self.grows = Accumulator(new, ledger), new.grows
        self.scorer, self.arguments, ledger.computed = scorer, arguments, None

    def set_dtype(self, dtype: torch.dtype) -> None:
        self.scorer = self.scorer.with_dtype(dtype)

    def sharing_key(self) -> Hashable:
        statistic = self.scorer.statistic
        if len(self.ledger.store.slots) != len(statistic.slots()):  # A user has added a state.
            return super().sharing_key()
        return statistic, replace(self.ledger.options, dist_sync_on_step=False)

    def stage(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], sharers: Sequence[Any], alone: bool = False
    ) -> Pending:
        accumulator = self.accumulator
        if alone and len(args) == 2 and not kwargs and (pending := accumulator.try_stage_alone(*args)) is not None:
            pending.further_axes = accumulator.has_further_axes(args[1])
            return pending
        batch = accumulator.prepare(self.scorer.bind(*args, **kwargs), keep_graph=alone)
        if accumulator.statistic.numbers_rows and batch.ids is None and sync.syncs_on_compute(self.ledger):
            raise InvalidInputError(f"{self.ledger.owner}: positions in one rank's stream name no sample. Pass ids=.")
        stage = accumulator.stage_alone if alone else accumulator.stage
        staged = stage(batch, partial(_check_rows, sharers))
        staged.further_axes = accumulator.has_further_axes(batch.target)
        return staged

    def step_result(self, pending: PendingSummary) -> Any:
        """The scores are read as those of the whole stream."""
        ledger, scorer, parts, result = self.ledger, self.scorer, pending.parts, None
        alone = not sync.syncs_on_step(ledger)
        if alone and len(parts) == 1 and not torch.compiler.is_compiling():
            result = scorer.value_by_kernel(parts[TABLE], ledger.store.values[TABLE])
        if result is None:
            result = scorer.value(self._step_readout(pending) if alone else self._synced_step_readout(pending))
        result = map_tensors(squeezed, result)
        ledger.step_result = map_tensors(Tensor.detach, result) if scorer.definition.differentiable else result
        return result

    def _step_readout(self, pending: PendingSummary) -> Any:
        store, arrays = self.ledger.store, self.scorer.definition.takes_arrays
        key = readout_key(self.scorer.settings, arrays)
        if key not in pending.readouts:
            own = completed(store.slots, pending.parts, store.device)
            pending.readouts[key] = self._read_at_once(own, store.values[TABLE], pending.double, arrays)
        return pending.readouts[key]

    def _synced_step_readout(self, pending: PendingSummary) -> Any:
        store = self.ledger.store
        own = completed(store.slots, pending.parts, store.device)
        whole, tally = sync.gather_step(self.ledger, own, store.values[TABLE][:TALLY])
        return self._read_at_once(whole, tally, pending.double, self.scorer.definition.takes_arrays)

    def _read_at_once(self, values: Values, tally: Tensor, double: bool = False, arrays: bool = False) -> Any:
        """A read-out that never waits for the device. `tally` is that of the whole stream."""
        evidence = ScoreEvidence(fetch_tally(tally), double, arrays) if on_host(tally) else ScoreEvidence(tally, double)
        return self.scorer.statistic.read(self.accumulator.follow_store(), values, evidence, self.scorer.settings)

    def local_readout(self) -> Any:
        """Of this rank's state, or within a subclass's `forward` of its batch."""
        ledger = self.ledger
        stream = ledger.local if ledger.in_forward and ledger.local is not None else ledger.store
        return self._read_at_once(ledger.store.values, stream.values[TABLE])

    def _reading(self) -> Snapshot:
        """Of all ranks. Within a collection's `compute`, members that share a state also share this."""
        values, shared = sync.state_of_all_ranks(self.ledger), self.ledger.store.readings
        if shared is None:
            return Snapshot(self.accumulator.follow_store(), values)
        if id(values) not in shared:
            shared[id(values)] = Snapshot(self.accumulator.follow_store(), values)
        reading: Snapshot = shared[id(values)]
        return reading

    def readout(self) -> Any:
        return self.scorer.checked_readout(self._reading())

    def confidence_interval(self, level: float, seed: int) -> Interval:
        readout = self.readout()  # First, as it is the sync that tells of the other ranks' axes.
        return self.scorer.confidence_interval(readout, level, seed, self.ledger.store.further_axes)

    def result(self) -> Any:
        if self.ledger.in_forward:
            return self.scorer.value(self.local_readout())
        return self.scorer.final_value(self._reading())


def _check_rows(sharers: Sequence[ClassificationEvaluator], bad: int, nan: int, batch: Batch) -> None:
    for sharer in sharers:
        if (refusal := sharer.scorer.refusal(bad, nan, batch)) and sync.can_refuse_now(sharer.ledger):
            raise InvalidInputError(f"{refusal} The batch was not counted.")
