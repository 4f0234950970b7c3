"""What a built-in metric offers to whatever holds it, so that a batch can go to many metrics or to none."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._interop.subclassing import runs_users_code
from .._metric_state import sync
from .._metric_state.metric_state import MetricState
from .._metric_state.store import Store
from .._metric_state.transaction import Transaction, all_or_none


class Evaluator(ABC):
    """A built-in metric without its Module. A lone metric is a collection of one."""

    def __init__(self, state: MetricState, traceable: bool) -> None:
        self.state = state
        self.traceable = traceable  # A compiled step cannot trace a state that gains a tensor with each batch.

    def sharing_key(self) -> Hashable:
        """Evaluators with equal keys can share one store."""
        return id(self.state)

    @abstractmethod
    def stage(
        self,
        work: Transaction,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        sharers: Sequence[Any],
        parts: Tensor | None = None,
    ) -> Any:
        """Stages the arguments of `update` for all that share this store. `parts` has each sample's, if there are any.

        If the transaction scores the batch, it returns what `step_result` takes.
        """

    @abstractmethod
    def step_result(self, own: Any) -> Any:
        """The result of a batch that is now added. It never waits for the device."""

    def defined(self, result: Any, own: Any = None) -> Any:
        """A result of the whole stream, or of the batch `own`, with NaN wherever it is 0 / 0."""
        return result

    @abstractmethod
    def set_dtype(self, dtype: torch.dtype) -> None:
        """Sets the dtype of results."""

    def reason_for_nan(self) -> str | None:
        """Why the state of all ranks has no right result, if it has none. It raises and warns as `compute` does."""
        return sync.stream_behind(self.state, sync.state_of_all_ranks(self.state)).loss

    def continue_from(self, earlier: Store) -> None:
        """For an empty state: takes over what an earlier batch's has proved of the whole stream."""
        return

    def forget(self) -> None:
        """Drops all that it keeps of the batches beside its store, which was reset."""
        self.state.forget()

    def update(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        if not self.traceable and torch.compiler.is_compiling():
            return torch.compiler.disable(self.update)(args, kwargs)  # type: ignore[no-any-return]
        self.state.writable_store()
        all_or_none(self.stage, args, kwargs, (self,))

    def forward(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not self.traceable and torch.compiler.is_compiling():
            return torch.compiler.disable(self.forward)(args, kwargs)
        self.state.writable_store()
        return self.step_result(all_or_none(self.stage, args, kwargs, (self,), scores_batch=True))


def evaluator_of(metric: Any) -> Evaluator | None:
    """None for a metric that runs a user's code."""
    evaluator: Evaluator | None = vars(metric).get("_built_in")
    return None if runs_users_code(metric) else evaluator
