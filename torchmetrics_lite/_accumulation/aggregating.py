"""The evaluator of a metric that aggregates plain values."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._common.devices import CPU, refuse_growth_during_capture, storage_device
from .._common.errors import InvalidInputError, warn
from .._common.nan_results import nan_if, nan_with_warning
from .._common.nested import map_tensors, squeezed
from .._interop import subclassing
from .._kernels.addresses import is_plain
from .._kernels.batch import on_host
from .._kernels.tally import too_many_nans
from .._metric_state import sync
from .._metric_state.merging import require_joinable
from .._metric_state.metric_state import MetricState
from .._metric_state.store import GROWING, Slot, Values, completed, summed
from .._metric_state.transaction import Transaction
from .._statistics.base import joined
from .._statistics.inputs import as_tensor, device_of, is_usual
from .evaluator import Evaluator

NanStrategy: TypeAlias = Literal["error", "warn", "ignore", "disable"] | float
NANS, COUNT = "_nans", "_values_seen"  # of the values that were NaN, and of all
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
    weight = float(every) if nans is None else torch.rsub(nans, every, alpha=weights)
    return {"mean_value": total if weights == 1 else total * weights, "weight": weight}


def _extremum(reduce: Callable[[Tensor], Tensor], neutral: float, values: Tensor, nans: Tensor | None) -> Tensor:
    return reduce(values if nans is None else values.double().nan_to_num(neutral, math.inf, -math.inf))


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
    lambda values, _, nans: {"max_value": _extremum(Tensor.max, -math.inf, values, nans)},
)
MIN = Aggregation(
    {"min_value": _extreme(math.inf, "min")},
    lambda state: state["min_value"],
    lambda value, _: {"min_value": value},
    lambda values, _, nans: {"min_value": _extremum(Tensor.min, math.inf, values, nans)},
)
CAT = Aggregation(
    {"value": GROWING},
    _all_values,
    None,
    lambda values, _, nans: {"value": [(values if values.ndim else values[None]).to(torch.float64, copy=True)]},
)


def _as_state(part: Any, values: Tensor) -> Any:
    if isinstance(part, float):
        return values.new_full((), part, dtype=torch.float64)
    return part.double() if isinstance(part, Tensor) else part


def _is_number(data: Any) -> bool:
    """Whether this is one value in the host's memory, which says nothing about where a metric should be."""
    if isinstance(data, Tensor):
        return data.ndim == 0 and data.is_cpu
    return isinstance(data, (int, float, np.generic)) or (isinstance(data, np.ndarray) and data.ndim == 0)


def _as_float(data: Any) -> float | None:
    """The value of a number or of a plain tensor of one on the CPU, if it is finite."""
    if type(data) is Tensor and data.is_cpu and not data.ndim and is_plain(data):
        data = data.item()
    return float(data) if type(data) in (float, int) and math.isfinite(data) else None


class AggregationEvaluator(Evaluator):
    def __init__(
        self, state: MetricState, aggregation: Aggregation, nan_strategy: NanStrategy, dtype: torch.dtype
    ) -> None:
        super().__init__(state, aggregation is not CAT)
        self.aggregation, self.dtype = aggregation, dtype
        self.set_nan_strategy(nan_strategy)
        state.declare_built_in({**aggregation.slots, NANS: _TOTAL, COUNT: replace(_TOTAL, in_manifest=True)})

    def set_nan_strategy(self, strategy: NanStrategy) -> None:
        if strategy not in ("error", "warn", "ignore", "disable") and not isinstance(strategy, int | float):
            choices = "'error', 'warn', 'ignore', 'disable' or a number"
            raise ValueError(f"{self.state.owner}: nan_strategy must be {choices}, but is {strategy!r}.")
        self.nan_strategy = strategy

    def set_dtype(self, dtype: torch.dtype) -> None:
        self.dtype = dtype

    def stage(
        self,
        work: Transaction,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        sharers: Sequence[Any],
        parts: Tensor | None = None,
    ) -> Values:
        store, (value, weight) = self.state.store, self.aggregation.bind(*args, **kwargs)
        if (own := self._in_numbers(value, weight, work.scores_batch)) is not None:
            work.open(store)
            work.commits.append((store.add_numbers, own))
            return own
        if devices := [data.device for data in (value, weight) if isinstance(data, Tensor) and not _is_number(data)]:
            store.follow(devices[0])
        keep_graph = work.scores_batch or self.state.in_forward
        values = self._tensor(value, keep_graph)
        if not (isinstance(weight, (int, float)) and math.isfinite(weight)):
            values, weight = self._broadcast(values.double(), self._tensor(weight, keep_graph).double())
        own = self._summarise(values, weight) if values.numel() else {}
        own = {name: _as_state(part, values) for name, part in {**own, COUNT: float(values.numel())}.items()}
        if self.aggregation is CAT:
            refuse_growth_during_capture(self.state.owner, store.device)
            require_joinable(self.state, own)
            store.join_small_pieces()
        work.open(store)
        change = store.prepare_batch(
            map_tensors(Tensor.detach, own) if work.scores_batch else own, self.state.options.compute_on_cpu
        )
        work.commits.append((store.commit, change))
        return own

    def _in_numbers(self, value: Any, weight: Any, scores_batch: bool) -> Values | None:
        """The inputs' own state in Python's arithmetic, which is far quicker than that of tensors."""
        state, aggregation = self.state, self.aggregation
        if aggregation.of_number is None or state.in_forward or torch.compiler.is_compiling():
            return None
        if scores_batch:
            wants_graph = getattr(value, "requires_grad", False) or getattr(weight, "requires_grad", False)
            if wants_graph or state.store.device != CPU or sync.syncs_on_step(state):
                return None
        number, factor = _as_float(value), _as_float(weight)
        if factor is None or (scores_batch and not factor):  # Python would raise for 0 / 0.
            return None
        if number is not None:
            return {**aggregation.of_number(number, factor), COUNT: 1.0}
        if not (is_usual(value) and value.is_cpu and value.numel() and state.store.device == CPU):
            return None
        parts = aggregation.of_tensor(value.detach() if value.requires_grad else value, factor, None)
        own = {name: float(part) for name, part in parts.items()}
        own[COUNT] = float(value.numel())
        return own if all(map(math.isfinite, own.values())) else None  # Any NaN shows in these.

    def _tensor(self, data: Any, keep_graph: bool) -> Tensor:
        """An input beside the state. A number goes there as a kernel's argument, as a copy would wait."""
        device = storage_device(self.state.store.device, torch.float64)
        if isinstance(data, (int, float)):
            return torch.full((), data, dtype=torch.float64, device=device)
        number, tensor = _is_number(data), data
        if not is_usual(data):
            tensor = as_tensor(self.state.owner, "value", data, CPU if number else device_of(device, data))
        tensor = tensor.detach() if tensor.requires_grad and not keep_graph else tensor
        if number and device != CPU:
            return torch.ones((), dtype=torch.float64, device=device) * tensor.double()  # type: ignore[no-any-return]
        return tensor.to(device)  # type: ignore[no-any-return]

    def _broadcast(self, value: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        if value.shape == weight.shape:
            return value, weight
        shapes = f"{self.state.owner}: value has shape {tuple(value.shape)} but weight has shape {tuple(weight.shape)}"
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
        if on_host(values) and not isinstance(weights, Tensor) and not math.isnan(values.detach().sum()):
            return summarise(values, weights, None)  # One sum is quicker than a mask.
        nan = values.isnan() | weights.isnan() if isinstance(weights, Tensor) else values.isnan()
        if on_host(nan):
            if not nan.any():
                return summarise(values, weights, None)
            if strategy == "error" and sync.can_refuse_now(self.state):
                raise InvalidInputError(f"{self.state.owner}: got NaN, and nan_strategy is 'error'. Nothing was added.")
        nans = nan.sum(dtype=torch.float64)
        if isinstance(weights, Tensor):
            return {**summarise(values.masked_fill(nan, 0), weights.masked_fill(nan, 0), None), NANS: nans}
        return {**summarise(values, weights, nans), NANS: nans}

    def step_result(self, parts: Values) -> Tensor:
        state, store = self.state, self.state.store
        if float in map(type, parts.values()):
            number: Any = self.aggregation.formula(parts)
            state.step_result = result = torch.scalar_tensor(number, dtype=self.dtype, device=CPU)
            return result
        own = completed(store.slots, parts, store.device)
        if sync.syncs_on_step(state):
            own = sync.gather(state, store.showing(own))
        result = squeezed(self.aggregation.formula(own).to(self.dtype, copy=self.aggregation is CAT))
        if NANS in parts or sync.syncs_on_step(state):
            result = self._unless_mostly_nan(own, result)
        state.step_result = result.detach()
        return result

    def _unless_mostly_nan(self, values: Values, result: Tensor) -> Tensor:
        """For one batch."""
        if self.nan_strategy == "ignore":
            return result
        return nan_if(lambda: too_many_nans(values[NANS], values[COUNT] - values[NANS]), result)

    def reason_for_nan(self) -> str | None:
        return self._reason_against(sync.state_of_all_ranks(self.state))

    def _reason_against(self, values: Values) -> str | None:
        state = self.state
        nans, loss = int(values[NANS]), sync.stream_behind(state, values).loss
        if loss is not None or not nans or self.nan_strategy not in ("error", "warn"):
            return loss
        if self.nan_strategy == "error":
            raise InvalidInputError(f"{state.owner}: {nans:,} of the values were NaN, and nan_strategy is 'error'.")
        if too_many_nans(nans, (count := int(values[COUNT])) - nans):
            return f"{nans:,} of the {count:,} values were NaN. With nan_strategy='ignore' it is that of the others."
        warn(f"{state.owner}: {nans:,} of the values were NaN, and are left out.")
        return None

    def result(self) -> Tensor:
        state = self.state
        values = sync.state_of_all_ranks(state)
        subclassing.warn_if_never_updated(state, values)
        result = self.aggregation.formula(values).to(self.dtype)
        if state.in_forward:
            return self._unless_mostly_nan(values, result)
        return nan_with_warning(state.owner, result, self._reason_against(values))
