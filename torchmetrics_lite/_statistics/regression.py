"""Predicted numbers: their moments, in a state of fixed size, and for ranks a copy of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor

from .._common.devices import CPU, storage_device
from .._common.errors import InvalidInputError
from .._common.settings import Settings
from .._formulas.regression import Moments, RankedPairs
from .._kernels import moments
from .._kernels.batch import BY_OUTPUT, KEPT_PAIRS, MOMENTS, PARTS, TABLE, Batch
from .._kernels.moments import reference
from .._kernels.moments.columns import COLUMNS
from .._kernels.spec import KernelSpec
from .._kernels.terms import part_of_each_row
from .._metric_state.slots import GROWING, Slot, Values, summed
from .._metric_state.store import Store
from . import inputs
from .base import Kernel, LazyState, ScoreEvidence, Statistic, joined


def _slot_for(outputs: int, lazy: bool) -> Slot:
    return replace(summed(outputs, COLUMNS, dtype=torch.float64, lazy=lazy), reduction=reference.merged)


def _pools_outputs(settings: Settings) -> bool:
    """With one output, an error is the mean over all entries, whatever their shape."""
    return settings.task == "errors" and settings.num_outputs == 1


def _require_outputs(settings: Settings, target: Tensor, wanted: int, source: str) -> None:
    if reference.outputs_of(target) != wanted and target.numel():
        shape = "(N,)" if wanted == 1 else f"(N, {wanted})"
        advice = (
            "Set num_outputs for a value per column, or flatten both for one value" if wanted == 1 else f"Pass {shape}"
        )
        raise InvalidInputError(f"{settings.name}: target has shape {tuple(target.shape)}, but {source}. {advice}.")


class _Pairs(Statistic):
    """In the shape (samples, outputs) each column is an output. In any other, all entries are rows of one output."""

    @property
    def arranges_tensors(self) -> bool:
        return True

    def arranged(self, given: Batch, sharers: Sequence[Settings], store: Store | None) -> Batch:
        preds, target = given.preds, given.target
        if type(preds) is not Tensor or type(target) is not Tensor or target.is_nested:
            preds, target = inputs.as_tensors(sharers[0].name, preds, target, CPU if store is None else store.device)
            given = given.changed(preds=preds, target=target)
        outputs, earlier = reference.outputs_of(target), None if store is None else store.values.get(BY_OUTPUT)
        if outputs > 1 and all(map(_pools_outputs, sharers)):
            preds, target = inputs.fit_numbers(sharers[0].name, *inputs.as_tensors(sharers[0].name, preds, target, CPU))
            return given.changed(preds=preds[..., None], target=target[..., None])
        for settings in sharers:
            if settings.num_outputs not in (None, outputs) and not _pools_outputs(settings):
                _require_outputs(settings, target, settings.num_outputs or 1, f"num_outputs is {settings.num_outputs}")
            if earlier is not None and not _pools_outputs(settings):
                _require_outputs(settings, target, earlier.shape[-2], f"it had {earlier.shape[-2]} outputs before")
        return given

    def has_extra_dims(self, batch: Batch) -> bool:
        return batch.target.ndim > 2 and super().has_extra_dims(batch)

    def rules(self, settings: Settings, batch: Batch | None) -> list[str]:
        found = [] if batch is None else [inputs.range_of("target", batch.target, batch.mask)]
        return ["A target must be finite", *found, "Missing targets need mask=, such as mask=~target.isnan()"]


class PairMoments(_Pairs):
    saved_name: ClassVar[str] = "PairMoments"
    differentiable: ClassVar[bool] = True

    def nbytes(self) -> int:
        return 8 * COLUMNS

    def slots(self) -> dict[str, Slot]:
        """`R2Score` is not told how many outputs there are, so the first batch with several says."""
        return super().slots() | {MOMENTS: _slot_for(1, False), BY_OUTPUT: _slot_for(0, True)}

    def lazy_state(self, batch: Batch) -> LazyState | None:
        outputs = reference.outputs_of(batch.target)
        return (BY_OUTPUT, _slot_for(outputs, True)) if outputs > 1 else None

    def kernel(self, batch: Batch) -> Kernel | None:
        return None if self.needs_torch(batch) else moments.KERNEL

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        return reference.summarise(spec, batch)

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Moments:
        if BY_OUTPUT not in values:
            return Moments(values[MOMENTS])
        return Moments(values[BY_OUTPUT], values[MOMENTS])


@dataclass(frozen=True)
class KeptPairs(_Pairs):
    """A copy of both, as (rows, outputs). A row that does not count is NaN in the target."""

    outputs: int

    saved_name: ClassVar[str] = "KeptPairs"
    weighs: ClassVar[bool] = False

    @property
    def grows(self) -> bool:
        return True

    def slots(self) -> dict[str, Slot]:
        return super().slots() | dict.fromkeys(KEPT_PAIRS, GROWING)

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        preds, target, placement, counts, tally = reference.judged_pairs(spec, batch)
        copies = preds.to(_holding(preds), copy=True), target.to(_holding(target)).where(counts, torch.nan)
        own: Values = {name: [copy.flatten(0, 1)] for name, copy in zip(KEPT_PAIRS, copies)}
        if placement.parts is not None:
            own[PARTS] = [part_of_each_row(spec, placement.parts, preds.shape[:2].numel())]
        return {TABLE: tally, **own, **reference.rows_of_parts(placement, counts)}

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> RankedPairs:
        kept = [joined(values[name], (self.outputs,), torch.float32, spec.device) for name in KEPT_PAIRS]
        preds, target = (rows.to(storage_device(rows.device, torch.float64)).T for rows in kept)
        return RankedPairs(preds, target, target == target)


def _holding(numbers: Tensor) -> torch.dtype:
    """A float type that keeps their order."""
    is_wide = numbers.dtype in (torch.float64, torch.int64, torch.int32)
    return torch.float64 if is_wide else torch.float32
