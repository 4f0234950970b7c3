"""The states of ours that follow from those of torchmetrics' regression metrics."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._common.devices import CPU
from .._kernels.batch import BY_OUTPUT, KEPT_PAIRS, MOMENTS, TABLE
from .._kernels.moments import columns
from .._kernels.tally import COUNTED, TALLY
from .._metric_state.slots import Values

STATISTICS = ("PairMoments", "KeptPairs")
# Pearson's "var" and "corr" are sums about the means, as our spreads are.
_PEARSON = {
    "n_total": columns.COUNT,
    "mean_x": columns.PREDS_MEAN,
    "mean_y": columns.TARGET_MEAN,
    "var_x": columns.PREDS_SPREAD,
    "var_y": columns.TARGET_SPREAD,
    "corr_xy": columns.JOINT_SPREAD,
}
_ERRORS = {"total": columns.COUNT, "sum_squared_error": columns.SQUARED_ERROR, "sum_abs_error": columns.ABSOLUTE_ERROR}
RAW_STATES = frozenset({*_PEARSON, *_ERRORS, "max_abs_dev_x", "max_abs_dev_y", "sum_error", "residual"})


def _tally(rows: Tensor | int) -> Tensor:
    tally = torch.zeros(TALLY, dtype=torch.int64, device=CPU)
    tally[COUNTED] = rows
    return tally


def _known_columns(sums: Mapping[str, Tensor]) -> dict[int, Tensor]:
    if sums.keys() >= {"total", "sum_squared_error", "sum_error", "residual"}:  # R²'s two "errors" are of the target.
        mean = sums["sum_error"] / sums["total"]
        spread = sums["sum_squared_error"] - mean * sums["sum_error"]
        known = {columns.TARGET_MEAN: mean, columns.TARGET_SPREAD: spread, columns.SQUARED_ERROR: sums["residual"]}
        return known | {columns.COUNT: sums["total"]}
    return {column: sums[name] for name, column in (_PEARSON | _ERRORS).items() if name in sums}


def _kept_pairs(raw: Mapping[str, Any]) -> Values:
    pieces = [raw[name] if isinstance(raw[name], list) else [raw[name]] for name in ("preds", "target")]
    kept = [[piece.to(CPU).double().reshape(len(piece), -1) for piece in own] for own in pieces]
    return {TABLE: _tally(sum(piece.numel() for piece in kept[1])), **dict(zip(KEPT_PAIRS, kept))}


def converted(statistic: str, raw: Mapping[str, Any]) -> Values | None:
    """The moments that the saved metric did not keep are NaN. None if these are not the states of such a metric."""
    if statistic == "KeptPairs":
        return _kept_pairs(raw) if raw.keys() == {"preds", "target"} else None
    known = _known_columns({name: x.to(CPU).double().flatten() for name, x in raw.items() if isinstance(x, Tensor)})
    if columns.COUNT not in known or len(known) < 2:
        return None
    moments = known[columns.COUNT].new_full((max(map(len, known.values())), columns.COLUMNS), torch.nan)
    for column, values in (known | {columns.WEIGHT: known[columns.COUNT]}).items():
        moments[:, column] = values
    return {TABLE: _tally(moments[:, columns.COUNT].sum()), MOMENTS if len(moments) == 1 else BY_OUTPUT: moments}
