"""The base of the wrappers that leave each batch as it is."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from typing_extensions import Unpack

from .._common.types import BaseOptions
from .._interop.subclassing import runs_users_code
from ..metric import Metric, Result
from ._delegating import DelegatingWrapper
from ._held import require_metric


class PresentingWrapper(DelegatingWrapper[Result]):
    """Shows another metric's result in another form. In a collection that metric shares state like any member."""

    def __init__(self, metric: Metric, **kwargs: Unpack[BaseOptions]) -> None:
        super().__init__(**kwargs)
        require_metric(self, "metric", metric)
        self.metric = metric
        self.higher_is_better, self.is_differentiable = metric.higher_is_better, metric.is_differentiable

    def _held_metrics(self) -> list[Metric]:
        return [self.metric]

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
        Metric.reset(self)  # Other metrics that a subclass holds are its own concern.

    def merge_state(self, incoming_state: Metric | Mapping[str, Any]) -> None:
        """Merges into the wrapped metric."""
        self.metric.merge_state(
            incoming_state.metric if isinstance(incoming_state, PresentingWrapper) else incoming_state
        )

    def __getattr__(self, name: str) -> Any:
        if name in ("tp", "fp", "tn", "fn", "skipped_rows"):
            return getattr(self.metric, name)
        return super().__getattr__(name)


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
