"""What torchmetrics puts in a state dict, and the states of ours that follow from it.

It saves each state under its bare name, a list as a list, and neither settings nor a rank.
tests/interop/test_torchmetrics_state_dicts.py loads what the real package saves.
"""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .._common.devices import CPU
from .._kernels.batch import TABLE
from .._kernels.tally import COUNTED, TALLY
from .._metric_state.checkpoint import Checkpoint, lost
from .._metric_state.metric_state import MetricState
from .._metric_state.migrations import tally_of_values
from .._metric_state.missing_rows import of_unknown_job
from .._metric_state.ranks import world_size
from .._metric_state.slots import Slot, Values
from .._metric_state.store import Saved
from . import torchmetrics_regression
from .torchmetrics_compat import RAW_STATES

_AGGREGATES = ("sum_value", "mean_value", "weight", "max_value", "min_value", "value")
_OUTCOMES = ("tn", "fp", "fn", "tp")
# Their cells among a label's eight: those whose rows lie on one side of both the logit cut and the probability cut.
_CELLS_OF_OUTCOMES = [0, 3, 4, 7]


def is_raw_state(state: MetricState, key: str) -> bool:
    """Whether torchmetrics saves this key for such a metric, beside the states that both declare."""
    if "window" in state.config:  # A running window numbers each state, but saves no place in its ring.
        return re.fullmatch(r"\w+_\d+", key) is not None
    return "statistic" in state.config and (key in RAW_STATES or key in torchmetrics_regression.RAW_STATES)


def are_theirs(state: MetricState, entries: Mapping[str, Any]) -> bool:
    """False also for a state of ours that has lost its manifest."""
    shared_names = state.store.slots.keys() - {TABLE}
    return all(key in shared_names or is_raw_state(state, key) for key in entries)


def rename_held_metric(metric: nn.Module, state_dict: dict[str, Any], prefix: str) -> None:
    """Its MinMaxMetric holds as `_base_metric` what ours holds as `metric`."""
    if metric._modules.keys() == {"metric"}:
        theirs = f"{prefix}_base_metric."
        for key in [key for key in state_dict if key.startswith(theirs)]:
            state_dict[f"{prefix}metric.{key.removeprefix(theirs)}"] = state_dict.pop(key)


def read(state: MetricState, entries: Mapping[str, Any]) -> Checkpoint:
    slots = state.store.slots
    values = {name: _fitted(slots[name], value) for name, value in entries.items() if name in slots}
    raw = {name: value for name, value in entries.items() if name not in slots}
    if TABLE in slots and "statistic" not in state.config:
        aggregates = {name for name in _AGGREGATES if name in slots}
        if aggregates & values.keys() and aggregates - values.keys():
            return lost("is torchmetrics', and holds only a part of the aggregate")
        values |= {name: _widened(values[name]) for name in aggregates & values.keys()}
        if rows := sum(x.numel() for x in values["value"]) if "value" in values else _rows_behind(slots, values):
            values[TABLE] = tally_of_values(torch.zeros((), device=CPU), rows)
    if any(map(_holds_rows, raw.values())) and state.config.get("statistic") in torchmetrics_regression.STATISTICS:
        if (converted := torchmetrics_regression.converted(state.config["statistic"], raw)) is None:
            return lost("is torchmetrics', and lacks what this metric counts")
        values |= converted
    elif any(map(_holds_rows, raw.values())):
        if (table := _table(state.config, raw)) is None:
            return lost("is torchmetrics', and lacks what this metric counts")
        values[TABLE] = table
    touched = any(not _is_default(slots[name], value) for name, value in values.items())
    return Checkpoint(Saved(values, touched, int(touched), of_unknown_job(0, world_size(), touched)))


def _rows_behind(slots: Mapping[str, Slot], values: Values) -> int:
    """It does not count an aggregator's values, so there was at least one unless all states are as they began."""
    return int(any(not _is_default(slots[name], values[name]) for name in values.keys() & set(_AGGREGATES)))


def _fitted(slot: Slot, value: Any) -> Any:
    """A list that was saved while synced is one tensor."""
    if isinstance(value, list):
        return value
    return [value] if slot.default is None else torch.as_tensor(value)


def _widened(value: Any) -> Any:
    if isinstance(value, list):
        return [torch.atleast_1d(item).to(CPU).double() for item in value]
    return value.to(CPU).double().reshape(())


def _holds_rows(value: Any) -> bool:
    return bool(value.any()) if isinstance(value, Tensor) else bool(value)


def _is_default(slot: Slot, value: Any) -> bool:
    if isinstance(value, list) or slot.default is None:
        return not len(value)
    return value.shape == slot.default.shape and bool((value.to(CPU) == slot.default.to(CPU)).all())


def _table(settings: Mapping[str, Any], raw: Mapping[str, Any]) -> Tensor | None:
    """A tally and a table of counts. Curves have none: torchmetrics has put their scores on a scale of its own."""
    if settings.get("statistic") not in ("ClassCounts", "GroupCounts", "ConfusionTable"):
        return None
    if not all(isinstance(x, Tensor) and not x.is_floating_point() for x in raw.values()):
        return None
    counts: Values = {name: x.to(CPU, torch.int64) for name, x in raw.items()}
    classes, multiclass = settings.get("groups") or settings["classes"] or 1, settings["task"] == "multiclass"
    if settings["statistic"] == "ConfusionTable":
        matrix = counts.get("confmat")
        return _tallied(matrix, matrix.sum()) if matrix is not None and matrix.shape == (classes, classes) else None
    outcomes = _outcomes(counts, classes, multiclass)
    if outcomes is None:
        return None
    if not multiclass:
        cells = outcomes.new_zeros(classes, 8)
        cells[:, _CELLS_OF_OUTCOMES] = outcomes
        return _tallied(cells, outcomes.sum())
    _, fp, fn, tp = outcomes.unbind(1)
    if fp.sum() != fn.sum():  # Older releases counted each of the top k as a prediction.
        return None
    return _tallied(torch.stack([tp, fp, fn], 1), (tp + fn).sum())


def _outcomes(counts: Mapping[str, Tensor], classes: int, multiclass: bool) -> Tensor | None:
    """TN, FP, FN and TP in a row for each class. A multiclass micro average has kept only their sums."""
    if counts.keys() == set(_OUTCOMES) and all(x.shape == (classes,) for x in counts.values()):
        return torch.stack([counts[name] for name in _OUTCOMES], 1)
    if (matrix := counts.get("confmat")) is None:
        return None
    if not multiclass:
        return matrix.reshape(classes, 4) if matrix.shape[-2:] == (2, 2) and matrix.numel() == 4 * classes else None
    if matrix.shape != (classes, classes):
        return None
    tp = matrix.diagonal()
    fp, fn = matrix.sum(0) - tp, matrix.sum(1) - tp
    return torch.stack([matrix.sum() - tp - fp - fn, fp, fn, tp], 1)


def _tallied(cells: Tensor, rows: Tensor) -> Tensor:
    tally = cells.new_zeros(TALLY)
    tally[COUNTED] = rows
    return torch.cat([tally, cells.flatten()])
