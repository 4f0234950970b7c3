"""A statistic together with its state. A batch has three routes into it.

`try_add` is the shortcut for a layout that the kernel knows. `stage` checks a batch and counts it in place.
`stage_alone` counts it apart, for `forward`.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .. import _kernels
from .._common.devices import CPU, has_float64, moved
from .._common.errors import InvalidInputError
from .._common.nested import map_tensors
from .._kernels.spec import KernelSpec
from .._metric_state.ledger import Ledger
from .._metric_state.store import Change, Store, Values
from .._metric_state.transaction import Pending
from .._statistics.base import TABLE, Statistic, left_out
from .._statistics.inputs import Batch
from .._statistics.specs import spec_for

_SMALL_BATCH = 1 << 16
_SMALL_GROUPED_BATCH = 1 << 20  # Its checks cost more.

# Raises if a batch with that many bad and NaN rows is refused.
RowCheck: TypeAlias = Callable[[int, int, Batch], None]


class PendingCount(Pending):
    """A batch that a kernel adds straight to the running table."""

    def __init__(self, store: Store, rest: Change, spec: KernelSpec, batch: Batch, check_rows: RowCheck) -> None:
        super().__init__(store, rest)
        self.spec, self.batch, self.check_rows = spec, batch, check_rows
        self.bad = self.nan = 0

    def count_in_place(self) -> None:
        batch, table = self.batch, self.store.values[TABLE]
        self.bad, self.nan = _kernels.count(self.spec, batch.preds, batch.target, batch.groups, table)

    def check(self) -> None:
        if self.bad or self.nan:
            self.check_rows(self.bad, self.nan, self.batch)

    def undo(self) -> None:
        batch = self.batch
        _kernels.take_back(self.spec, batch.preds, batch.target, batch.groups, self.store.values[TABLE])


class PendingLaunch(Pending):
    """A batch that one launch on a device adds to the running state. The host does not see its rows."""

    def __init__(self, store: Store, launch: _kernels.Launcher) -> None:
        super().__init__(store, Change({}, {}))
        self.launch = launch

    def commit(self) -> None:
        self.launch(False)


class PendingSummary(Pending):
    """A batch whose own state is at hand."""

    def __init__(self, store: Store, change: Change, parts: Values, preds: Tensor) -> None:
        super().__init__(store, change)
        self.parts, self.double = parts, preds.dtype == torch.float64
        self.readouts: dict[Any, Any] = {}  # of `parts`, for the members that share the store


class Accumulator:
    def __init__(self, statistic: Statistic, ledger: Ledger) -> None:
        self.statistic, self.ledger = statistic, ledger
        self.spec = spec_for(statistic, ledger.store.device)
        self._usual_axes = 2 if statistic.task == "multilabel" else 1

    def has_further_axes(self, target: Tensor) -> bool:
        """Whether each sample holds several rows, such as pixels or tokens. A label axis does not count."""
        return target.ndim > self._usual_axes and any(length > 1 for length in target.shape[self._usual_axes :])

    def follow_store(self) -> KernelSpec:
        """Puts the spec's constants on the state's device. A traced step cannot, and uploads them as it goes."""
        if self.spec.device != self.ledger.store.device and not torch.compiler.is_compiling():
            self.spec = spec_for(self.statistic, self.ledger.store.device)
        return self.spec

    def try_add(self, preds: Any, target: Any, weight: Any = None) -> bool:
        """Adds a clean batch of a known layout to the writable store, or changes nothing. See `try_add_to_all`."""
        store = self.ledger.store
        store.begin_change()
        try:
            added = self._add_by_shortcut(preds, target, weight)
        except Exception:
            store.abandon_change()
            raise
        if added:
            if self.has_further_axes(target):
                store.note_further_axes()
            store.end_change()
        else:
            store.abandon_change()
        return added

    def _add_by_shortcut(self, preds: Any, target: Any, weight: Any) -> bool:
        statistic, store = self.statistic, self.ledger.store
        if weight is None and statistic.kernel_only:
            return self._count_known_layout(preds, target)
        if weight is None and statistic.kept_states:
            store.join_small_pieces(statistic.kept_states)
            if (pieces := _kernels.keep(self.spec, preds, target, store.values[TABLE])) is not None:
                store.append(statistic.kept_states, pieces)
            return pieces is not None
        launch = statistic.known_launcher(self.spec, store.values, preds, target, weight)
        return launch is not None and launch(True)

    def _count_known_layout(self, preds: Any, target: Any, groups: Tensor | None = None) -> bool:
        table = self.ledger.store.values[TABLE]
        small = _SMALL_BATCH if groups is None else _SMALL_GROUPED_BATCH
        if type(preds) is Tensor and table.is_cpu and preds.numel() >= small:
            return False  # The checks cost little beside it, and one NaN would have it counted three times.
        rows = _kernels.count_known_layout(self.spec, preds, target, table, groups)
        if rows is not None and rows != (0, 0):  # The checked route decides what becomes of those.
            _kernels.take_back(self.spec, preds, target, groups, table)
        return rows == (0, 0)

    def try_stage_alone(self, preds: Any, target: Any) -> PendingSummary | None:
        """`prepare` and `stage_alone` in one short step, for a clean batch of a known layout."""
        if torch.compiler.is_compiling() or not (self.statistic.kernel_only and self.spec.launches):
            return None
        store = self.ledger.store
        own = torch.zeros_like(store.values[TABLE])
        if _kernels.count_known_layout(self.spec, preds, target, own) != (0, 0):
            return None
        return PendingSummary(store, Change({}, {TABLE: own}), {TABLE: own}, preds)

    def prepare(self, given: Batch, keep_graph: bool) -> Batch:
        """Checks shapes, dtypes and devices. A state that has seen nothing moves to the batch."""
        store, owner = self.ledger.store, self.ledger.owner
        batch = self.statistic.prepare(owner, store.device, given)
        device = batch.preds.device
        store.follow(device)
        if device != store.device:
            where = f"its state is on {store.device} but the batch is on {device}"
            raise InvalidInputError(f"{owner}: {where}. Move the batch, or call metric.to('{device}').")
        self.follow_store()
        if batch.preds.requires_grad and not keep_graph:
            return batch.detached()
        return batch

    def stage(self, batch: Batch, check_rows: RowCheck) -> Pending:
        in_place = self.statistic.counts_in_place and batch.weight is None and not self._counts_on_cpu(batch)
        store = self.ledger.store
        if in_place and batch.target.numel():
            rest = store.prepare_batch(self.statistic.beside_the_kernel(batch), False)
            return PendingCount(store, rest, self.spec, batch, check_rows)
        if (
            batch.preds.is_cuda
            and batch.groups is None
            and batch.distribution is None
            and not torch.compiler.is_compiling()
        ):
            launch = self.statistic.known_launcher(self.spec, store.values, batch.preds, batch.target, batch.weight)
            if launch is not None:
                return PendingLaunch(store, launch)
        return self.stage_alone(batch, check_rows)

    def stage_alone(self, batch: Batch, check_rows: RowCheck) -> PendingSummary:
        parts = self._summarise(batch) if batch.target.numel() else {}
        if parts and any(rows := left_out(parts[TABLE])):
            check_rows(*rows, batch)
        store = self.ledger.store
        added = map_tensors(Tensor.detach, parts) if self.statistic.differentiable else parts
        return PendingSummary(store, store.prepare_batch(added, self.ledger.options.compute_on_cpu), parts, batch.preds)

    def _counts_on_cpu(self, batch: Batch) -> bool:
        """Whether the batch needs float64, which the state's device lacks."""
        return (self.statistic.needs_float64 or batch.weight is not None) and not has_float64(batch.preds.device)

    def _summarise(self, batch: Batch) -> Values:
        statistic, device = self.statistic, self.ledger.store.device
        if self._counts_on_cpu(batch):
            parts: Values = moved(statistic.summarise(spec_for(statistic, CPU), batch.on_cpu()), device)
            return parts
        return statistic.summarise(self.spec, batch)


def try_add_to_all(accumulators: Sequence[Accumulator], preds: Any, target: Any, groups: Tensor | None) -> bool:
    """`try_add` for all, or for none. For a small batch, the checks of `prepare` cost more than the kernel."""
    stores = [accumulator.ledger.store for accumulator in accumulators]
    for store in stores:
        store.begin_change()
    counted: list[Accumulator] = []
    try:
        for accumulator in accumulators:
            if not accumulator._count_known_layout(preds, target, groups):
                break
            counted.append(accumulator)
    except Exception:
        _abandon(counted, stores, preds, target, groups)
        raise
    if len(counted) < len(accumulators):
        _abandon(counted, stores, preds, target, groups)
        return False
    for accumulator, store in zip(accumulators, stores):
        if accumulator.has_further_axes(target):
            store.note_further_axes()
        store.end_change()
    return True


def _abandon(
    counted: Sequence[Accumulator], stores: Sequence[Store], preds: Tensor, target: Tensor, groups: Tensor | None
) -> None:
    for accumulator in counted:
        _kernels.take_back(accumulator.spec, preds, target, groups, accumulator.ledger.store.values[TABLE])
    for store in stores:
        store.abandon_change()
