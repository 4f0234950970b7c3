"""Plain values, such as losses or each question's score: their sum, their mean, an extreme, or all of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from .._common.devices import CPU, storage_device
from .._common.errors import InvalidInputError
from .._common.settings import Settings
from .._formulas.aggregates import Aggregate
from .._kernels import values as plain_values
from .._kernels.batch import TABLE, Batch, commit_now
from .._kernels.spec import KernelSpec
from .._kernels.tally import NAN, TALLY
from .._kernels.values.options import NO_LIMITS, ValueOptions
from .._kernels.values.reference import summarise, with_nan_replaced
from .._metric_state.merging import require_joinable
from .._metric_state.slots import GROWING, Slot, Values, summed
from .._metric_state.store import Store
from . import inputs
from .base import Kernel, ScoreEvidence, Statistic, joined

_ROLES = "value", "weight", "sample_weight", "groups", "mask"  # of a batch's fields
_MASKED_BITS = 0x7FF8_0000_4D41_534B  # of a NaN that no arithmetic gives


def _is_number(data: Any) -> bool:
    """Whether this is one value in the host's memory, which says nothing about where a metric should be."""
    if isinstance(data, Tensor):
        return data.ndim == 0 and data.is_cpu
    return isinstance(data, (int, float, np.generic)) or (isinstance(data, np.ndarray) and data.ndim == 0)


def _on(device: torch.device, owner: str, role: str, data: Any) -> Any:
    """A number goes to a device as a kernel's argument, as a copy would wait."""
    if data is None or (type(data) is Tensor and data.device == device):
        return data
    if isinstance(data, (int, float)):
        return torch.scalar_tensor(data, dtype=torch.float64, device=device)
    tensor = inputs.as_tensor(owner, role, data, CPU if _is_number(data) else inputs.device_of(device, data))
    if _is_number(data) and device != CPU:
        return torch.ones((), dtype=torch.float64, device=device) * tensor.double()
    return tensor.to(device)


def _broadcast(owner: str, value: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    shapes = f"{owner}: value has shape {tuple(value.shape)} but weight has shape {tuple(weight.shape)}"
    try:
        values, weights = torch.broadcast_tensors(value, weight)
    except RuntimeError:
        raise InvalidInputError(f"{shapes}. They must broadcast.") from None
    if values.numel() > max(value.numel(), weight.numel()):
        raise InvalidInputError(f"{shapes}, which would pair every value with every weight. Give them one shape.")
    return values, weights


@dataclass(frozen=True)
class PlainValues(Statistic):
    """A batch's `preds` are the values. Its `target` is None, or the factor that `MeanMetric` calls `weight`."""

    limits: tuple[float, float]
    nan_value: float | None  # what a NaN counts as. None leaves its row out.
    refuses_nan: bool

    differentiable: ClassVar[bool] = True
    weighs: ClassVar[bool] = False
    states: ClassVar[tuple[str, ...]] = ()  # as torchmetrics names them, and users' subclasses read them
    reduction: ClassVar[str] = "sum"

    @classmethod
    def of(cls, settings: Settings) -> Statistic:
        strategy = settings.nan_strategy
        if strategy == "disable" or strategy != strategy:  # There is one object for NaN, as no two are equal.
            return cls(settings.limits or NO_LIMITS, math.nan, False)
        nan_value = None if isinstance(strategy, str) else strategy
        return cls(settings.limits or NO_LIMITS, nan_value, strategy == "error")

    def config(self) -> dict[str, Any]:
        """What becomes of a NaN may change in mid-stream."""
        return {} if self.limits == NO_LIMITS else {"limits": self.limits}

    def slots(self) -> dict[str, Slot]:
        slot = summed(dtype=torch.float64)
        if self.reduction != "sum":
            start = -math.inf if self.reduction == "max" else math.inf
            slot = Slot(torch.tensor(start, dtype=torch.float64, device=CPU), self.reduction)
        return dict.fromkeys(self.states, slot) | super().slots()

    def spec(self, device: torch.device) -> KernelSpec:
        options = ValueOptions(self.states, self.reduction, self.limits, self.nan_value, self.refuses_nan)
        return super().spec(device).changed(options=options)

    @property
    def arranges_tensors(self) -> bool:
        return True

    @property
    def joins_the_state(self) -> bool:
        return True

    def arranged(self, given: Batch, sharers: Sequence[Settings], store: Store | None) -> Batch:
        """Beside the state, which follows the first tensor if it has seen nothing."""
        assert store is not None
        for data in given:
            if data is not None and (type(data) is not Tensor or data.device != store.device):
                break
        else:
            return given
        for data in (given.preds, given.target):
            if isinstance(data, Tensor) and not _is_number(data):
                store.follow(data.device)
                break
        device, owner = storage_device(store.device, torch.float64), sharers[0].name
        return Batch(*[_on(device, owner, role, data) for role, data in zip(_ROLES, given)])

    def prepare(self, owner: str, device: torch.device, given: Batch) -> Batch:
        value, factor = inputs.as_tensor(owner, "value", given.preds, given.preds.device), given.target
        if factor is not None:
            value, factor = _broadcast(owner, value, inputs.as_tensor(owner, "weight", factor, value.device))
        if not value.ndim:
            value, factor = value[None], None if factor is None else factor[None]
        return self._with_weight_and_mask(owner, Batch(value, factor), given)

    def kernel(self, batch: Batch) -> Kernel | None:
        return None if self.needs_torch(batch) else plain_values.KERNEL

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        return summarise(spec, batch)

    @property
    def nan_phrase(self) -> str:
        return "NaN"

    def rules(self, settings: Settings, batch: Batch | None) -> list[str]:
        if self.limits == NO_LIMITS:
            return []
        found = [] if batch is None else [inputs.range_of("value", batch.preds.nan_to_num(self.limits[0]), batch.mask)]
        return [f"Values must lie within limits={self.limits}", *found]

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Aggregate:
        return Aggregate(evidence.tally, *[values[name] for name in self.states])


class Sum(PlainValues):
    saved_name, states, weighs = "Sum", ("sum_value",), True


class Mean(PlainValues):
    saved_name, states, weighs = "Mean", ("mean_value", "weight"), True


class Highest(PlainValues):
    saved_name, states, reduction = "Highest", ("max_value",), "max"


class Lowest(PlainValues):
    saved_name, states, reduction = "Lowest", ("min_value",), "min"


class AllValues(PlainValues):
    """Dropping a value at once would wait for the device. So a masked one is kept as a NaN of its own kind."""

    saved_name = "AllValues"

    @property
    def grows(self) -> bool:
        return True

    def slots(self) -> dict[str, Slot]:
        return {"value": GROWING} | super().slots()

    def arranged(self, given: Batch, sharers: Sequence[Settings], store: Store | None) -> Batch:
        assert store is not None
        batch = super().arranged(given, sharers, store)
        if batch.preds.numel():
            require_joinable(sharers[0].name, store, {"value": [batch.preds]})
        return batch

    def kernel(self, batch: Batch) -> Kernel | None:
        return None

    def summarise(self, spec: KernelSpec, batch: Batch) -> Values:
        tally = torch.zeros(TALLY, dtype=torch.int64, device=batch.preds.device)
        commit_now(
            plain_values.KERNEL.run(spec, batch.detached() if batch.preds.requires_grad else batch, {TABLE: tally})
        )
        kept = with_nan_replaced(spec.options, batch.preds.to(torch.float64, copy=True))
        if batch.mask is not None:
            kept = kept.where(batch.mask, tally.new_full((), _MASKED_BITS).view(torch.float64))
        return {TABLE: tally, "value": [kept]}

    def read(self, spec: KernelSpec, values: Values, evidence: ScoreEvidence, settings: Settings) -> Aggregate:
        """The values lose their further axes if only a part of a sample is left out."""
        kept = joined(values["value"], (), torch.float64, spec.device)
        if not kept.isnan().any():
            return Aggregate(evidence.tally, kept.clone())
        if evidence.tally[NAN]:
            return Aggregate(evidence.tally, kept[kept == kept])
        counts = kept.detach().view(torch.int64) != _MASKED_BITS
        by_sample = counts.reshape(len(kept), -1)
        has_whole_samples = bool((by_sample == by_sample[:, :1]).all())
        return Aggregate(evidence.tally, kept[by_sample[:, 0] if has_whole_samples else counts])
