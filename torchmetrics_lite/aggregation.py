"""Metrics that aggregate plain values, such as a loss."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal, Unpack

import numpy as np
import torch
from torch import Tensor

from ._errors import InvalidInputError, warn
from ._state import CPU, GROWING, Slot, summed, to_float64
from ._statistics.base import joined, on_host
from ._statistics.inputs import as_tensor, device_of
from ._types import BaseOptions, Data
from .metric import Metric

__all__ = ["CatMetric", "MaxMetric", "MeanMetric", "MinMetric", "SumMetric"]

NanStrategy = Literal["error", "warn", "ignore", "disable"] | float


def _is_number(data: Any) -> bool:
    """Whether this is one value in the host's memory, which says nothing about where a metric should be."""
    if isinstance(data, Tensor):
        return data.ndim == 0 and data.is_cpu
    return isinstance(data, int | float | np.generic) or (isinstance(data, np.ndarray) and data.ndim == 0)


class _Aggregator(Metric[Tensor]):
    """NaN values are left out with a warning from `compute` ("warn") or silently ("ignore"), refused ("error"), kept
    ("disable"), or replaced by a given number.
    """

    full_state_update = False
    _slots: ClassVar[dict[str, Slot]]

    def __init__(self, nan_strategy: NanStrategy = "warn", **kwargs: Unpack[BaseOptions]) -> None:
        super().__init__(**kwargs)
        if nan_strategy not in ("error", "warn", "ignore", "disable") and not isinstance(nan_strategy, int | float):
            choices = "'error', 'warn', 'ignore', 'disable' or a number"
            raise ValueError(f"{type(self).__name__}: nan_strategy must be {choices}, but is {nan_strategy!r}.")
        self.nan_strategy = nan_strategy
        for name, slot in (self._slots | {"_nans": summed(dtype=torch.float64)}).items():
            self._store.declare(name, slot)

    def _cast_states(self, cast: Callable[[Tensor], Tensor]) -> None:
        """Only the results are cast."""

    def _tensor(self, data: Any) -> Tensor:
        """An input in float64, beside the state. A number goes there as a kernel's argument, as a copy would wait."""
        device = self._nans.device
        if isinstance(data, int | float):
            return torch.full((), data, dtype=torch.float64, device=device)
        number = _is_number(data)
        data = as_tensor(type(self).__name__, "value", data, CPU if number else device_of(device, data))
        tensor = to_float64(data if self._in_forward else data.detach())
        if number and device != CPU:
            return torch.ones((), dtype=torch.float64, device=device) * tensor
        return tensor.to(device)

    def _tensors(self, *inputs: Any) -> list[Tensor]:
        """The inputs in float64, in one shape."""
        self._follow(device_of(self.device, *[data for data in inputs if not _is_number(data)]))
        tensors = [self._tensor(data) for data in inputs]
        try:
            return list(torch.broadcast_tensors(*tensors)) if len(tensors) > 1 else tensors
        except RuntimeError:
            shapes = f"value has shape {tuple(tensors[0].shape)} but weight has shape {tuple(tensors[1].shape)}"
            raise InvalidInputError(f"{type(self).__name__}: {shapes}. They must broadcast.") from None

    def _screened(self, neutral: float, *inputs: Any) -> list[Tensor]:
        """The inputs after the NaN strategy, with `neutral` in place of what is left out."""
        tensors = self._tensors(*inputs)
        if self.nan_strategy == "disable":
            return tensors
        if not isinstance(self.nan_strategy, str):
            return [tensor.where(tensor == tensor, self.nan_strategy) for tensor in tensors]
        nan = tensors[0].isnan() if len(tensors) == 1 else tensors[0].isnan() | tensors[1].isnan()
        if on_host(nan):
            if not nan.any():
                return tensors
            if self.nan_strategy == "error" and self._can_refuse_now():
                raise InvalidInputError(
                    f"{type(self).__name__}: got NaN, and nan_strategy is 'error'. Nothing was added."
                )
        self._nans.add_(nan.sum())
        return [tensor.masked_fill(nan, neutral) for tensor in tensors]

    @abstractmethod
    def _result(self) -> Tensor: ...

    def compute(self) -> Tensor:
        """The result over all values since the last reset, and over all ranks."""
        nans = 0 if self._in_forward else int(self._nans)
        if nans and self.nan_strategy == "error":
            raise InvalidInputError(
                f"{type(self).__name__}: {nans:,} of the values were NaN, and nan_strategy is 'error'."
            )
        if nans and self.nan_strategy == "warn":
            warn(f"{type(self).__name__}: {nans:,} of the values were NaN, and are left out.")
        return self._result().to(self.dtype)


class SumMetric(_Aggregator):
    """The sum of all values, kept in float64.

    >>> metric = SumMetric()
    >>> metric.update(1)
    >>> metric.update([2, 3])
    >>> metric.compute()
    tensor(6.)
    """

    _slots: ClassVar = {"sum_value": summed(dtype=torch.float64)}

    def update(self, value: float | Data) -> None:
        """Adds a number, or all the elements of a tensor."""
        (values,) = self._screened(0, value)
        self.sum_value.add_(values.sum())

    def _result(self) -> Tensor:
        return self.sum_value  # type: ignore[no-any-return]


class MeanMetric(_Aggregator):
    """The weighted mean of all values, kept in float64.

    >>> metric = MeanMetric()
    >>> metric.update(1.0, weight=3)
    >>> metric.update(5.0)
    >>> metric.compute()
    tensor(2.)
    """

    _slots: ClassVar = dict.fromkeys(("mean_value", "weight"), summed(dtype=torch.float64))

    def update(self, value: float | Data, weight: float | Data | None = None) -> None:
        """Adds a number or a tensor, with weights that broadcast to it."""
        values, weights = self._screened(0, value, 1 if weight is None else weight)
        self.mean_value.add_((values * weights).sum())
        self.weight.add_(weights.sum())

    def _result(self) -> Tensor:
        return self.mean_value / self.weight  # type: ignore[no-any-return]


class MaxMetric(_Aggregator):
    """The largest value.

    >>> MaxMetric()([2, 7, 3])
    tensor(7.)
    """

    _slots: ClassVar = {"max_value": Slot(torch.tensor(-math.inf, dtype=torch.float64, device=CPU), "max")}

    def update(self, value: float | Data) -> None:
        """Adds a number, or all the elements of a tensor."""
        (values,) = self._screened(-math.inf, value)
        if values.numel():
            self.max_value.clamp_(min=values.max())

    def _result(self) -> Tensor:
        return self.max_value  # type: ignore[no-any-return]


class MinMetric(_Aggregator):
    """The smallest value.

    >>> MinMetric()([2, 7, 3])
    tensor(2.)
    """

    _slots: ClassVar = {"min_value": Slot(torch.tensor(math.inf, dtype=torch.float64, device=CPU), "min")}

    def update(self, value: float | Data) -> None:
        """Adds a number, or all the elements of a tensor."""
        (values,) = self._screened(math.inf, value)
        if values.numel():
            self.min_value.clamp_(max=values.min())

    def _result(self) -> Tensor:
        return self.min_value  # type: ignore[no-any-return]


class CatMetric(_Aggregator):
    """All values, joined along their first axis.

    >>> metric = CatMetric()
    >>> metric.update(1)
    >>> metric.update([2, 3])
    >>> metric.compute()
    tensor([1., 2., 3.])
    """

    _slots: ClassVar = {"value": GROWING}

    def update(self, value: float | Data) -> None:
        """Adds a number or a tensor."""
        (values,) = self._screened(math.nan, value)
        if values.numel():
            self.value.append(torch.atleast_1d(values))

    def _result(self) -> Tensor:
        values = joined(self.value, (), torch.float64, self._nans.device)
        return values[values == values] if self._nans > 0 else values
