"""Combines states across the ranks of torch.distributed.

A sync opens with a handshake of fixed size, so it is safe whatever the ranks hold. Only ranks that agree go on to
collectives whose sizes depend on their states.
"""

import functools
import hashlib
import json
import math
import operator
import pickle
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from .._common.devices import CPU, storage_device
from .._common.errors import warn
from .._common.names import Names
from .._common.nested import map_leaves, map_tensors
from . import agreement
from .missing_rows import NONE_MISSING, MissingRows
from .ranks import world_size
from .slots import Slot, Values, combine, initial
from .store import Store

# The handshake's bytes: a greeting, a digest of what must agree, and a byte of flags for each of the first states.
_GREETING = b"metrics1"
_DIGEST_END = len(_GREETING) + hashlib.sha256().digest_size
_FLAGS = 1024
_AS_DECLARED, _EXTRA_DIMS, _TOUCHED, _MISSING_ROWS = 1, 2, 4, 8

PATIENCE = 30  # seconds
_TO_MEET = (
    "Every rank must call compute, and since the last call every rank must have updated, or none. "
    "For this rank's own result, set sync_on_compute=False."
)
_SUMMABLE = (torch.int64, torch.float64, torch.float32)
_ALIGNMENT = 16  # bytes, enough for any dtype


def _wire(group: Any, devices: Sequence[torch.device]) -> torch.device:
    """The device of the group's collectives, given those of the states.

    A rank that saw nothing may still hold its state on the CPU. It uses the group's own device, or the current one.
    """
    kinds = [pair.partition(":")[0] for pair in dist.get_backend_config(group).split(",")]
    if "cpu" in kinds:
        return CPU
    bound: torch.device | None = getattr(group or dist.group.WORLD, "bound_device_id", None)
    return next((device for device in devices if device.type in kinds), bound or torch.device(kinds[0]))


class Contribution(NamedTuple):
    """A state on its way to the other ranks."""

    slots: Mapping[str, Slot]
    values: Values
    device: torch.device  # the metric's
    back_on_cpu: bool = False  # whether the combined state belongs on the CPU instead
    config: Mapping[str, Any] | None = None  # what must be the same on every rank, as JSON
    owner: str = "Metric"  # for messages
    store: Store | None = None  # It learns what the other ranks know of their batches.
    names: Names | None = None  # A rank without them goes with any.

    @property
    def destination(self) -> torch.device:
        return CPU if self.back_on_cpu else self.device


class _State(NamedTuple):
    """One state of a part."""

    contribution: Contribution
    name: str
    slot: Slot
    value: Any  # None for a lazy state that this rank has not needed

    @property
    def is_as_declared(self) -> bool:
        """Whether a lazy state is still absent, or another still has its default's shape and dtype."""
        default, value = self.slot.default, self.value
        if self.slot.lazy:
            return value is None
        if default is None or self.slot.reduction == "cat" or not isinstance(value, Tensor):
            return False
        return (value.shape, value.dtype) == (default.shape, default.dtype)

    @property
    def flags(self) -> int:
        flags, store = _AS_DECLARED if self.is_as_declared else 0, self.contribution.store
        if store is None:
            return flags
        notes = {
            _EXTRA_DIMS: store.extra_dims,
            _TOUCHED: not store.is_empty,
            _MISSING_ROWS: store.missing_rows != NONE_MISSING,
        }
        return flags | sum(flag for flag, holds in notes.items() if holds)


class _Channel(NamedTuple):
    """The way to the other ranks."""

    group: Any
    device: torch.device
    gather: Callable[..., list[Tensor]] | None  # a user's `dist_sync_fn`

    def all_gather(self, ours: Tensor) -> list[Tensor]:
        """Every rank's tensor. All must have one shape and dtype."""
        if self.gather is not None:
            return list(self.gather(ours, group=self.group))
        received = [torch.empty_like(ours) for _ in range(world_size(self.group))]
        dist.all_gather(received, ours, group=self.group)
        return received

    def meet(self, ours: Tensor, owner: str) -> list[Tensor]:
        """As `all_gather`, for the first collective, at which a rank may never arrive."""
        if self.gather is not None:
            return self.all_gather(ours)
        received = [torch.empty_like(ours) for _ in range(world_size(self.group))]
        try:
            _wait_for(dist.all_gather(received, ours, group=self.group, async_op=True), owner)
        except RuntimeError as error:
            raise RuntimeError(f"{owner}: the other ranks did not join its sync. {_TO_MEET}") from error
        return received


def _wait_for(collective: Any, owner: str) -> None:
    """It polls, as a wait with a time limit would end NCCL's group."""
    start = time.monotonic()
    while not collective.is_completed():
        if (waited := time.monotonic() - start) > PATIENCE:
            warn(f"{owner}: it has waited {PATIENCE} s for the other ranks to join its sync. {_TO_MEET}")
            break
        time.sleep(min(waited / 20, 0.05))
    collective.wait()


def synchronise(
    contributions: Sequence[Contribution], group: Any, gather: Callable[..., list[Tensor]] | None
) -> list[Values]:
    """Each part's state over all ranks, at the part's destination. The local states stay as they are.

    If the ranks' parts differ in number, description or declared states, every rank raises.
    """
    places = [(index, name) for index, contribution in enumerate(contributions) for name in sorted(contribution.slots)]
    states = [_entry_of(contributions[index], name) for index, name in places]
    devices = [contribution.device for contribution in contributions]
    # A user's gather gets what a lone metric would give it. Members that have seen nothing may still be on the CPU.
    wire = _wire(group, devices) if gather is None else next((device for device in devices if device != CPU), CPU)
    channel = _Channel(group, wire, gather)
    synced: list[Values] = [{} for _ in contributions]
    with torch.inference_mode(False):
        as_declared = _shake_hands(contributions, states, channel)
        for (index, name), value in zip(places, _reduce(states, as_declared, channel)):
            if value is not None:
                synced[index][name] = map_tensors(functools.partial(_deliver, contributions[index].destination), value)
    return synced


def gather_tensors(tensor: Tensor, group: Any) -> list[Tensor]:
    """Every rank's tensor, whatever its shape, on the device of this rank's, which is among them itself."""
    ranks = _gather_ragged([tensor.detach()], _Channel(group, _wire(group, [tensor.device]), None))
    own = dist.get_rank(group)
    return [tensor if rank == own else theirs.to(tensor.device) for rank, (theirs,) in enumerate(ranks)]


def _entry_of(contribution: Contribution, name: str) -> _State:
    return _State(
        contribution, name, contribution.slots[name], map_tensors(Tensor.detach, contribution.values.get(name))
    )


def _deliver(device: torch.device, tensor: Tensor) -> Tensor:
    return tensor.to(storage_device(device, tensor.dtype))


def _shake_hands(
    contributions: Sequence[Contribution], states: Sequence[_State], channel: _Channel
) -> list[bool] | None:
    """Raises unless all ranks agree. Tells for each state whether it is known to be as declared on every rank.

    None means that a user's `dist_sync_fn` does more than gather, so that nothing can be learnt through it.
    """
    terms = [
        {**(contribution.config or {}), **agreement.declaration(contribution.slots)} for contribution in contributions
    ]
    names = [dict(contribution.names or {}) for contribution in contributions]
    digest = hashlib.sha256(json.dumps([terms, names], sort_keys=True).encode()).digest()
    flags = bytes(state.flags for state in states[:_FLAGS]).ljust(_FLAGS, b"\0")
    greeting = _from_bytes(_GREETING + digest + flags, channel.device)
    replies = [_to_bytes(reply) for reply in channel.meet(greeting, contributions[0].owner)]
    if channel.gather is not None and not all(reply.startswith(_GREETING) for reply in replies):
        for store in filter(None, (contribution.store for contribution in contributions)):
            store.note_other_ranks(not store.is_empty, store.missing_rows.without_shares())
        return None
    if any(reply[:_DIGEST_END] != _GREETING + digest for reply in replies):
        owners = [contribution.owner for contribution in contributions]
        agreement.require_agreement(_gather_ragged(json.loads(json.dumps([*zip(owners, terms, names)])), channel))
    of_ranks = list(zip(*(reply[_DIGEST_END : _DIGEST_END + len(states)] for reply in replies)))
    _share_notes(contributions, states, of_ranks, channel)
    return [all(own & _AS_DECLARED for own in flags) for flags in of_ranks] + [False] * (len(states) - len(of_ranks))


def _share_notes(
    contributions: Sequence[Contribution],
    states: Sequence[_State],
    of_ranks: Sequence[Sequence[int]],
    channel: _Channel,
) -> None:
    """Tells each store what all ranks know. Gaps are rare, so they travel only if a flag says that there are any."""
    any_rank = {id(state.contribution): functools.reduce(operator.or_, flags) for state, flags in zip(states, of_ranks)}
    stores = [
        (contribution.store, any_rank.get(id(contribution), _TOUCHED))
        for contribution in contributions
        if contribution.store is not None
    ]
    missing_rows = [[store.missing_rows for store, _ in stores]]
    if len(states) > len(of_ranks) or any(flags & _MISSING_ROWS for _, flags in stores):
        missing_rows = _gather_ragged(missing_rows[0], channel)
    for (store, flags), of_each in zip(stores, zip(*missing_rows)):
        store.note_other_ranks(bool(flags & _TOUCHED), functools.reduce(MissingRows.joined, of_each))
        if flags & _EXTRA_DIMS:
            store.note_extra_dims()


def _reduce(states: Sequence[_State], as_declared: Sequence[bool] | None, channel: _Channel) -> list[Any]:
    """Each state over all ranks, or None for a lazy one that no rank has."""
    if as_declared is None:
        return [_reduce_by_user(state, channel) for state in states]
    found: dict[int, Any] = {}
    sums: dict[torch.dtype, dict[int, _State]] = {}
    ragged: dict[int, _State] = {}
    for index, state in enumerate(states):
        slot = state.slot
        has_one_form = as_declared[index] or (slot.lazy and slot.has_fixed_shape and index < _FLAGS)
        if slot.lazy and as_declared[index]:
            found[index] = None
        elif not has_one_form or slot.default is None:
            ragged[index] = state
        elif channel.gather is not None:
            found[index] = _reduce_by_user(state, channel)
        elif slot.reduction == "sum" and slot.default.dtype in _SUMMABLE:
            sums.setdefault(slot.default.dtype, {})[index] = state
        else:
            ragged[index] = state
    for alike in sums.values():
        found.update(zip(alike, _reduce_sums(list(alike.values()), channel)))
    if ragged:
        found.update(zip(ragged, _reduce_ragged(list(ragged.values()), channel)))
    return [found[index] for index in range(len(states))]


def _reduce_sums(states: Sequence[_State], channel: _Channel) -> list[Tensor]:
    """Sums of one dtype, in one all-reduce."""
    pieces = [_value_or_default(state, channel.device).to(channel.device) for state in states]
    total = torch.cat([piece.flatten() for piece in pieces])
    dist.all_reduce(total, group=channel.group)
    return [flat.view(piece.shape) for flat, piece in zip(total.split([piece.numel() for piece in pieces]), pieces)]


def _reduce_ragged(states: Sequence[_State], channel: _Channel) -> list[Any]:
    """States of any form, in two all-gathers."""
    ranks = _gather_ragged([_joined(state.slot, state.value) for state in states], channel)
    return [_combined(state, values) for state, values in zip(states, zip(*ranks))]


def _reduce_by_user(state: _State, channel: _Channel) -> Any:
    """One state, handed as it is to a user's `dist_sync_fn`."""
    slot, device = state.slot, channel.device
    value = map_tensors(functools.partial(_deliver, device), _joined(slot, _value_or_default(state, device)))
    if isinstance(value, list):
        if not value and slot.reduction == "cat":
            value = [torch.empty(0, device=device)]
        return _combined(state, [[piece for item in value for piece in channel.all_gather(item) if piece.numel()]])
    whole = _combined(state, channel.all_gather(value))
    return None if slot.lazy and not whole.any() else whole


def _value_or_default(state: _State, device: torch.device) -> Any:
    return initial(state.slot, device) if state.value is None else state.value


def _joined(slot: Slot, value: Any) -> Any:
    """A state as it is sent. Pieces that do not join go as they are, so that every rank finds the fault."""
    if not isinstance(value, list):
        return None if value is None else torch.as_tensor(value)
    if slot.reduction != "cat" or not all(isinstance(piece, Tensor) for piece in value):
        return value
    return [combine("cat", value)] if len({piece.shape[1:] for piece in value}) == 1 else value


def _combined(state: _State, ranks: Sequence[Any]) -> Any:
    """One value out of each rank's."""
    reduction = state.slot.reduction
    agreement.check_shapes(state.contribution.owner, state.name, state.slot, ranks)
    present = [value for value in ranks if value is not None]
    if not present:
        return None
    whole = combine(reduction, present)
    # As in torchmetrics, a list that is reduced by "cat" reaches `compute` as one tensor.
    return combine("cat", whole) if reduction == "cat" and isinstance(whole, list) and whole else whole


class _Place(NamedTuple):
    """Where a tensor lies in a rank's bytes."""

    start: int
    shape: torch.Size
    dtype: torch.dtype


def _gather_ragged(values: list[Any], channel: _Channel) -> list[list[Any]]:
    """Every rank's values, whose lengths, shapes and dtypes may all differ."""
    payload, places = _pack(values, channel.device)
    size = sum(map(len, payload))
    # The places follow the tensors as bytes. `all_gather_object` would send them through the current GPU.
    payload.append(_from_bytes(pickle.dumps(places), channel.device))
    own_end = size + len(payload[-1])
    spans = torch.stack(channel.all_gather(torch.tensor([size, own_end], device=channel.device))).tolist()
    longest = _ALIGNMENT * math.ceil(max(end for _, end in spans) / _ALIGNMENT)
    padding = torch.zeros(longest - own_end, dtype=torch.uint8, device=channel.device)
    received = channel.all_gather(torch.cat([*payload, padding]))
    return [_unpack(pickle.loads(_to_bytes(raw[start:end])), raw) for (start, end), raw in zip(spans, received)]


def _pack(values: list[Any], device: torch.device) -> tuple[list[Tensor], list[Any]]:
    """The aligned bytes of each tensor in `values`, and `values` with a `_Place` for each tensor."""
    payload: list[Tensor] = []
    size = 0

    def place(tensor: Tensor) -> _Place:
        nonlocal size
        raw = tensor.to(device).contiguous().view(-1).view(torch.uint8) if tensor.numel() else torch.empty(0)
        payload.append(torch.nn.functional.pad(raw.to(device, torch.uint8), (0, -len(raw) % _ALIGNMENT)))
        start, size = size, size + len(payload[-1])
        return _Place(start, tensor.shape, tensor.dtype)

    return payload, map_tensors(place, values)


def _unpack(places: list[Any], raw: Tensor) -> Any:
    def tensor_at(place: _Place) -> Tensor:
        return raw[place.start :].view(place.dtype)[: math.prod(place.shape)].view(place.shape)

    return map_leaves(tensor_at, places, _Place)


def _from_bytes(data: bytes, device: torch.device) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8).to(device)


def _to_bytes(tensor: Tensor) -> bytes:
    return tensor.to(CPU, torch.uint8).numpy().tobytes()
