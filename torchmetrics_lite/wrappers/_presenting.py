"""The base of the wrappers that leave each batch as it is."""

from collections.abc import Mapping, Sequence
from typing import Any

from typing_extensions import Unpack

from .._common.types import BaseOptions
from .._composition import tree
from .._composition.tree import Outcome
from .._metric_state.transaction import Transaction
from ..metric import Metric, Result
from ._checks import require_metric
from ._delegating import DelegatingWrapper


class PresentingWrapper(DelegatingWrapper[Result]):
    """Shows another metric's result in another form. In a collection that metric shares state like any member."""

    def __init__(self, metric: Metric, **kwargs: Unpack[BaseOptions]) -> None:
        super().__init__(**kwargs)
        require_metric(self, "metric", metric)
        self.metric = metric
        self.higher_is_better, self.is_differentiable = metric.higher_is_better, metric.is_differentiable
        self._pass_on(kwargs)

    def _held_metrics(self) -> Sequence[Any]:
        return [self._modules["metric"]]

    def _tree_presents(self) -> Any:
        return self._modules["metric"]

    def _tree_present(self, outcome: Outcome, of_step: bool) -> Outcome:
        shown = self._outcome_from([outcome])
        return self._kept_as_step(shown) if of_step else shown

    def reset(self) -> None:
        """Resets the wrapped metric."""
        self.metric.reset()
        Metric.reset(self)  # Other metrics that a subclass holds are its own concern.

    def _tree_merge(self, work: Transaction, other: Metric | Mapping[str, Any]) -> None:
        tree.stage_merging(work, self.metric, other.metric if isinstance(other, PresentingWrapper) else other)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.metric, name) if name in ("tp", "fp", "tn", "fn") else super().__getattr__(name)
