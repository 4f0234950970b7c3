"""A metric over its latest batches."""

import copy
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .._common.devices import CPU
from .._common.help import changed_settings, defaults_of, joined
from .._interop import peer
from .._metric_state.ledger import ledger_of
from ..metric import Metric, Result, classes_of_values, flat_name_of, flat_numbers_of
from ._delegating import DelegatingWrapper
from ._held import merge_into, refuse_cuda_graph, require_count, require_metric

__all__ = ["Running"]


def _empty_copy(metric: Metric) -> Metric:
    """A network within the metric is not duplicated."""
    twin = copy.deepcopy(metric, {id(weights): weights for weights in metric.parameters()})
    _reset_whole(twin)
    return twin


def _reset_whole(metric: Metric) -> None:
    """A user's `reset` may pass over the metrics within theirs."""
    for module in metric.modules():
        if isinstance(module, Metric):
            module.reset()


class Running(DelegatingWrapper[Result]):
    """A metric over the last `window` batches of each rank. `forward` returns the result of its batch alone.

    Inputs and results are those of `base_metric`, which is copied, and whose `full_state_update` must be False.
    It keeps one state for each batch in the window.

    Args:
        base_metric: The metric to compute over the window.
        window: The number of batches.

    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> metric = Running(BinaryAccuracy(), window=2)
    >>> for preds in ([0, 0], [1, 0], [1, 1]):
    ...     metric.update(preds, [1, 1])
    >>> metric.compute()
    tensor(0.7500)
    """

    # With the hint `Metric[Result]`, LightningCLI's parser would refuse the arguments of every subclass.
    def __init__(self, base_metric: Metric, window: int = 5) -> None:
        super().__init__(sync_on_compute=False)  # `base_metric` syncs, once it holds the window.
        require_metric(self, "base_metric", base_metric)
        require_count(self, "window", window)
        if base_metric.full_state_update is not False:
            problem = f"{type(base_metric).__name__} needs full_state_update = False, so that batches can be merged"
            raise ValueError(f"{type(self).__name__}: {problem}. If it is a wrapper, put Running inside it.")
        self.higher_is_better, self.is_differentiable = base_metric.higher_is_better, base_metric.is_differentiable
        self.base_metric = _empty_copy(base_metric)  # It counts each batch, and computes on the window.
        self.batches = nn.ModuleList([_empty_copy(base_metric) for _ in range(window)])  # a ring
        # Without a reduction, as the `forward` of a metric around this one must not merge two rings.
        self.add_state("batches_seen", torch.tensor(0, device=CPU), None, peer.is_persistent(base_metric))
        self._set_seen(0)
        ledger_of(self).description = {"window": window}

    def extra_repr(self) -> str:
        return joined(repr(self.base_metric), changed_settings({"window": self.window}, defaults_of(Running.__init__)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.extra_repr()})"  # without the copies that hold the window

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        ledger_of(self).description = {"window": self.window}

    def _classes_of_values(self) -> tuple[int, ...] | None:
        return classes_of_values(self.base_metric)

    @property
    def window(self) -> int:
        """How many batches count."""
        return len(self.batches)

    @property
    def update_count(self) -> int:
        """The updates since the last reset, with those that have left the window."""
        return int(ledger_of(self).store.values["batches_seen"])

    @property
    def update_called(self) -> bool:
        """Whether there was an update since the last reset."""
        return self.update_count > 0

    def _set_seen(self, count: int) -> None:
        """As a Python number, since reading a tensor would wait for its device."""
        store = ledger_of(self).writable_store()
        store.assign("batches_seen", count)
        store.set_updates(count)

    def _held_metrics(self) -> list[Metric]:
        return [self.base_metric]

    def _batch(self, number: int) -> Metric:
        return self.batches[number % self.window]  # type: ignore[return-value]

    def _count(self, call: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """The oldest batch leaves only once the new one is accepted."""
        if torch.compiler.is_compiling():
            return torch.compiler.disable(self._count)(call, args, kwargs)
        ledger_of(self).require_local_state()
        refuse_cuda_graph(self, "move the window")
        _reset_whole(self.base_metric)
        result = call(*args, **kwargs)
        seen = self.update_count
        _reset_whole(self._batch(seen))
        merge_into(self._batch(seen), self.base_metric)
        self._set_seen(seen + 1)
        return result

    def update(self, *args: Any, **kwargs: Any) -> None:
        """Adds a batch to the window, which the oldest leaves if it is full."""
        self._count(self.base_metric.update, args, kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Result:
        """Adds a batch as `update` does, and returns its own result."""
        result: Result = self._count(self.base_metric, args, kwargs)
        return self._as_step_result(result)

    def _merge_window(self) -> None:
        _reset_whole(self.base_metric)
        seen = self.update_count
        for number in range(max(seen - self.window, 0), seen):
            merge_into(self.base_metric, self._batch(number))

    def _result_of_window(self) -> Result:
        if not peer.is_synced(self.base_metric):
            self._merge_window()
        result: Result = self.base_metric.compute()
        return result

    def compute(self) -> Result:
        """The result over the batches in the window, oldest first, and over all ranks."""
        return ledger_of(self).cached(self._result_of_window)

    def _flat_name(self, result: Any) -> str:
        return flat_name_of(self.base_metric, result) if type(self) is Running else super()._flat_name(result)

    def _flat_numbers(self, name: str, result: Any) -> Iterator[tuple[str, float]]:
        return flat_numbers_of(self.base_metric, name, result)

    def reset(self) -> None:
        """Empties the window."""
        super().reset()
        self._set_seen(0)

    def merge_state(self, incoming_state: Metric | Mapping[str, Any]) -> None:
        """Refused."""
        raise ValueError(f"{type(self).__name__}: cannot merge two windows, as the order of their batches is unknown.")

    def sync(
        self,
        dist_sync_fn: Callable[..., list[Tensor]] | None = None,
        process_group: Any = None,
        should_sync: bool = True,
        distributed_available: Callable[[], bool] | None = None,
    ) -> None:
        """Lets `base_metric` show the windows of all ranks, until `unsync`. Every rank must call it."""
        if should_sync:
            Metric.sync(self, distributed_available=lambda: False)  # The place in the ring stays this rank's.
            self._merge_window()
            self.base_metric.sync(dist_sync_fn, process_group, distributed_available=distributed_available)
