"""The two states that a batch is counted into: a metric's running one, and one of the batch's own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from .._common.errors import InvalidInputError
from .._metric_state.metric_state import MetricState
from .._metric_state.slots import Slot, Values, completed, fresh, initial, take_in
from .._metric_state.transaction import Transaction
from .._statistics.base import LazyState


class Traits(NamedTuple):
    """What a batch's layout says, and its counts do not."""

    extra_dims: bool = False  # whether each sample holds several rows, such as pixels or tokens
    double: bool = False  # whether the scores are float64


_USUAL = Traits()


class Destination(ABC):
    @property
    @abstractmethod
    def keeps_graph(self) -> bool:
        """Whether a differentiable sum may hold on to its scores."""

    @property
    @abstractmethod
    def device(self) -> torch.device:
        """Where inputs go that are not tensors."""

    @abstractmethod
    def follow(self, device: torch.device) -> None:
        """Moves to a batch's device, or refuses the batch."""

    @abstractmethod
    def tensors(self, work: Transaction, device: torch.device, lazy: LazyState | None) -> Values:
        """The states for a kernel on that device to add to."""

    @abstractmethod
    def take(self, work: Transaction, added: Values) -> None:
        """Stages the addition of tensors that nobody else holds."""

    @abstractmethod
    def note(self, work: Transaction, traits: Traits) -> None: ...


class RunningState(Destination):
    """The store must be open in the transaction."""

    def __init__(self, state: MetricState) -> None:
        self.state = state

    @property
    def keeps_graph(self) -> bool:
        """Within a subclass's `forward`, the store is that of one batch."""
        return self.state.in_forward

    @property
    def device(self) -> torch.device:
        return self.state.store.device

    def follow(self, device: torch.device) -> None:
        store = self.state.store
        store.follow(device)
        if device != store.device:
            where = f"its state is on {store.device} but the batch is on {device}"
            raise InvalidInputError(f"{self.state.owner}: {where}. Move the batch, or call metric.to('{device}').")

    def tensors(self, work: Transaction, device: torch.device, lazy: LazyState | None) -> Values:
        store = self.state.store
        if device != store.device:
            self.follow(device)
        if lazy is not None and lazy[0] not in store.values:
            store.begin_lazy(*lazy)
            work.undos.append((store.drop_lazy, lazy[0]))
        return store.values

    def take(self, work: Transaction, added: Values) -> None:
        store = self.state.store
        change = store.prepare_batch(added, self.state.options.compute_on_cpu)
        work.commits.append((store.commit, change))

    def note(self, work: Transaction, traits: Traits) -> None:
        if traits.extra_dims:
            work.commits.append((self.state.store.note_extra_dims,))


class OwnState(Destination):
    """For a batch that is to have a result of its own. It follows the batch, as far as `running` does."""

    def __init__(self, slots: Mapping[str, Slot], device: torch.device, running: RunningState | None = None) -> None:
        self._slots, self._device, self._running = slots, device, running
        self.added: Values = {}  # the states that the batch adds to
        self.traits = _USUAL
        self.has_nan_rows = False  # as far as the host knows
        self.readouts: dict[Any, Any] = {}  # for the members of a collection that share it

    @property
    def keeps_graph(self) -> bool:
        return True

    @property
    def device(self) -> torch.device:
        return self._device

    def values(self) -> Values:
        return completed(self._slots, self.added, self._device)

    def follow(self, device: torch.device) -> None:
        if self._running is not None and device != self._device:
            self._running.follow(device)
        self._device = device

    def tensors(self, work: Transaction, device: torch.device, lazy: LazyState | None) -> Values:
        if device != self._device:
            self.follow(device)
        self.added = fresh(self._slots, device)
        if lazy is not None:
            self.added[lazy[0]] = initial(lazy[1], device)
        return self.added

    def take(self, work: Transaction, added: Values) -> None:
        for name, value in added.items():
            if name in self.added:
                take_in(self.added[name], value, self._slots[name].reduction)
            else:
                self.added[name] = value

    def note(self, work: Transaction, traits: Traits) -> None:
        self.traits = traits
