"""The base of the wrappers that have no state of their own."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import torch

from .._runtime.subclassing import runs_users_code
from ..metric import Metric, Result


class PresentingWrapper(Metric[Result]):
    """Shows another metric's result in another form. In a collection that metric shares state like any member."""

    def __init__(self, metric: Metric) -> None:
        super().__init__()
        if not isinstance(metric, Metric):
            raise ValueError(f"{type(self).__name__}: metric must be a Metric, but is {metric!r}.")
        self.metric = metric
        self.higher_is_better, self.is_differentiable = metric.higher_is_better, metric.is_differentiable

    @abstractmethod
    def _presented(self, result: Any) -> Result: ...

    def update(self, *args: Any, **kwargs: Any) -> None:
        """Adds a batch to the wrapped metric."""
        self.metric.update(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Result:
        """Adds a batch to the wrapped metric, and presents the batch's own result."""
        self._forward_cache = result = self._presented(self.metric(*args, **kwargs))
        return result

    def compute(self) -> Result:
        """Presents the wrapped metric's result."""
        return self._presented(self.metric.compute())

    def reset(self) -> None:
        """Resets the wrapped metric."""
        self.metric.reset()
        super().reset()

    def merge_state(self, incoming_state: Metric | Mapping[str, Any]) -> None:
        """Merges into the wrapped metric."""
        self.metric.merge_state(
            incoming_state.metric if isinstance(incoming_state, PresentingWrapper) else incoming_state
        )

    def __getattr__(self, name: str) -> Any:
        if name in ("tp", "fp", "tn", "fn", "skipped_rows"):
            return getattr(self.metric, name)
        return super().__getattr__(name)

    @property
    def update_called(self) -> bool:
        """Whether there was an update since the last reset."""
        return self.metric.update_called

    @property
    def update_count(self) -> int:
        """The wrapped metric's updates since the last reset."""
        return self.metric.update_count

    @property
    def device(self) -> torch.device:
        """Where the wrapped metric's state is."""
        return self.metric.device


def inner(metric: Metric) -> Metric:
    """The metric that takes the batches: this one, or the one that it merely presents."""
    while isinstance(metric, PresentingWrapper) and not runs_users_code(metric):
        metric = metric.metric
    return metric


def presented_step(metric: Metric, result: Any) -> Any:
    """What `metric(batch)` returns, given the result of its `inner` metric."""
    if not isinstance(metric, PresentingWrapper) or runs_users_code(metric):
        return result
    metric._forward_cache = shown = metric._presented(presented_step(metric.metric, result))
    return shown


def presented(wrapper: PresentingWrapper[Result], result: Any) -> Result:
    """What the wrapper makes of a result of its metric."""
    return wrapper._presented(result)
