"""The saved form of a state: tensors only, with a manifest. docs/saved_format.md describes it.

Tools such as torch.distributed.checkpoint copy into the state dict of a new metric. So the keys and shapes of the
entries depend only on how a metric was built, except for the items of its lists, for ids that are text, and for
the moments of several outputs.
"""

import contextlib
import json
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._common.devices import CPU, storage_device, transfer
from .._common.errors import InvalidInputError
from .._common.names import clash_of, digest_of
from .._kernels.batch import TABLE
from .._kernels.tally import NAN, TALLY
from .metric_state import MetricState
from .migrations import NANS, PLAIN, current_checkpoint, current_name, current_values, encoded
from .missing_rows import MissingRows
from .ranks import first_rank, own_rank, world_size
from .slots import Slot, initial
from .store import FORMAT_VERSION, Saved

MANIFEST = "_manifest"


class Checkpoint(NamedTuple):
    state: Saved
    rank: int = 0  # the one that is to load it
    loss: str | None = None  # why the state is empty, though the saved one was not


def lost(reason: str) -> Checkpoint:
    return Checkpoint(Saved({}, missing_rows=MissingRows(unconverted=True)), loss=reason)


# Entries


def state_name(key: str) -> str:
    """The state that an entry belongs to. Version 1 put a dot before an item's index."""
    return key.partition(":")[0].partition(".")[0]


def is_entry(state: MetricState, key: str) -> bool:
    return key == MANIFEST or not state.store.slots.keys().isdisjoint({state_name(key), current_name(key)})


def _describe(tensor: Tensor) -> list[Any]:
    return [str(tensor.dtype), *tensor.shape]


def _decoded(tensor: Tensor) -> Any:
    return json.loads(bytes(tensor.tolist()))


def _items(entries: Mapping[str, Tensor], name: str) -> list[Tensor]:
    return [tensor for key, tensor in entries.items() if key.startswith(f"{name}:")]


def _bytes_of_items(entries: Mapping[str, Tensor], name: str) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in _items(entries, name))


def _checksum(entries: Mapping[str, Tensor]) -> int | None:
    """None if the values cannot be read, as on the meta device."""
    checksum = 0
    for key in sorted(entries.keys() - {MANIFEST}):
        tensor = entries[key]
        if type(tensor) is not Tensor or tensor.is_meta or tensor.layout != torch.strided:
            return None
        checksum = zlib.crc32(key.encode(), checksum)
        if tensor.numel():
            flat = tensor.detach().flatten().to(CPU, memory_format=torch.contiguous_format, copy=True)
            checksum = zlib.crc32(flat.view(torch.uint8).numpy().data, checksum)
    return checksum


# Saving


def _as_json(state: str, item: Any) -> Any:
    with contextlib.suppress(TypeError, ValueError):
        if repr(json.loads(json.dumps(item))) == repr(item):
            return item
    raise TypeError(f"State {state!r} cannot be saved: its items must be tensors or plain JSON, not {item!r:.60}.")


def _entries_of_list(name: str, items: list[Any]) -> dict[str, Tensor]:
    entries = {f"{name}:{index}": item.detach().clone() for index, item in enumerate(items) if isinstance(item, Tensor)}
    plain = {index: _as_json(name, item) for index, item in enumerate(items) if not isinstance(item, Tensor)}
    return entries | {f"{name}:{PLAIN}": encoded(plain)} if plain else entries


def _manifest_length(settings: Mapping[str, Any], names: list[str]) -> int:
    """Room for whatever these states may come to hold, in whole KiB. This is format."""
    needed = 384 + len(json.dumps(settings)) + sum(96 + 2 * len(json.dumps(name)) for name in names)
    return 1024 * (needed // 1024 + 1)


def save(state: MetricState) -> dict[str, Tensor]:
    store = state.store
    unused = {name for name, slot in store.slots.items() if not slot.zeros and name not in store.values}
    small = {
        name: store.values[name].tolist()
        for name, slot in store.slots.items()
        if slot.in_manifest and name in store.values and not store.values[name].is_meta and store.values[name].any()
    }
    unused |= {name for name, slot in store.slots.items() if slot.in_manifest}
    names = [name for name in store.slots if name in state.persistent - unused]
    tally, values = None, store.values
    if TABLE in names and "statistic" not in state.config:  # An aggregator's keys stay those of earlier versions.
        names[names.index(TABLE)] = NANS
        tally = [0] * TALLY if store.values[TABLE].is_meta else store.values[TABLE].tolist()
        values = {
            **values,
            NANS: transfer(
                torch.tensor(tally[NAN], dtype=torch.float64, device=CPU), storage_device(store.device, torch.float64)
            ),
        }
    idle = [name for name in names if name not in values]
    entries, described, lengths = {}, {}, {}
    with torch.inference_mode(False):
        for name in names:
            value = values.get(name)
            if isinstance(value, list):
                entries.update(_entries_of_list(name, value))
                lengths[name] = len(value)
                continue
            if name in idle:
                entries[name] = initial(store.slots[name], store.device)
            else:
                entries[name] = torch.as_tensor(value).detach().clone()
            described[name] = _describe(entries[name])
        # Whichever rank saves a synced state, only one may load it, or its rows would count once per rank.
        synced, group = store.holds_all_ranks, state.options.process_group
        missing_rows = (
            MissingRows(store.missing_rows.interrupted) if state.stays_local else store.missing_rows_as_saved(group)
        )
        settings = {key: value for key, value in state.config.items() if value is not None}
        manifest = {
            "version": FORMAT_VERSION,
            "settings": settings,
            "rank": first_rank(group) if synced else own_rank(),
            "synced": synced,
            "touched": store.touched or store.captured,
            "updates": store.updates,
            "gaps": missing_rows.as_plain(),
            "further_axes": store.extra_dims,
            "tensors": described,
            "tally": tally,
            "small": small,
            "names": {kind: digest_of(own) for kind, own in state.names.items() if not store.is_empty},
            "idle": idle,
            "lists": lengths,
            "list_bytes": {name: _bytes_of_items(entries, name) for name in lengths},
            # In one process, users may edit the saved states that they can name.
            "checksum": _checksum(entries) if settings or world_size() > 1 else None,
        }
        length = _manifest_length(settings, names)
        if len(json.dumps(manifest)) > length:  # They get entries of their own, without which the rest still loads.
            entries |= {name: store.values[name].detach().clone() for name in small}
            manifest["small"] = {}
        return {MANIFEST: encoded(manifest, length), **entries}


def entry(state: MetricState, key: str) -> Tensor | None:
    """As `save` would give it, for a key that is no state in use. None for the item of a list."""
    return None if ":" in key else save(state).get(key)


# Reading


def read(state: MetricState, entries: Mapping[str, Any]) -> Checkpoint:
    """Checks a metric's entries, without their prefix, against the metric that is to load them."""
    slots = state.store.slots
    overflow = {name: x for name, x in entries.items() if name in slots and slots[name].in_manifest}
    entries = {name: x for name, x in entries.items() if name not in overflow}
    try:
        as_saved, (manifest, entries) = entries, current_checkpoint(_decoded(entries[MANIFEST]), entries)
        manifest, entries = _with_tally_as_entry(manifest, entries)
        problem = _misfit(manifest, state)
        if problem is None and (loss := _lost_in_copying(manifest, entries, slots)):
            return lost(loss)
        if (problem := problem or _damage(manifest, entries, slots)) is None:
            if manifest["checksum"] is not None and _checksum(as_saved) not in (manifest["checksum"], None):
                return lost("does not match its checksum: it mixes the entries of several ranks, or was altered")
            return _unpacked(manifest, entries, _small_states(manifest, overflow, slots))
    except (AttributeError, KeyError, TypeError, ValueError):
        problem = "has no readable manifest: it is damaged, or was not saved by torchmetrics_lite"
    raise InvalidInputError(f"{state.owner}: the saved state {problem}. Nothing was loaded.")


def _with_tally_as_entry(
    manifest: dict[str, Any], entries: Mapping[str, Any]
) -> tuple[dict[str, Any], Mapping[str, Any]]:
    if manifest.get("tally") is None:
        return manifest, entries
    tally = torch.tensor(manifest["tally"], dtype=torch.int64, device=CPU)
    described = {key: form for key, form in manifest["tensors"].items() if key != NANS} | {TABLE: _describe(tally)}
    return manifest | {"tensors": described}, {**entries, TABLE: tally}


def _lost_in_copying(manifest: Mapping[str, Any], entries: Mapping[str, Any], slots: Mapping[str, Slot]) -> str | None:
    """What the state dict of a new metric had no room for."""
    joined = [name for name in manifest["tensors"] if name in slots and slots[name].default is None]  # by a sync
    lists = [*joined, *(name for name, length in manifest["lists"].items() if length)]
    if lists and not any(name in entries or _items(entries, name) for name in lists):
        return "lacks the items of its lists, which the state dict of a new metric has no keys for"
    for name, slot in slots.items():
        if slot.default is not None and name in manifest["tensors"] and isinstance(entries.get(name), Tensor):
            saved_dtype, default_dtype = manifest["tensors"][name][0], slot.default.dtype
            if entries[name].dtype == default_dtype and saved_dtype != str(default_dtype):
                return f"held {name!r} in {saved_dtype}, but was cast to the default's dtype. Give both one dtype"
    return None


def _small_states(
    manifest: Mapping[str, Any], overflow: Mapping[str, Any], slots: Mapping[str, Slot]
) -> dict[str, Tensor]:
    """Earlier versions lacked them, so they have no entry in a new metric's state dict. They may be absent."""
    saved, found = manifest["small"] | dict(overflow), {}
    for name, slot in slots.items():
        if slot.in_manifest and slot.default is not None and (name in saved or not slot.lazy):
            value = torch.as_tensor(saved.get(name, slot.default), dtype=slot.default.dtype)
            if value.shape != slot.default.shape:
                raise ValueError
            found[name] = value.clone()
    return found


def _unpacked(manifest: Mapping[str, Any], entries: Mapping[str, Any], small: Mapping[str, Tensor]) -> Checkpoint:
    values = {key: entries[key] for key in manifest["tensors"] if ":" not in key and key not in manifest["idle"]}
    for name, length in manifest["lists"].items():
        plain = _decoded(entries[f"{name}:{PLAIN}"]) if f"{name}:{PLAIN}" in entries else {}
        values[name] = [
            plain[index] if index in plain else entries[f"{name}:{index}"] for index in map(str, range(length))
        ]
    values |= small
    values, missing_rows = current_values(manifest, values), MissingRows.from_plain(manifest["gaps"])
    return Checkpoint(
        Saved(
            values, manifest["touched"], manifest["updates"], missing_rows, manifest["further_axes"], manifest["names"]
        ),
        manifest["rank"],
    )


def differences(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> str:
    """Names the settings that differ, or is empty. A setting that is added to a statistic must default to None."""
    keys = ["statistic"] if theirs.get("statistic") != ours.get("statistic") else sorted({*theirs, *ours})
    pairs = [(key, json.dumps(theirs.get(key)), json.dumps(ours.get(key))) for key in keys]
    return ", ".join(f"{key} is {there:.60} there and {here:.60} here" for key, there, here in pairs if there != here)


def _misfit(manifest: Mapping[str, Any], state: MetricState) -> str | None:
    if manifest["version"] > FORMAT_VERSION:
        return f"has format version {manifest['version']}, and this release reads up to {FORMAT_VERSION}: upgrade it"
    if changed := differences(manifest["settings"], state.config):
        return f"was counted under other settings: {changed}"
    if clash := clash_of(manifest["names"], state.declared_names):
        return f"was counted under other names: {clash}"
    return None


def _is_like(slot: Slot, described: list[Any]) -> bool:
    return slot.default is not None and described[0] == str(slot.default.dtype) and slot.takes(described[1:])


def _damage(manifest: Mapping[str, Any], entries: Mapping[str, Any], slots: Mapping[str, Slot]) -> str | None:
    for key in (*manifest["tensors"], *(name for name, length in manifest["lists"].items() if length)):
        if state_name(key) not in slots:
            return f"holds {key!r}, which this metric does not have"
    for key, described in manifest["tensors"].items():
        if not isinstance(entries.get(key), Tensor) or _describe(entries[key]) != described:
            return f"is truncated or was altered: {key!r} should be a {described[0]} tensor of shape {described[1:]}"
        slot = slots[state_name(key)]
        if slot.zeros and slot.default is not None and not _is_like(slot, described):
            return f"holds {key!r} in shape {described[1:]}, which does not fit this metric"
    for name, size in manifest["list_bytes"].items():
        if _bytes_of_items(entries, name) != size:
            return f"is truncated or was altered: the items of {name!r} should take {size:,} bytes"
    return None
