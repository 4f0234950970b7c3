"""Where a metric's state lives, and the operations on it that do not depend on the metric."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .._common.devices import (
    CPU,
    is_capturing,
    moved,
    refuse_during_capture,
    refuse_growth_during_capture,
    storage_device,
    transfer_into,
)
from .._common.errors import InvalidInputError
from .._common.names import Names
from .._common.nested import map_tensors
from .migrations import current_pickle
from .missing_rows import NONE_MISSING, MissingRows
from .ranks import own_rank, world_size
from .slots import IN_PLACE, Slot, Values, combine, fresh, initial, take_in

MOST_STATE_BYTES = 8 << 30
FORMAT_VERSION = 4  # of state dicts and pickles
_SMALL_PIECE = 1 << 14  # bytes


class Change(NamedTuple):
    """An addition to a store for which all memory is at hand, so that committing it cannot fail half-way."""

    replaced: Values  # States that take these values.
    combined: Values  # States that then take these in, by their reduction. A table's part may be its first cells.


def _join_small_tail(pieces: list[Tensor]) -> None:
    start, device = len(pieces), pieces[-1].device
    while start and pieces[start - 1].nbytes < _SMALL_PIECE and pieces[start - 1].device == device:
        start -= 1
    if len(pieces) - start > 1:
        pieces[start:] = [torch.cat(pieces[start:])]


class Store:
    """The state of one metric, or of several in a collection that count alike. Only it writes its fields.

    Not buffers: DDP would overwrite every rank's counts with rank 0's. Fixed-size tensors keep their addresses through
    resets, merges and loads, so that a captured CUDA graph stays valid, and none is ever an inference tensor.
    """

    # Changes that began and have not ended. Between calls, each is one that Ctrl-C has cut short.
    open_changes = 0
    extra_dims = False  # whether any samples held several rows, such as pixels, here or on a rank that was synced
    holds_all_ranks = False  # for a stand-in whose values really came from the ranks
    # At the last sync: whether any rank had seen a batch, and the rows that they miss.
    of_all_ranks: tuple[bool, MissingRows] = (False, NONE_MISSING)
    updates_set_by_hand = 0  # what `set_updates` has added in all
    _missing_rows = NONE_MISSING
    names: Names = MappingProxyType({})  # of the frames' columns, and those of states that were merged or loaded
    _is_unpickled = False
    snapshots: dict[int, Any] | None = None  # see `read_once`
    _versions: list[int] | None = None
    _lent: frozenset[str] = frozenset()  # states whose tensors a user may hold

    def __init__(self, slots: Mapping[str, Slot], device: torch.device, values: Values | None = None) -> None:
        self.slots = dict(slots)
        self.device = device
        self.values: Values = {} if values is None else values
        self.owned: dict[str, Tensor] = {}  # The tensors that are ours to overwrite; a subclass may assign others.
        self.sharers = 1
        self.touched = False
        self.captured = False
        self.updates = 0  # A subclass's "mean" states are weighted by it.
        self.open_changes = 0
        self.stamp: object = None  # Replaced by None at every change, so it dates what was cached.

    def __reduce__(self) -> tuple[Any, ...]:
        """Plain data, in the format of docs/saved_format.md. Members that share a store get one back."""
        return unpickled_store, (self._as_plain(self.missing_rows_as_saved(None)),)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Store":
        twin = unpickled_store(copy.deepcopy(self._as_plain(self.missing_rows), memo))
        twin.of_all_ranks, twin._is_unpickled = self.of_all_ranks, False
        return twin

    def _as_plain(self, missing_rows: MissingRows) -> dict[str, Any]:
        added = {name: (slot.default, slot.reduction) for name, slot in self.slots.items() if slot.added}
        batches: dict[str, Any] = {
            "touched": self.touched or self.captured,
            "updates": self.updates,
            "further_axes": self.extra_dims,
        }
        batches["names"] = dict(self.names)
        owned = [name for name, x in self.owned.items() if x is self.values.get(name) and name not in self._lent]
        placing = {"added": added, "owned": owned, "device": self.device, "sharers": self.sharers}
        return {"version": FORMAT_VERSION, "values": self.values, **batches, "gaps": missing_rows.as_plain(), **placing}

    def settle_after_unpickling(self, keep_every_ranks: bool) -> None:
        """As with a state dict, only the rank that saved the rows keeps them, so that a sync counts them once."""
        missing_rows, is_unpickled, self._is_unpickled = self._missing_rows, self._is_unpickled, False
        if keep_every_ranks or not is_unpickled or world_size() == 1 or own_rank() in (missing_rows.held or {0}):
            return
        added, self.values, self.owned = dict(self.slots), {}, {}
        for name, slot in added.items():
            self.declare(name, slot)
        self.touched, self.updates, self._missing_rows = False, 0, missing_rows.left_to_another(own_rank())

    @property
    def missing_rows(self) -> MissingRows:
        return self._missing_rows._replace(interrupted=True) if self.open_changes else self._missing_rows

    def missing_rows_as_saved(self, group: Any) -> MissingRows:
        """Unless it holds the rows of all the group's ranks, it is one share of them."""
        shares = 1 if self.holds_all_ranks else world_size(group)
        return self.missing_rows.as_share(own_rank(group), shares, self.touched or self.captured)

    @property
    def is_empty(self) -> bool:
        """A captured CUDA graph may have been replayed without our knowledge."""
        return not (self.touched or self.captured or self.open_changes or self._missing_rows.matter)

    @property
    def is_mergeable(self) -> bool:
        return all(slot.default is None or slot.reduction is not None for slot in self.slots.values())

    @property
    def nbytes(self) -> int:
        """Of the states of a fixed size that it always has."""
        defaults = [slot.default for slot in self.slots.values() if not slot.lazy]
        return sum(default.numel() * default.itemsize for default in defaults if default is not None)

    def lengths(self) -> dict[str, int]:
        return {name: len(value) for name, value in self.values.items() if isinstance(value, list)}

    def current_stamp(self) -> object:
        """An object that stays the same for as long as the state does, even if a user changes a tensor in place."""
        versions = [_version(value) for value in self.values.values()]
        if self.stamp is None or self.captured or versions != self._versions:
            self.stamp, self._versions = object(), versions
        return self.stamp

    def read_once(self, begin: bool) -> None:
        """Begins or ends a time without changes, during which the sharers may keep what they read in `snapshots`."""
        self.snapshots = {} if begin else None

    def equals(self, other: "Store") -> bool:
        """For two built-in states with the same slots."""
        flags = [(x.device, x.touched, x.updates, x.missing_rows, x.lengths(), set(x.values)) for x in (self, other)]
        if self.captured or other.captured or flags[0] != flags[1] or self.device.type == "meta":
            return False
        if self.extra_dims != other.extra_dims or self.names != other.names:
            return False
        return all(_same_bits(value, other.values[name]) for name, value in self.values.items())

    # Other stores

    @classmethod
    def holding(cls, slots: Mapping[str, Slot], device: torch.device, values: Values) -> "Store":
        """A state that came as plain values, and is taken for one update."""
        store = cls(slots, device, values)
        store.touched, store.updates = True, 1
        return store

    def emptied(self) -> "Store":
        other = Store({}, self.device)
        for name, slot in self.slots.items():
            other.declare(name, slot)
        return other

    def showing(self, values: Values) -> "Store":
        """A stand-in that holds other values. Assigning to it changes nothing else."""
        other = Store(self.slots, self.device, map_tensors(lambda tensor: tensor, values))
        other.touched, other.updates = self.touched or self.captured, self.updates
        other.inherit(self.missing_rows, self.extra_dims)
        other.names = self.names
        return other

    def showing_synced(self, values: Values) -> "Store":
        """A stand-in for the values of all ranks, from this store's last sync."""
        other = self.showing(values)
        (other.touched, other._missing_rows), other.holds_all_ranks = self.of_all_ranks, True
        return other

    def copy(self) -> "Store":
        refuse_during_capture(self.device)
        other = self.showing(self.values)
        other.convert(torch.clone)
        return other

    def hand_over(self, other: "Store") -> "Store":
        """One of this store's sharers goes over to `other`, which it returns."""
        self.sharers -= 1
        other.sharers += 1
        return other

    def unclaimed(self) -> "Store":
        """This new store, ready to be handed to its sharers."""
        self.sharers = 0
        return self

    def unshared(self) -> "Store":
        """This store, or for one of several sharers a copy."""
        return self if self.sharers == 1 else self.hand_over(self.copy().unclaimed())

    # Declaring, converting and moving

    def declare(self, name: str, slot: Slot) -> None:
        self.slots[name] = slot
        with torch.inference_mode(False):
            added = fresh({name: slot}, self.device)
        self.values.update(added)
        self.owned.update({name: value for name, value in added.items() if isinstance(value, Tensor)})
        self.stamp = None

    def declare_built_in(self, slots: Mapping[str, Slot]) -> None:
        """Those that follow from a metric's arguments. An unpickled store holds their values already."""
        for name, slot in slots.items():
            if not (slot.lazy or name in self.slots or name in self.values):
                self.declare(name, slot)
        self.slots = {**slots, **self.slots}

    def convert(self, function: Callable[[Tensor], Tensor]) -> None:
        """Replaces every tensor of the state by what `function` makes of it."""
        before = self.values
        with torch.inference_mode(False):
            self.values = map_tensors(function, before)
        self.owned = {
            name: value
            for name, value in self.values.items()
            if isinstance(value, Tensor) and (value is not before[name] or value is self.owned.get(name))
        }

    def cast(self, function: Callable[[Tensor], Tensor]) -> None:
        """Converts the defaults too."""
        self.convert(function)
        self.slots = {name: replace(x, default=map_tensors(function, x.default)) for name, x in self.slots.items()}
        self.stamp = None

    def move(self, device: torch.device, lists_on_cpu: bool = False) -> None:
        if device == self.device:
            return
        refuse_during_capture(device)
        blank = all(slot.zeros or slot.default is None for slot in self.slots.values())
        with torch.inference_mode(False):
            if self.device.type == "meta" or (blank and not (self.touched or self.captured)):
                values = fresh(self.slots, device)
            else:
                values = {
                    name: value if lists_on_cpu and isinstance(value, list) else moved(value, device)
                    for name, value in self.values.items()
                }
        owned = {name: value for name, value in values.items() if isinstance(value, Tensor)}
        self.values, self.owned, self.device = values, owned, device
        self.touched, self.captured = self.touched or self.captured, False
        self._versions = [_version(value) for value in values.values()]  # It is the same state.

    def follow(self, device: torch.device) -> None:
        """Moves a state that has seen nothing to the device of its first batch."""
        if device != self.device and not (self.touched or self.captured):
            self.move(device)

    # Changing the state: `begin_change`, then the writes, then `end_change` or `abandon_change`.

    def begin_change(self) -> None:
        self.open_changes += 1
        self.stamp = None

    def abandon_change(self) -> None:
        """Nothing was written, or all was taken back."""
        self.open_changes -= 1

    def end_change(self, updates: int = 1) -> None:
        self.touched = True
        if not is_dynamo_compiling():  # A counter would recompile the step each time.
            self.updates += updates
            if self.device != CPU and is_capturing(self.device):
                self.captured = True
        self.open_changes -= 1

    def join_small_pieces(self) -> None:
        """Now and then joins the small pieces at the lists' ends, whose bookkeeping would outweigh their contents."""
        for name, pieces in self.values.items():
            if type(pieces) is list and len(pieces) % 64 == 63 and not self.slots[name].added:
                _join_small_tail(pieces)

    def prepare_batch(self, parts: Values, lists_on_cpu: bool) -> Change:
        """The change that adds a batch's own state, whose tensors nobody else holds. A kernel may still add to them."""
        replaced: Values = {}
        combined = {}
        for name, part in parts.items():
            if isinstance(part, list) and name not in self.values:
                replaced[name] = []
            elif isinstance(part, list):
                part = [piece.cpu() for piece in part] if lists_on_cpu and self.device != CPU else part
            elif name not in self.values:
                refuse_during_capture(self.device)  # Each replay would make this state anew.
                with torch.inference_mode(False):
                    replaced[name] = initial(self.slots[name].shaped_for(part), self.device)
            combined[name] = part
        return Change(replaced, combined)

    def prepare_merge(self, other: "Store", lists_on_cpu: bool) -> Change:
        """The change that adds another state with the same slots, which is left as it was."""
        self._give_up_lent()
        replaced, combined = {}, {}
        with torch.inference_mode(False), torch.no_grad():
            for name, theirs in other.values.items():
                ours, reduction = self.values.get(name), self.slots[name].reduction
                if isinstance(ours, list):
                    pieces = theirs if isinstance(theirs, list) else [theirs]
                    combined[name] = self._own_copy(pieces, CPU if lists_on_cpu else self.device)
                    continue
                theirs = moved(map_tensors(Tensor.detach, theirs), self.device)
                if ours is None:
                    replaced[name] = self._own_copy(theirs, self.device)
                elif reduction in IN_PLACE and self.owned.get(name) is ours and _alike(ours, theirs):
                    combined[name] = theirs
                elif reduction == "mean":
                    share = other.updates / max(self.updates + other.updates, 1)
                    replaced[name] = (1 - share) * ours + share * theirs
                else:
                    replaced[name] = self._own_copy(combine(reduction, [ours, theirs]), self.device)
        return Change(replaced, combined)

    def commit(self, change: Change) -> None:
        for name, value in change.replaced.items():
            self._replace(name, value)
        totals, amounts, lists, pieces = [], [], [], []
        for name, part in change.combined.items():
            ours, reduction = self.values[name], self.slots[name].reduction
            if isinstance(part, list):
                lists.append(ours)
                pieces.append(part)
            elif self.device != CPU and reduction == "sum" and _alike(ours, part) and not ours.ndim:
                totals.append(ours)
                amounts.append(part)
            else:
                take_in(ours, part, reduction)
        if totals:
            torch._foreach_add_(totals, amounts)  # One launch for them all.
        if lists:
            # Python cannot deliver Ctrl-C within one built-in call, so lists of scores and labels stay equally long.
            list(map(list.extend, lists, pieces))

    def begin_lazy(self, name: str, slot: Slot) -> None:
        """Makes a lazy state that is still absent."""
        refuse_during_capture(self.device)  # Each replay would make it anew.
        with torch.inference_mode(False):
            self._replace(name, initial(slot, self.device))

    def drop_lazy(self, name: str) -> None:
        self.values.pop(name, None)
        self.owned.pop(name, None)

    def learn_names(self, names: Names) -> None:
        self.names = {**names, **self.names}

    def forget_names(self, kind: str) -> None:
        self.names = {own: names for own, names in self.names.items() if own != kind}

    def note_extra_dims(self) -> None:
        self.extra_dims = True

    def note_other_ranks(self, touched: bool, missing_rows: MissingRows) -> None:
        self.of_all_ranks = touched, missing_rows

    def inherit(self, missing_rows: MissingRows, extra_dims: bool) -> None:
        """What another state knows of its batches, beside their values."""
        if missing_rows != NONE_MISSING:
            self._missing_rows, self.stamp = self._missing_rows.joined(missing_rows), None
        self.extra_dims = self.extra_dims or extra_dims

    @staticmethod
    def _own_copy(value: Any, device: torch.device) -> Any:
        return map_tensors(lambda x: x.detach().to(storage_device(device, x.dtype), copy=True), value)

    def _replace(self, name: str, value: Any) -> None:
        """Sets a state to `value`, which nobody else holds, in place where it fits."""
        own = self.owned.get(name)
        if own is not None and _alike(own, value):
            value = transfer_into(own, value)
        self.values[name] = value
        if isinstance(value, Tensor):
            self.owned[name] = value

    def _put(self, name: str, value: Any) -> None:
        """Sets a state to a copy of `value`."""
        own = self.owned.get(name)
        with torch.inference_mode(False), torch.no_grad():
            self._replace(name, value if own is not None and _alike(own, value) else self._own_copy(value, self.device))

    def reset(self) -> None:
        self._give_up_lent()
        self.begin_change()
        for name, slot in self.slots.items():
            if slot.lazy and not (self.captured and name in self.values):
                self.drop_lazy(name)
            elif slot.default is None:
                self.values[name] = []
            elif slot.zeros and self.values[name] is self.owned.get(name):
                self.values[name].zero_()
            elif slot.zeros and name not in self.owned:
                with torch.inference_mode(False):
                    self._replace(name, initial(slot, self.device))
            else:
                self._put(name, slot.default)
        self.touched, self.updates, self.open_changes, self.extra_dims = False, 0, 0, False
        self._missing_rows, self.names = NONE_MISSING, {}

    def _with_lists(self, values: Values) -> Values:
        """A list that was synced has become one tensor, and must be a list again to grow."""
        is_joined = {name: isinstance(x, Tensor) and self.slots[name].default is None for name, x in values.items()}
        return {name: [x] if is_joined[name] else x for name, x in values.items()}

    def take_as_running(self) -> None:
        """For a stand-in that shows a synced state, which is to be merged with others."""
        self.values, self.touched, self.updates = self._with_lists(self.values), True, max(self.updates, 1)

    def restore(self, saved: "Saved", lists_on_cpu: bool) -> None:
        """Takes copies of the saved values in place of its own."""
        if self.device.type == "meta":
            self.move(CPU)
        with torch.inference_mode(False):
            copies = {
                name: self._own_copy(value, CPU if lists_on_cpu and isinstance(value, list) else self.device)
                for name, value in self._with_lists(saved.values).items()
            }
        self.reset()
        self.begin_change()
        self.commit(Change(copies, {}))
        self.touched, self.updates, self.open_changes = saved.touched, saved.updates, 0
        self.inherit(saved.missing_rows, saved.extra_dims)
        self.learn_names(saved.names or {})

    # A subclass's own code

    def lend(self, name: str) -> Any:
        """A state itself. The user may change it in place, and a reset, merge or load will leave it to them."""
        if not torch.compiler.is_compiling() and name not in self._lent:
            self._lent |= {name}
        return self.values[name]

    def _give_up_lent(self) -> None:
        """A captured CUDA graph needs its addresses more than a user needs an old value."""
        if self._lent and not (self.captured or is_capturing(self.device)):
            self.owned = {name: tensor for name, tensor in self.owned.items() if name not in self._lent}
            self._lent = frozenset()

    def adopt(self, name: str, value: Any) -> None:
        """Sets a state to a copy of another built-in store's. The pieces of a list never change, and so are shared."""
        if isinstance(value, list) and (not value or value[-1].device == self.device):
            self.values[name] = list(value)
        else:
            self._put(name, value)
        self.stamp = None

    def set_updates(self, count: int) -> None:
        self.updates_set_by_hand += count - self.updates
        self.updates, self.touched, self.stamp = count, self.touched or count > 0, None

    def assign(self, name: str, value: Any) -> None:
        self.values[name] = value
        self.stamp = None

    def record_own_update(self, updates_before: int) -> None:
        """A subclass's `update` has run. It counts once, even if it has called a built-in one.

        `updates_before` is without those set by hand, as the `update` may have set more.
        """
        self.begin_change()
        self.updates = updates_before + self.updates_set_by_hand
        self.end_change()

    def refuse_captured_appends(self, owner: str, lengths: Mapping[str, int]) -> None:
        """Takes back what was appended beyond `lengths` while a CUDA graph is being captured, and raises."""
        if lengths and is_capturing(self.device) and self.lengths() != lengths:
            for name, length in lengths.items():
                del self.values[name][length:]
            refuse_growth_during_capture(owner, self.device)

    def tidy(self, lengths: Mapping[str, int], lists_on_cpu: bool) -> None:
        """Copies what was assigned, or appended beyond `lengths`: it may hold a graph, or be a reused buffer."""
        for name, value in self.values.items():
            if isinstance(value, list):
                start, device = lengths.get(name, 0), CPU if lists_on_cpu else None
                value[start:] = map_tensors(lambda x: x.detach().to(device, copy=True), value[start:])  # noqa: B023
            elif isinstance(value, Tensor) and value is not self.owned.get(name):
                if not self.captured:
                    self.owned.pop(name, None)  # The subclass may still hold the old value under another name.
                self._put(name, value)


class Saved(NamedTuple):
    """A state that was read from a checkpoint."""

    values: Values
    touched: bool = False
    updates: int = 0
    missing_rows: MissingRows = NONE_MISSING
    extra_dims: bool = False
    names: Names | None = None


def unpickled_store(saved: Mapping[str, Any]) -> Store:
    """Pickles name this function. The metric then declares its built-in states."""
    if saved["version"] > FORMAT_VERSION:
        problem = f"has format version {saved['version']}, and this release reads up to {FORMAT_VERSION}"
        raise InvalidInputError(f"The pickled metric {problem}: upgrade it.")
    saved = current_pickle(saved)
    slots = {name: Slot(default, reduction, added=True) for name, (default, reduction) in saved["added"].items()}
    # torch.load may have mapped the tensors to another device.
    devices = [value.device for value in saved["values"].values() if isinstance(value, Tensor)]
    store = Store(slots, max(devices, key=CPU.__ne__, default=saved["device"]))
    store.values = saved["values"]
    store.owned = {name: store.values[name] for name in saved["owned"]}
    store.convert(lambda tensor: tensor.clone() if tensor.is_inference() else tensor)
    store.touched, store.updates, store.sharers = saved["touched"], saved["updates"], saved["sharers"]
    store.inherit(MissingRows.from_plain(saved["gaps"]), saved["further_axes"])
    store.names, store._is_unpickled = saved.get("names", {}), True
    return store


def _alike(tensor: Any, value: Any) -> bool:
    return isinstance(value, Tensor) and (tensor.shape, tensor.dtype) == (value.shape, value.dtype)


def _version(value: Any) -> int:
    if isinstance(value, Tensor):
        return 0 if value.is_inference() else value._version
    return len(value) if isinstance(value, list) else 0


def _same_bits(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, list):
        return all(map(_same_bits, ours, theirs))
    return _alike(ours, theirs) and torch.equal(*(x.reshape(-1).view(torch.uint8) for x in (ours, theirs)))
