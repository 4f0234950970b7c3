"""The saved form of a state: tensors only, with a manifest. docs/checkpoints.md describes it."""

import contextlib
import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._errors import InvalidInputError
from .._state import CPU, Slot, Store, Values

VERSION = 1
MANIFEST = "_manifest"


class Saved(NamedTuple):
    values: Values
    rank: int
    touched: bool
    updates: int


def _describe(tensor: Tensor) -> list[Any]:
    return [str(tensor.dtype), *tensor.shape]


def _as_json(state: str, item: Any) -> Any:
    with contextlib.suppress(TypeError, ValueError):
        if repr(json.loads(json.dumps(item))) == repr(item):
            return item
    raise TypeError(f"State {state!r} cannot be saved: its items must be tensors or plain JSON, not {item!r:.60}.")


def save(store: Store, names: Collection[str], settings: Mapping[str, Any], rank: int) -> dict[str, Tensor]:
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
    manifest = {"version": VERSION, "settings": settings, "rank": rank, "lists": lengths, "plain": plain}
    manifest |= {"touched": store.touched or store.captured, "updates": store.updates}
    manifest["tensors"] = {key: _describe(tensor) for key, tensor in tensors.items()}
    return {MANIFEST: torch.tensor(list(json.dumps(manifest).encode()), dtype=torch.uint8, device=CPU), **tensors}


def own_keys(state_dict: Mapping[str, Any], prefix: str, slots: Mapping[str, Slot]) -> list[str]:
    """The keys in a state dict that belong to the state of the metric at `prefix`."""
    names = {MANIFEST, *slots}
    return [key for key in state_dict if key.startswith(prefix) and key[len(prefix) :].partition(".")[0] in names]


def read(owner: str, entries: Mapping[str, Any], slots: Mapping[str, Slot], settings: Mapping[str, Any]) -> Saved:
    """Checks saved entries against the metric that is to load them."""
    try:
        manifest = json.loads(bytes(entries[MANIFEST].tolist()))
        if problem := _problem(manifest, entries, slots, settings):
            raise InvalidInputError(f"{owner}: the saved state {problem}. Nothing was loaded.")
        values = {name: entries[name] for name in slots if name in manifest["tensors"]}
        items = {**entries, **manifest.get("plain", {})}
        values |= {name: [items[f"{name}.{i}"] for i in range(length)] for name, length in manifest["lists"].items()}
        return Saved(values, manifest["rank"], manifest["touched"], manifest["updates"])
    except InvalidInputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError):
        problem = "has no readable manifest: it is damaged, or was not saved by torchmetrics_lite"
        raise InvalidInputError(f"{owner}: the saved state {problem}. Nothing was loaded.") from None


def differences(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> str:
    """Names the settings that differ, or is empty."""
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
