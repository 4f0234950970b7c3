"""What a built-in metric offers to a collection, so that a batch can go to all members or to none."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import torch

from .._interop.subclassing import runs_users_code
from .._metric_state.ledger import Ledger
from .._metric_state.transaction import Pending, add_to_all


class Evaluator(ABC):
    """A built-in metric without its Module. A lone metric is a collection of one."""

    def __init__(self, ledger: Ledger, grows: bool) -> None:
        self.ledger = ledger
        self.grows = grows  # whether the state gains a tensor with each batch, which a compiled step cannot trace

    def sharing_key(self) -> Hashable:
        """Evaluators with equal keys can share one store."""
        return id(self.ledger)

    @abstractmethod
    def stage(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], sharers: Sequence[Any], alone: bool = False
    ) -> Pending:
        """Checks the arguments of `update`, and prepares to add them for all that share this store.

        With `alone`, the batch is counted apart from the running state, so that it can have a result of its own.
        """

    @abstractmethod
    def step_result(self, pending: Any) -> Any:
        """The result of a batch that was staged alone, and is now added. It never waits for the device."""

    @abstractmethod
    def set_dtype(self, dtype: torch.dtype) -> None:
        """Sets the dtype of results."""

    def update(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        if self.grows and torch.compiler.is_compiling():
            return torch.compiler.disable(self.update)(args, kwargs)  # type: ignore[no-any-return]
        self.ledger.writable_store()
        add_to_all([self.stage(args, kwargs, (self,))])

    def forward(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if self.grows and torch.compiler.is_compiling():
            return torch.compiler.disable(self.forward)(args, kwargs)
        self.ledger.writable_store()
        pending = self.stage(args, kwargs, (self,), alone=True)
        add_to_all([pending])
        return self.step_result(pending)


def evaluator_of(metric: Any) -> Evaluator | None:
    """None for a metric that runs a user's code."""
    evaluator: Evaluator | None = vars(metric).get("_built_in")
    return None if runs_users_code(metric) else evaluator
