"""A result with the extremes that it has reached."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from typing_extensions import Unpack

from .._common.devices import CPU, moved, to_float64
from .._common.types import BaseOptions
from .._composition import tree
from .._interop import torchmetrics_compat
from .._metric_state.metric_state import state_of
from .._metric_state.store import Store
from .._presentation.description import Description, Kind
from ..metric import Metric
from ._presenting import PresentingWrapper

__all__ = ["MinMaxMetric"]


class MinMaxMetric(PresentingWrapper[dict[str, Tensor]]):
    """A metric's single number as "raw", with the highest ("max") and lowest ("min") that it has returned so far.

    Results of both `compute` and `forward` count, but NaN does not. The extremes outlast `reset`, so they span epochs.
    They are not synced: results of `compute` are the same on every rank, and those of `forward` are each rank's own.

    Args:
        base_metric: A metric whose result is a scalar. Inputs are its own.
        **kwargs: The options of `Metric`, which are set on the wrapped metric.

    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> metric = MinMaxMetric(BinaryAccuracy())
    >>> _ = metric([1, 0], [1, 0])
    >>> metric.update([1, 1], [1, 0])
    >>> metric.compute()
    {'raw': tensor(0.7500), 'max': tensor(1.), 'min': tensor(0.7500)}
    """

    min_val: Tensor
    max_val: Tensor

    _fixed_settings = ("base_metric",)

    def __init__(self, base_metric: Metric, **kwargs: Unpack[BaseOptions]) -> None:
        super().__init__(base_metric, **kwargs)
        self._metric_state.stays_local = True
        persistent = torchmetrics_compat.is_persistent(base_metric)
        self.add_state("max_val", torch.tensor(-math.inf, dtype=torch.float64, device=CPU), "max", persistent)
        self.add_state("min_val", torch.tensor(math.inf, dtype=torch.float64, device=CPU), "min", persistent)
        self._keep_extremes(self.max_val, self.min_val)

    @property
    def _base_metric(self) -> Metric:
        """torchmetrics' name, and its users' only way to the wrapped metric."""
        return self.metric

    def _lasting_store(self) -> Store:
        state = state_of(self)
        return state.local or state.store

    def _keep_extremes(self, highest: Tensor, lowest: Tensor) -> None:
        store = self._lasting_store()
        store.assign("max_val", highest)
        store.assign("min_val", lowest)
        store.set_updates(1)  # The store never counts as empty, as a reset leaves it.

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._metric_state.stays_local = True

    def _tree_describe(self) -> Description:
        inner = tree.describe(self.metric)
        raw = inner._replace(axes=(), interval=None)
        entries = dict.fromkeys(("raw", "max", "min"), raw)
        return Description(type(self).__name__, Kind.DICT, higher_is_better=inner.higher_is_better, entries=entries)

    def _combined(self, results: Sequence[Any]) -> dict[str, Tensor]:
        (result,) = results
        if not (isinstance(result, int | float) or (isinstance(result, Tensor) and result.numel() == 1)):
            raise RuntimeError(f"MinMaxMetric needs a metric whose result is one number, but got {result!r}.")
        raw = torch.as_tensor(result)
        value = to_float64(raw.detach()).reshape(())
        before = moved(self._lasting_store().values, value.device)
        highest, lowest = torch.fmax(before["max_val"], value), torch.fmin(before["min_val"], value)
        self._keep_extremes(highest, lowest)
        return {"raw": raw, "max": highest.to(raw, copy=True), "min": lowest.to(raw, copy=True)}

    def reset(self) -> None:
        """Resets the wrapped metric, and keeps the extremes."""
        values = self._lasting_store().values
        extremes = values["max_val"].clone(), values["min_val"].clone()
        super().reset()
        self._keep_extremes(*extremes)
