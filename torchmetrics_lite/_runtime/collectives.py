"""Combines states across the ranks of torch.distributed."""

import math
import pickle
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from .._state import CPU, Part, Slot, Values, combine, initial, map_tensors, storage_device


def initialized() -> bool:
    return dist.is_available() and dist.is_initialized()


def world_size(group: Any = None) -> int:
    return dist.get_world_size(group) if initialized() else 1


def own_rank() -> int:
    return dist.get_rank() if initialized() else 0


def _wire(group: Any, devices: Sequence[torch.device]) -> torch.device:
    """The device of the group's collectives, given those of the states.

    A rank that saw nothing may still hold its state on the CPU. It uses the group's own device, or the current one.
    """
    kinds = [pair.partition(":")[0] for pair in dist.get_backend_config(group).split(",")]
    if "cpu" in kinds:
        return CPU
    bound: torch.device | None = getattr(group or dist.group.WORLD, "bound_device_id", None)
    return next((device for device in devices if device.type in kinds), bound or torch.device(kinds[0]))


def synchronise(parts: Sequence[Part], group: Any, gather: Callable[..., list[Tensor]] | None) -> list[Values]:
    """Each part's state over all ranks, at the part's destination. The local states stay as they are."""
    named = [(index, name) for index, part in enumerate(parts) for name in part.slots]
    slots = [parts[index].slots[name] for index, name in named]
    local = [map_tensors(Tensor.detach, parts[index].values.get(name)) for index, name in named]
    devices = [parts[index].destination for index, _ in named]
    with torch.inference_mode(False):
        if gather is None:
            found = _reduce(slots, local, group, _wire(group, [part.device for part in parts]))
        else:
            found = [_reduce_with(gather, *state, group) for state in zip(slots, local, devices)]
        synced: list[Values] = [{} for _ in parts]
        for (index, name), value, device in zip(named, found, devices):
            if value is not None:
                synced[index][name] = map_tensors(lambda x: x.to(storage_device(device, x.dtype)), value)  # noqa: B023
    return synced


def _reduce(slots: list[Slot], local: list[Any], group: Any, wire: torch.device) -> list[Any]:
    """One all-reduce per dtype for the sums, then one ragged gather for whatever is left."""
    sums = {i: slot.default for i, slot in enumerate(slots) if slot.reduction == "sum" and slot.default is not None}
    sums = {i: zero for i, zero in sums.items() if zero.dtype in (torch.int64, torch.float64, torch.float32)}
    fits = {i: isinstance(x := local[i], Tensor) and (x.shape, x.dtype) == (y.shape, y.dtype) for i, y in sums.items()}
    # The first collective also tells which lazy sums exist, and which sums have left their declared shape or dtype.
    unusual = dict.fromkeys(sums, 0)
    found: dict[int, Any] = {}
    dtypes = sorted({zero.dtype for zero in sums.values()}, key=str, reverse=True)
    for dtype in dtypes:
        chosen = [i for i, zero in sums.items() if zero.dtype == dtype and slots[i].lazy == bool(unusual[i])]
        pieces = [(local[i] if fits[i] else torch.zeros_like(sums[i])).to(wire).flatten() for i in chosen]
        if dtype == dtypes[0]:
            pieces.append(torch.tensor([fits[i] == slots[i].lazy for i in sums], dtype=dtype, device=wire))
        if not pieces:
            continue
        total = torch.cat(pieces)
        dist.all_reduce(total, group=group)
        totals = total.split([len(piece) for piece in pieces])
        if dtype == dtypes[0]:
            unusual = dict(zip(sums, totals[-1].tolist()))
        found |= {i: x.view(sums[i].shape) for i, x in zip(chosen, totals) if slots[i].lazy or not unusual[i]}
    if rest := [i for i, slot in enumerate(slots) if i not in found and not slot.lazy]:
        ranks = _gather([_joined(slots[i], local[i]) for i in rest], group, wire)
        found |= {i: _finish(slots[i], [rank[k] for rank in ranks]) for k, i in enumerate(rest)}
    return [found.get(i) for i in range(len(slots))]


def _joined(slot: Slot, value: Any) -> Any:
    if isinstance(value, list) and value and slot.reduction == "cat":
        return [combine("cat", value)]
    return value if isinstance(value, list) else torch.as_tensor(value)


def _finish(slot: Slot, parts: list[Any]) -> Any:
    whole = combine(slot.reduction, parts)
    # As in torchmetrics, a list that is reduced by "cat" reaches `compute` as one tensor.
    return combine("cat", whole) if slot.reduction == "cat" and isinstance(whole, list) and whole else whole


class _Place(NamedTuple):
    """Where a tensor lies in a rank's bytes."""

    start: int
    shape: torch.Size
    dtype: torch.dtype


def _gather(values: list[Any], group: Any, wire: torch.device) -> list[list[Any]]:
    """Every rank's values, whose lengths, shapes and dtypes may all differ."""
    payload: list[Tensor] = []
    size = 0

    def pack(tensor: Tensor) -> _Place:
        nonlocal size
        raw = tensor.to(wire).contiguous().view(-1).view(torch.uint8) if tensor.numel() else torch.empty(0)
        payload.append(torch.nn.functional.pad(raw.to(wire, torch.uint8), (0, -len(raw) % 16)))
        size += len(payload[-1])
        return _Place(size - len(payload[-1]), tensor.shape, tensor.dtype)

    def unpack(place: Any, raw: Tensor) -> Any:
        if isinstance(place, list):
            return [unpack(item, raw) for item in place]
        if not isinstance(place, _Place):
            return place
        return raw[place.start :].view(place.dtype)[: math.prod(place.shape)].view(place.shape)

    # The places follow the tensors as bytes. `all_gather_object` would send them through the current GPU.
    places = pickle.dumps(map_tensors(pack, values))
    payload.append(torch.frombuffer(bytearray(places), dtype=torch.uint8).to(wire))
    spans = torch.stack(_all_gather(torch.tensor([size, size + len(places)], device=wire), group)).tolist()
    longest = 16 * math.ceil(max(end for _, end in spans) / 16)
    padding = torch.zeros(longest - size - len(places), dtype=torch.uint8, device=wire)
    received = _all_gather(torch.cat([*payload, padding]), group)
    return [
        unpack(pickle.loads(raw[start:end].cpu().numpy().tobytes()), raw) for (start, end), raw in zip(spans, received)
    ]


def _all_gather(ours: Tensor, group: Any) -> list[Tensor]:
    received = [torch.empty_like(ours) for _ in range(world_size(group))]
    dist.all_gather(received, ours, group=group)
    return received


def _reduce_with(gather: Callable[..., list[Tensor]], slot: Slot, value: Any, device: torch.device, group: Any) -> Any:
    """One state through a user's `dist_sync_fn`."""
    value = _joined(slot, initial(slot, device) if value is None else value)
    if isinstance(value, list):
        items = value or [torch.empty(0, device=device)] * (slot.reduction == "cat")
        return _finish(slot, [[x for item in items for x in gather(item, group=group) if x.numel()]])
    whole = _finish(slot, gather(value, group=group))
    return None if slot.lazy and not whole.any() else whole
