"""The evaluator of a metric that aggregates plain values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._errors import InvalidInputError, warn
from .._runtime import subclassing, sync
from .._runtime.evaluator import Evaluator
from .._runtime.ledger import Ledger, squeezed
from .._runtime.transaction import Pending
from .._state import CPU, GROWING, Change, Slot, Store, Values, completed, map_tensors, storage_device, summed
from .._statistics.base import joined, on_host
from .._statistics.inputs import as_tensor, device_of

NanStrategy: TypeAlias = Literal["error", "warn", "ignore", "disable"] | float
NANS = "_nans"
_TOTAL = summed(dtype=torch.float64)


def _value_alone(value: Any) -> tuple[Any, ...]:
    return (value,)


def _value_and_weight(value: Any, weight: Any = None) -> tuple[Any, ...]:
    return value, 1 if weight is None else weight


@dataclass(frozen=True)
class Aggregation:
    slots: Mapping[str, Slot]
    neutral: float  # takes the place of a value that is left out
    summarise: Callable[..., Values]  # the inputs' own state
    formula: Callable[[Values], Tensor]
    bind: Callable[..., tuple[Any, ...]] = _value_alone  # the arguments of `update` as a tuple

    def all_slots(self) -> dict[str, Slot]:
        return {**self.slots, NANS: _TOTAL}


def _extreme(start: float, reduction: str) -> Slot:
    return Slot(torch.tensor(start, dtype=torch.float64, device=CPU), reduction)


def _all_values(state: Values) -> Tensor:
    values = joined(state["value"], (), torch.float64, state[NANS].device)
    return values[values == values] if state[NANS] > 0 else values


SUM = Aggregation({"sum_value": _TOTAL}, 0, lambda x: {"sum_value": x.sum()}, lambda state: state["sum_value"])
MEAN = Aggregation(
    {"mean_value": _TOTAL, "weight": _TOTAL},
    0,
    lambda values, weights: {"mean_value": (values * weights).sum(), "weight": weights.sum()},
    lambda state: state["mean_value"] / state["weight"],
    _value_and_weight,
)
MAX = Aggregation(
    {"max_value": _extreme(-math.inf, "max")}, -math.inf, lambda x: {"max_value": x.max()}, lambda s: s["max_value"]
)
MIN = Aggregation(
    {"min_value": _extreme(math.inf, "min")}, math.inf, lambda x: {"min_value": x.min()}, lambda s: s["min_value"]
)
CAT = Aggregation({"value": GROWING}, math.nan, lambda x: {"value": [torch.atleast_1d(x).clone()]}, _all_values)


class PendingValues(Pending):
    def __init__(self, store: Store, change: Change, parts: Values) -> None:
        super().__init__(store, change)
        self.parts = parts


def _is_number(data: Any) -> bool:
    """Whether this is one value in the host's memory, which says nothing about where a metric should be."""
    if isinstance(data, Tensor):
        return data.ndim == 0 and data.is_cpu
    return isinstance(data, int | float | np.generic) or (isinstance(data, np.ndarray) and data.ndim == 0)


class AggregationEvaluator(Evaluator):
    def __init__(self, ledger: Ledger, aggregation: Aggregation, nan_strategy: NanStrategy, dtype: torch.dtype) -> None:
        super().__init__(ledger, aggregation is CAT)
        self.aggregation, self.dtype = aggregation, dtype
        self.set_nan_strategy(nan_strategy)

    def set_nan_strategy(self, strategy: NanStrategy) -> None:
        if strategy not in ("error", "warn", "ignore", "disable") and not isinstance(strategy, int | float):
            choices = "'error', 'warn', 'ignore', 'disable' or a number"
            raise ValueError(f"{self.ledger.owner}: nan_strategy must be {choices}, but is {strategy!r}.")
        self.nan_strategy = strategy

    def set_dtype(self, dtype: torch.dtype) -> None:
        self.dtype = dtype

    def stage(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], sharers: Sequence[Any], alone: bool = False
    ) -> Pending:
        ledger, store = self.ledger, self.ledger.store
        inputs = self.aggregation.bind(*args, **kwargs)
        store.follow(device_of(store.device, *[data for data in inputs if not _is_number(data)]))
        tensors = self._broadcast([self._tensor(data, alone or ledger.in_forward) for data in inputs])
        parts = self._summarise(tensors) if tensors[0].numel() else {}
        added = map_tensors(Tensor.detach, parts) if alone else parts
        return PendingValues(store, store.prepare_batch(added, ledger.options.compute_on_cpu), parts)

    def _tensor(self, data: Any, keep_graph: bool) -> Tensor:
        """An input in float64, beside the state. A number goes there as a kernel's argument, as a copy would wait."""
        device = storage_device(self.ledger.store.device, torch.float64)
        if isinstance(data, int | float):
            return torch.full((), data, dtype=torch.float64, device=device)
        number = _is_number(data)
        tensor = as_tensor(self.ledger.owner, "value", data, CPU if number else device_of(device, data))
        tensor = tensor if keep_graph else tensor.detach()
        if number and device != CPU:
            return torch.ones((), dtype=torch.float64, device=device) * tensor.double()
        return tensor.to(device).double()

    def _broadcast(self, tensors: list[Tensor]) -> Sequence[Tensor]:
        if len(tensors) == 1:
            return tensors
        value, weight = tensors
        shapes = f"{self.ledger.owner}: value has shape {tuple(value.shape)} but weight has shape {tuple(weight.shape)}"
        try:
            shape = torch.broadcast_shapes(value.shape, weight.shape)
        except RuntimeError:
            raise InvalidInputError(f"{shapes}. They must broadcast.") from None
        if math.prod(shape) > max(value.numel(), weight.numel()):
            raise InvalidInputError(f"{shapes}, which would pair every value with every weight. Give them one shape.")
        return value.expand(shape), weight.expand(shape)

    def _summarise(self, tensors: Sequence[Tensor]) -> Values:
        """The inputs' own state, after the NaN strategy."""
        summarise, strategy = self.aggregation.summarise, self.nan_strategy
        if strategy == "disable":
            return summarise(*tensors)
        if not isinstance(strategy, str):
            return summarise(*[tensor.where(tensor == tensor, strategy) for tensor in tensors])
        nan = tensors[0].isnan() if len(tensors) == 1 else tensors[0].isnan() | tensors[1].isnan()
        if on_host(nan):
            if not nan.any():
                return summarise(*tensors)
            if strategy == "error" and sync.can_refuse_now(self.ledger):
                raise InvalidInputError(
                    f"{self.ledger.owner}: got NaN, and nan_strategy is 'error'. Nothing was added."
                )
        parts = summarise(*[tensor.masked_fill(nan, self.aggregation.neutral) for tensor in tensors])
        return {**parts, NANS: nan.sum(dtype=torch.float64)}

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
