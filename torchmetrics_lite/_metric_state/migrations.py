"""From each earlier format version to the next. docs/saved_format.md says how they differ."""

import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._common.devices import CPU
from .._kernels.batch import TABLE
from .._kernels.kept_scores.narrowing import with_narrow_rows
from .._kernels.tally import COUNTED, NAN, NOT_BINARY, ROWS_PER_NAN, TALLY, WEIGHED
from .missing_rows import NONE_MISSING, of_unknown_job
from .ranks import world_size

PLAIN = "json"  # in place of an index: the entry with those items of a list that are not tensors
NANS = "_nans"  # an aggregator's entry for its NaN values. The rest of its tally is in the manifest.
Entries = Mapping[str, Any]


def encoded(value: Any, length: int = 0) -> Tensor:
    return torch.tensor(list(json.dumps(value).encode().ljust(length)), dtype=torch.uint8, device=CPU)


def _from_version_1(manifest: dict[str, Any], entries: Entries) -> tuple[dict[str, Any], Entries]:
    """Its manifest described each item of a list, and held those that are not tensors."""
    renamed = {key.replace(".", ":"): tensor for key, tensor in entries.items()}
    for name in manifest["lists"]:
        keys = {key.partition("."): item for key, item in manifest.get("plain", {}).items()}
        if plain := {index: item for (state, _, index), item in keys.items() if state == name}:
            renamed[f"{name}:{PLAIN}"] = encoded(plain)
    described = {key.replace(".", ":"): description for key, description in manifest["tensors"].items()}
    added = {"synced": False, "interrupted": False, "idle": [], "list_bytes": {}, "checksum": None}
    return added | manifest | {"version": 2, "tensors": described}, renamed


def _values_seen(values: Mapping[str, Any], updates: int) -> dict[str, float]:
    """An aggregator did not count its values. They are taken for enough to outweigh the NaN ones, as they did then."""
    nans = values.get(NANS)
    if not isinstance(nans, Tensor) or nans.numel() != 1 or nans.is_meta:
        return {}
    return {"_values_seen": max(float(updates), ROWS_PER_NAN * float(nans))}


def _without_padding(values: Mapping[str, Any]) -> dict[str, Any]:
    """Exact match took an example that was ignored throughout for a match. Those beyond the counted rows were such.

    That finds them all where an example is one row. The sums are (examples, matches, weighted examples) for each
    reading; a loss whose sums have that shape has no more examples than rows.
    """
    sums, table = values.get("_sums"), values.get("_table")
    if sums is None or table is None or sums.shape != (2, 3) or sums.is_meta or sums[0, 2]:
        return dict(values)
    padding = (sums[0, 0] - table[COUNTED]).clamp(min=0)
    return {**values, "_sums": sums - padding * sums.new_tensor([1, 1, 0])}


def current_values(manifest: Mapping[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    """Of a checkpoint whose entries were found whole."""
    if str(manifest["settings"].get("statistic")).startswith("UnweightedScores"):  # Up to version 3 rows were whole.
        return with_narrow_rows(values)
    return _without_padding(values) if "counted_padding" in manifest else values


def _from_version_2(manifest: dict[str, Any], entries: Entries) -> dict[str, Any]:
    missing_rows = (
        NONE_MISSING if manifest["synced"] else of_unknown_job(manifest["rank"], world_size(), manifest["touched"])
    )
    added = {
        "gaps": missing_rows._replace(interrupted=manifest["interrupted"]).as_plain(),
        "numbers": _values_seen(entries, manifest["updates"]),
        "further_axes": manifest.get("further_axes", False),
        "counted_padding": True,
    }
    return manifest | added | {"version": 3}


def current_name(state: str) -> str:
    """An aggregator's two counts have become a tally."""
    return TABLE if state in (NANS, "_values_seen") else state


def tally_of_values(nans: Tensor, seen: Tensor | float) -> Tensor:
    """For an aggregator that kept none. It is not known that its values were 0 or 1, or that their weights were 1."""
    tally = nans.new_zeros(TALLY, dtype=torch.int64)
    tally[NAN], tally[COUNTED] = nans, seen - nans
    tally[NOT_BINARY] = tally[WEIGHED] = tally[COUNTED].clone()
    return tally


def _from_version_3(manifest: dict[str, Any], entries: Entries) -> dict[str, Any]:
    seen = manifest["numbers"].get("_values_seen")
    tally = None if seen is None else tally_of_values(entries[NANS], seen).tolist()
    return manifest | {"version": 4, "tally": tally, "small": {}, "names": {}}


def current_checkpoint(manifest: dict[str, Any], entries: Entries) -> tuple[dict[str, Any], Entries]:
    if manifest["version"] == 1:
        manifest, entries = _from_version_1(manifest, entries)
    if manifest["version"] == 2:
        manifest = _from_version_2(manifest, entries)
    if manifest["version"] == 3:
        manifest = _from_version_3(manifest, entries)
    return manifest, entries


def _pickle_from_version_2(saved: Mapping[str, Any]) -> Mapping[str, Any]:
    values = _without_padding(saved["values"])
    counted = {name: values[NANS].new_full((), x) for name, x in _values_seen(values, saved["updates"]).items()}
    missing_rows = NONE_MISSING._replace(interrupted=saved["interrupted"]).as_plain()
    return {
        **saved,
        "version": 3,
        "values": values | counted,
        "owned": [*saved["owned"], *counted],
        "gaps": missing_rows,
    }


def _pickle_from_version_3(saved: Mapping[str, Any]) -> Mapping[str, Any]:
    values, owned = dict(saved["values"]), saved["owned"]
    if "_values_seen" in values:
        values[TABLE] = tally_of_values(values.pop(NANS), values.pop("_values_seen"))
        owned = [*(name for name in owned if name in values), TABLE]
    return {**saved, "version": 4, "values": values, "owned": owned}


def current_pickle(saved: Mapping[str, Any]) -> Mapping[str, Any]:
    """Of a store."""
    if saved["version"] == 2:
        saved = _pickle_from_version_2(saved)
    return _pickle_from_version_3(saved) if saved["version"] == 3 else saved
