"""The base of our own wrappers."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from .._common.nested import map_tensors
from .._interop import peer
from ..metric import Metric, Result
from ._held import held_by, members_of, merge_held
from .abstract import WrapperMetric


class DelegatingWrapper(WrapperMetric[Result]):
    """Resets, merges and syncs the metrics that it holds, and answers for them."""

    def extra_repr(self) -> str:
        """Options about ranks are shown by the wrapped metrics, as those do the syncing."""
        return ""

    def _held_metrics(self) -> list[Metric]:
        return list(dict.fromkeys(member for held in held_by(self).values() for member in members_of(held)))

    def _as_step_result(self, result: Result) -> Result:
        """Keeps what `forward` returns, for Lightning to log."""
        self._forward_cache = map_tensors(Tensor.detach, result)
        return result

    def reset(self) -> None:
        """Resets the wrapped metrics."""
        for held in held_by(self).values():
            held.reset()
        super().reset()

    def merge_state(self, incoming_state: Metric | Mapping[str, Any]) -> None:
        """Merges each wrapped metric with its counterpart in another wrapper of this class."""
        if not isinstance(incoming_state, type(self)):
            raise ValueError(f"{type(self).__name__}: cannot merge a {type(incoming_state).__name__}.")
        merge_held(self, incoming_state)

    def sync(
        self,
        dist_sync_fn: Callable[..., list[Tensor]] | None = None,
        process_group: Any = None,
        should_sync: bool = True,
        distributed_available: Callable[[], bool] | None = None,
    ) -> None:
        """Lets the wrapped metrics show the state of all ranks, until `unsync`. Every rank must call it."""
        super().sync(dist_sync_fn, process_group, should_sync, distributed_available)
        for metric in self._held_metrics():
            metric.sync(dist_sync_fn, process_group, should_sync, distributed_available)

    def unsync(self, should_unsync: bool = True) -> None:
        """Goes back to this rank's own state."""
        super().unsync(should_unsync)
        for metric in self._held_metrics():
            metric.unsync(should_unsync and peer.is_synced(metric))

    @property
    def update_called(self) -> bool:
        """Whether there was an update since the last reset."""
        return any(metric.update_called for metric in self._held_metrics())

    @property
    def update_count(self) -> int:
        """The updates since the last reset."""
        return max((metric.update_count for metric in self._held_metrics()), default=0)

    @property
    def device(self) -> torch.device:
        """Where the wrapped metrics' state is."""
        return next((metric.device for metric in self._held_metrics()), super().device)
