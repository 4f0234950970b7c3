"""A metric over its latest batches."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .._common.devices import CPU
from .._common.help import changed_settings, defaults_of, joined
from .._common.nan_results import nan_with_warning
from .._composition import tree
from .._composition.tree import Outcome, StepOutcome
from .._interop import torchmetrics_compat
from .._interop.subclassing import overrides
from .._metric_state import sync
from .._metric_state.transaction import Transaction
from .._presentation.description import Description
from ..metric import Metric, Result
from ._checks import refuse_cuda_graph, require_count, require_metric, reset_whole
from ._delegating import DelegatingWrapper

__all__ = ["Running"]


def _empty_copy(metric: Metric) -> Metric:
    """A network within the metric is not duplicated."""
    twin = copy.deepcopy(metric, {id(weights): weights for weights in metric.parameters()})
    reset_whole(twin)
    return twin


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
        super().__init__()
        require_metric(self, "base_metric", base_metric)
        require_count(self, "window", window)
        if base_metric.full_state_update is not False:
            problem = f"{type(base_metric).__name__} needs full_state_update = False, so that batches can be merged"
            raise ValueError(f"{type(self).__name__}: {problem}. If it is a wrapper, put Running inside it.")
        tree.require_room_for_copies(type(self).__name__, base_metric, window)
        self.higher_is_better, self.is_differentiable = base_metric.higher_is_better, base_metric.is_differentiable
        self.base_metric = _empty_copy(base_metric)  # It counts each batch, and computes on the window.
        self.batches = nn.ModuleList([_empty_copy(base_metric) for _ in range(window)])  # a ring
        # Without a reduction, as the `forward` of a metric around this one must not merge two rings.
        self.add_state(
            "batches_seen", torch.tensor(0, device=CPU), None, torchmetrics_compat.is_persistent(base_metric)
        )
        self._set_seen(0)
        self._set_up_state()

    def _set_up_state(self) -> None:
        self._metric_state.config = {"window": self.window}
        self._metric_state.stays_local = True  # `base_metric` syncs, once it holds the window.

    def extra_repr(self) -> str:
        return joined(repr(self.base_metric), changed_settings({"window": self.window}, defaults_of(Running.__init__)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.extra_repr()})"  # without the copies that hold the window

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._set_up_state()

    @property
    def window(self) -> int:
        """How many batches count."""
        return len(self.batches)

    @property
    def update_count(self) -> int:
        """The updates since the last reset, with those that have left the window."""
        seen = self._metric_state.store.values["batches_seen"]
        return int(seen.max() if isinstance(seen, Tensor) else seen)  # A synced state has each rank's.

    @property
    def update_called(self) -> bool:
        """Whether there was an update since the last reset."""
        return self.update_count > 0

    def _set_seen(self, count: int) -> None:
        """As a Python number, since reading a tensor would wait for its device."""
        store = self._metric_state.writable_store()
        store.assign("batches_seen", count)
        store.set_updates(count)

    def _held_metrics(self) -> Sequence[Any]:
        return [self._modules["base_metric"]]

    def _batch(self, number: int) -> Metric:
        ring: Any = self._modules["batches"]
        batch: Metric = ring[number % len(ring)]
        return batch

    def _tree_stage(self, work: Transaction, args: Sequence[Any], kwargs: Mapping[str, Any]) -> StepOutcome:
        """The oldest batch leaves only once the new one is accepted."""
        refuse_cuda_graph(self, self.device, "move the window")
        store = self._metric_state.writable_store()
        reset_whole(base := self._modules["base_metric"])
        tree.continue_from(base, self._batch(self.update_count - 1))
        step = super()._tree_stage(work, args, kwargs)
        work.then(self._move_window, store)
        return step

    def _move_window(self) -> None:
        seen = self.update_count
        reset_whole(newest := self._batch(seen))
        tree.merge_into(newest, self._modules["base_metric"])
        self._metric_state.store.assign("batches_seen", seen + 1)

    def _tree_is_traceable(self) -> bool:
        return False

    def _merge_window(self) -> None:
        reset_whole(self.base_metric)
        seen = self.update_count
        for number in range(max(seen - self.window, 0), seen):
            tree.merge_into(self.base_metric, self._batch(number))

    def _tree_before_sync(self) -> None:
        self._merge_window()

    def _result_of_window(self) -> Any:
        if not self._metric_state.shows_synced_state:
            self._merge_window()
        loss = sync.stream_behind(self._metric_state, self._metric_state.store.values).loss
        return nan_with_warning(type(self).__name__, self.base_metric.compute(), loss)

    def _tree_outcome(self) -> Outcome:
        """Over the batches in the window, oldest first."""
        result = self._metric_state.cached(self._result_of_window, not overrides(self, "compute"))
        return Outcome(
            result,
            lambda: (
                result
                if self._metric_state.store.missing_rows.interrupted
                else tree.outcome_of(self.base_metric).defined()
            ),
        )

    def confidence_interval(self, *args: Any, **kwargs: Any) -> Any:
        """That of `base_metric`, such as a `Resampled`, over the window."""
        self._result_of_window()
        return self.base_metric.confidence_interval(*args, **kwargs)

    def _tree_describe(self) -> Description:
        inner = super()._tree_describe().without_interval()
        return inner if type(self) is Running else inner._replace(name=type(self).__name__)

    def reset(self) -> None:
        """Empties the window."""
        super().reset()
        self._set_seen(0)

    def _tree_merge(self, work: Transaction, other: Any) -> None:
        raise ValueError(f"{type(self).__name__}: cannot merge two windows, as the order of their batches is unknown.")
