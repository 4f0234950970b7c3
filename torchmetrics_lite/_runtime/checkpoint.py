"""The saved form of a state: tensors only, with a manifest. docs/checkpoints.md describes it."""

import contextlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._errors import InvalidInputError, warn
from .._state import CPU, Saved, Slot
from .collectives import own_rank
from .ledger import OPTION_NAMES, Ledger

VERSION = 1
MANIFEST = "_manifest"


class Checkpoint(NamedTuple):
    state: Saved
    rank: int  # the one that is to load it
    synced: bool  # whether it holds the rows of all ranks


def _describe(tensor: Tensor) -> list[Any]:
    return [str(tensor.dtype), *tensor.shape]


def _as_json(state: str, item: Any) -> Any:
    with contextlib.suppress(TypeError, ValueError):
        if repr(json.loads(json.dumps(item))) == repr(item):
            return item
    raise TypeError(f"State {state!r} cannot be saved: its items must be tensors or plain JSON, not {item!r:.60}.")


def save(ledger: Ledger) -> dict[str, Tensor]:
    store, names = ledger.store, ledger.persistent
    tensors, lengths, plain = {}, {}, {}
    for name, value in store.values.items():
        if name in names and isinstance(value, list):
            lengths[name] = len(value)
            for index, item in enumerate(value):
                if isinstance(item, Tensor):
                    tensors[f"{name}.{index}"] = item
                else:
                    plain[f"{name}.{index}"] = _as_json(name, item)
        elif name in names:
            tensors[name] = value
    with torch.inference_mode(False):
        tensors = {key: torch.as_tensor(tensor).detach().clone() for key, tensor in tensors.items()}
    # Whichever rank saves a synced state, only one may load it, or its rows would count once per rank.
    synced = ledger.shows_synced_state and ledger.holds_all_ranks
    manifest = {"version": VERSION, "settings": ledger.description, "lists": lengths, "plain": plain}
    manifest |= {"rank": 0 if synced else own_rank(), "synced": synced}
    manifest |= {"touched": synced or not store.is_empty, "updates": store.updates}
    manifest["interrupted"] = store.open_changes > 0
    manifest["tensors"] = {key: _describe(tensor) for key, tensor in tensors.items()}
    return {MANIFEST: torch.tensor(list(json.dumps(manifest).encode()), dtype=torch.uint8, device=CPU), **tensors}


def own_keys(state_dict: Mapping[str, Any], prefix: str, slots: Mapping[str, Slot]) -> list[str]:
    """The keys in a state dict that belong to the state of the metric at `prefix`."""
    names = {MANIFEST, *slots}
    return [key for key in state_dict if key.startswith(prefix) and key[len(prefix) :].partition(".")[0] in names]


def read(ledger: Ledger, state_dict: Mapping[str, Any], prefix: str) -> Checkpoint | None:
    """Checks the entries at `prefix` against the metric that is to load them. None if there are none."""
    owner, slots, settings = ledger.owner, ledger.store.slots, ledger.description
    entries = {key.removeprefix(prefix): state_dict[key] for key in own_keys(state_dict, prefix, slots)}
    if not entries:
        return None
    try:
        manifest = json.loads(bytes(entries[MANIFEST].tolist()))
        if problem := _problem(manifest, entries, slots, settings):
            raise InvalidInputError(f"{owner}: the saved state {problem}. Nothing was loaded.")
        values = {name: entries[name] for name in slots if name in manifest["tensors"]}
        items = {**entries, **manifest.get("plain", {})}
        values |= {name: [items[f"{name}.{i}"] for i in range(length)] for name, length in manifest["lists"].items()}
        state = Saved(values, manifest["touched"], manifest["updates"], manifest.get("interrupted", False))
        return Checkpoint(state, manifest["rank"], manifest.get("synced", False))
    except InvalidInputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError):
        problem = "has no readable manifest: it is damaged, or was not saved by torchmetrics_lite"
        raise InvalidInputError(f"{owner}: the saved state {problem}. Nothing was loaded.") from None


def load(ledger: Ledger, state_dict: Mapping[str, Any], prefix: str) -> None:
    found, rank = read(ledger, state_dict, prefix), own_rank()
    if found is None:
        if ledger.persistent:
            warn(f"{ledger.owner} is persistent, but the state dict holds no state for it, so it keeps its own.")
        return
    ledger.writable_store().restore(found.state if found.rank == rank else Saved({}), ledger.options.compute_on_cpu)
    if found.rank != rank and found.state.touched and not found.synced:
        warn(f"{ledger.owner}: the saved state is rank {found.rank}'s, so rank {rank} starts empty.")


def differences(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> str:
    """Names the settings that differ, or is empty. A setting that is added to a statistic must default to None."""
    keys = ["statistic"] if theirs.get("statistic") != ours.get("statistic") else sorted({*theirs, *ours})
    pairs = [(key, json.dumps(theirs.get(key)), json.dumps(ours.get(key))) for key in keys]
    return ", ".join(f"{key} is {there:.60} there and {here:.60} here" for key, there, here in pairs if there != here)


def _problem(
    manifest: dict[str, Any], entries: Mapping[str, Any], slots: Mapping[str, Slot], settings: Mapping[str, Any]
) -> str | None:
    if manifest["version"] > VERSION:
        return f"has format version {manifest['version']}, and this release reads up to {VERSION}: upgrade it"
    if changed := differences(manifest["settings"], settings):
        return f"was counted under other settings: {changed}"
    for key, described in manifest["tensors"].items():
        if (slot := slots.get(key.partition(".")[0])) is None:
            return f"holds {key!r}, which this metric does not have"
        if not isinstance(entries.get(key), Tensor) or _describe(entries[key]) != described:
            return f"is truncated or was altered: {key!r} should be a {described[0]} tensor of shape {described[1:]}"
        if slot.zeros and slot.default is not None and _describe(slot.default) != described:
            return f"holds {key!r} in shape {described[1:]}, which does not fit this metric"
    return None


def upgraded_pickle(state: dict[str, Any]) -> dict[str, Any]:
    """A pickled metric's attributes. Older pickles hold the ledger's fields among them, and three empty caches."""
    if "_ledger" in state:
        return state
    state = dict(state)
    ledger = {name: state.pop(f"_{name}") for name in ("store", "local", "in_forward", "persistent")}
    ledger |= {name: state.pop(name) for name in OPTION_NAMES}
    for cache in ("_synced", "_computed", "_forward_cache"):
        del state[cache]
    return state | {"_ledger": ledger}
