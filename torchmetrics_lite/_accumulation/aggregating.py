"""The evaluator of a metric that aggregates plain values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._common.devices import CPU, storage_device
from .._common.errors import InvalidInputError, warn
from .._common.nested import map_tensors, squeezed
from .._interop import subclassing
from .._metric_state import sync
from .._metric_state.ledger import Ledger
from .._metric_state.store import GROWING, Change, Slot, Store, Values, completed, summed
from .._metric_state.transaction import Pending
from .._statistics.base import joined, on_host
from .._statistics.inputs import as_tensor, device_of, is_usual
from .evaluator import Evaluator

NanStrategy: TypeAlias = Literal["error", "warn", "ignore", "disable"] | float
NANS = "_nans"
_TOTAL = summed(dtype=torch.float64)


def _value_alone(value: Any) -> tuple[Any, Any]:
    return value, 1


def _value_and_weight(value: Any, weight: Any = None) -> tuple[Any, Any]:
    return value, 1 if weight is None else weight


@dataclass(frozen=True)
class Aggregation:
    slots: Mapping[str, Slot]
    formula: Callable[[Values], Tensor]
    # Each gives the inputs' own state from values and weights. The first takes two finite numbers. The second leaves
    # out NaN values if it is told how many there are.
    of_number: Callable[[float, float], Values] | None
    of_tensor: Callable[[Tensor, Any, Tensor | None], Values]
    bind: Callable[..., tuple[Any, Any]] = _value_alone  # the arguments of `update` as values and weights


def _extreme(start: float, reduction: str) -> Slot:
    return Slot(torch.tensor(start, dtype=torch.float64, device=CPU), reduction)


def _all_values(state: Values) -> Tensor:
    values = joined(state["value"], (), torch.float64, state[NANS].device)
    return values[values == values] if state[NANS] > 0 else values


def _total(values: Tensor, nans: Tensor | None) -> Tensor:
    return values.sum(dtype=torch.float64) if nans is None else values.nansum(dtype=torch.float64)


def _weighted_total(values: Tensor, weights: Tensor | float, nans: Tensor | None) -> Values:
    if isinstance(weights, Tensor):
        return {"mean_value": (values * weights).sum(), "weight": weights.sum()}
    total, every = _total(values, nans), values.numel() * weights
    weight = total.new_full((), every) if nans is None else torch.rsub(nans, every, alpha=weights)
    return {"mean_value": total if weights == 1 else total * weights, "weight": weight}


def _filled(values: Tensor, nans: Tensor | None, neutral: float) -> Tensor:
    wide = values.double()
    return wide if nans is None else wide.nan_to_num(neutral, math.inf, -math.inf)


SUM = Aggregation(
    {"sum_value": _TOTAL},
    lambda state: state["sum_value"],
    lambda value, _: {"sum_value": value},
    lambda values, _, nans: {"sum_value": _total(values, nans)},
)
MEAN = Aggregation(
    {"mean_value": _TOTAL, "weight": _TOTAL},
    lambda state: state["mean_value"] / state["weight"],
    lambda value, weight: {"mean_value": value * weight, "weight": weight},
    _weighted_total,
    _value_and_weight,
)
MAX = Aggregation(
    {"max_value": _extreme(-math.inf, "max")},
    lambda state: state["max_value"],
    lambda value, _: {"max_value": value},
    lambda values, _, nans: {"max_value": _filled(values, nans, -math.inf).max()},
)
MIN = Aggregation(
    {"min_value": _extreme(math.inf, "min")},
    lambda state: state["min_value"],
    lambda value, _: {"min_value": value},
    lambda values, _, nans: {"min_value": _filled(values, nans, math.inf).min()},
)
CAT = Aggregation(
    {"value": GROWING},
    _all_values,
    None,
    lambda values, _, nans: {"value": [torch.atleast_1d(values).to(torch.float64, copy=True)]},
)


class PendingValues(Pending):
    def __init__(self, store: Store, change: Change, parts: Values) -> None:
        super().__init__(store, change)
        self.parts = parts


def _is_number(data: Any) -> bool:
    """Whether this is one value in the host's memory, which says nothing about where a metric should be."""
    if isinstance(data, Tensor):
        return data.ndim == 0 and data.is_cpu
    return isinstance(data, (int, float, np.generic)) or (isinstance(data, np.ndarray) and data.ndim == 0)


def _as_float(data: Any) -> float | None:
    """The value of a number or of a plain tensor of one on the CPU, if it is finite."""
    if type(data) is Tensor and data.is_cpu and not data.ndim and is_usual(data):
        data = data.item()
    return float(data) if type(data) in (float, int) and math.isfinite(data) else None


class AggregationEvaluator(Evaluator):
    def __init__(self, ledger: Ledger, aggregation: Aggregation, nan_strategy: NanStrategy, dtype: torch.dtype) -> None:
        super().__init__(ledger, aggregation is CAT)
        self.aggregation, self.dtype = aggregation, dtype
        self.set_nan_strategy(nan_strategy)
        ledger.declare_built_in({**aggregation.slots, NANS: _TOTAL})

    def set_nan_strategy(self, strategy: NanStrategy) -> None:
        if strategy not in ("error", "warn", "ignore", "disable") and not isinstance(strategy, int | float):
            choices = "'error', 'warn', 'ignore', 'disable' or a number"
            raise ValueError(f"{self.ledger.owner}: nan_strategy must be {choices}, but is {strategy!r}.")
        self.nan_strategy = strategy

    def set_dtype(self, dtype: torch.dtype) -> None:
        self.dtype = dtype

    def _of_number(self, value: Any, weight: Any) -> Values | None:
        """The inputs' own state in Python's arithmetic, which is far quicker than that of tensors."""
        if self.aggregation.of_number is None or self.ledger.in_forward or torch.compiler.is_compiling():
            return None
        value, weight = _as_float(value), _as_float(weight)
        return None if value is None or weight is None else self.aggregation.of_number(value, weight)

    def _of_host_tensor(self, values: Any, weight: Any) -> Values | None:
        """The own state of a plain tensor on the CPU, in Python's numbers. Any NaN shows in those, and gives None."""
        if self.grows or self.ledger.in_forward or torch.compiler.is_compiling() or self.ledger.store.device != CPU:
            return None
        if not (is_usual(values) and values.is_cpu and values.numel()) or type(weight) not in (int, float):
            return None
        parts = {name: part.item() for name, part in self.aggregation.of_tensor(values.detach(), weight, None).items()}
        return parts if all(map(math.isfinite, parts.values())) else None

    def add(self, value: Any, weight: Any = None) -> None:
        """`update` of this metric alone."""
        factor = 1 if weight is None else weight
        if (parts := self._of_number(value, factor) or self._of_host_tensor(value, factor)) is None:
            self.update((value,) if weight is None else (value, weight), {})
        else:
            self.ledger.writable_store().add_numbers(parts)

    def forward(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        ledger, (value, weight) = self.ledger, self.aggregation.bind(*args, **kwargs)
        wants_graph = getattr(value, "requires_grad", False) or getattr(weight, "requires_grad", False)
        parts = None if wants_graph or ledger.store.device != CPU else self._of_number(value, weight)
        if parts is None or not weight or sync.syncs_on_step(ledger):
            return super().forward(args, kwargs)
        result = torch.scalar_tensor(self.aggregation.formula(parts), dtype=self.dtype, device=CPU)  # type: ignore[arg-type]
        ledger.writable_store().add_numbers(parts)
        ledger.step_result = result
        return result

    def stage(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], sharers: Sequence[Any], alone: bool = False
    ) -> Pending:
        ledger, store = self.ledger, self.ledger.store
        value, weight = self.aggregation.bind(*args, **kwargs)
        if devices := [data.device for data in (value, weight) if isinstance(data, Tensor) and not _is_number(data)]:
            store.follow(devices[0])
        keep_graph = alone or ledger.in_forward
        values = self._tensor(value, keep_graph)
        if not (isinstance(weight, (int, float)) and math.isfinite(weight)):
            values, weight = self._broadcast(values.double(), self._tensor(weight, keep_graph).double())
        parts = self._summarise(values, weight) if values.numel() else {}
        added = map_tensors(Tensor.detach, parts) if alone else parts
        return PendingValues(store, store.prepare_batch(added, ledger.options.compute_on_cpu), parts)

    def _tensor(self, data: Any, keep_graph: bool) -> Tensor:
        """An input beside the state. A number goes there as a kernel's argument, as a copy would wait."""
        device = storage_device(self.ledger.store.device, torch.float64)
        if isinstance(data, (int, float)):
            return torch.full((), data, dtype=torch.float64, device=device)
        number, tensor = _is_number(data), data
        if not is_usual(data):
            tensor = as_tensor(self.ledger.owner, "value", data, CPU if number else device_of(device, data))
        tensor = tensor.detach() if tensor.requires_grad and not keep_graph else tensor
        if number and device != CPU:
            return torch.ones((), dtype=torch.float64, device=device) * tensor.double()  # type: ignore[no-any-return]
        return tensor.to(device)  # type: ignore[no-any-return]

    def _broadcast(self, value: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        if value.shape == weight.shape:
            return value, weight
        shapes = f"{self.ledger.owner}: value has shape {tuple(value.shape)} but weight has shape {tuple(weight.shape)}"
        try:
            values, weights = torch.broadcast_tensors(value, weight)
        except RuntimeError:
            raise InvalidInputError(f"{shapes}. They must broadcast.") from None
        if values.numel() > max(value.numel(), weight.numel()):
            raise InvalidInputError(f"{shapes}, which would pair every value with every weight. Give them one shape.")
        return values, weights

    def _summarise(self, values: Tensor, weights: Tensor | float) -> Values:
        """The inputs' own state, after the NaN strategy."""
        summarise, strategy = self.aggregation.of_tensor, self.nan_strategy
        if strategy == "disable":
            return summarise(values, weights, None)
        if not isinstance(strategy, str):
            replaced = map_tensors(lambda x: x.double().where(x == x, strategy), [values, weights])
            return summarise(replaced[0], replaced[1], None)
        nan = values.isnan() | weights.isnan() if isinstance(weights, Tensor) else values.isnan()
        if on_host(nan):
            if not nan.any():
                return summarise(values, weights, None)
            if strategy == "error" and sync.can_refuse_now(self.ledger):
                raise InvalidInputError(
                    f"{self.ledger.owner}: got NaN, and nan_strategy is 'error'. Nothing was added."
                )
        nans = nan.sum(dtype=torch.float64)
        if isinstance(weights, Tensor):
            return {**summarise(values.masked_fill(nan, 0), weights.masked_fill(nan, 0), None), NANS: nans}
        return {**summarise(values, weights, nans), NANS: nans}

    def step_result(self, pending: PendingValues) -> Tensor:
        ledger, store = self.ledger, self.ledger.store
        own = completed(store.slots, pending.parts, store.device)
        if sync.syncs_on_step(ledger):
            own = sync.gather(ledger, store.showing(own))
        result = squeezed(self.aggregation.formula(own).to(self.dtype, copy=self.grows))
        ledger.step_result = result.detach()
        return result

    def result(self) -> Tensor:
        ledger = self.ledger
        values = sync.state_of_all_ranks(ledger)
        subclassing.warn_if_never_updated(ledger, values)
        nans = 0 if ledger.in_forward else int(values[NANS])
        if nans and self.nan_strategy == "error":
            raise InvalidInputError(f"{ledger.owner}: {nans:,} of the values were NaN, and nan_strategy is 'error'.")
        if nans and self.nan_strategy == "warn":
            warn(f"{ledger.owner}: {nans:,} of the values were NaN, and are left out.")
        return self.aggregation.formula(values).to(self.dtype)
