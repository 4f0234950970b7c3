"""Why two results may differ. Each reason is the name of a case in docs/switching.md."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from .._kernels.screening import is_outside

NAN_SCORE, SATURATION, SCALE = "NaN score", "Large or 16-bit logits", "Logits or probabilities"
ONE_SIDED, NO_ROWS = "A class without positives or negatives", "No rows"
IGNORED_CLASS, CURVE_ENDS = "`ignore_index` names a class", "AUROC and average precision with `thresholds`"
REGRESSION, CONSTANT_TARGET = "Regression with a large mean, or in float16", "R² of a constant target"
BY_NAME = {
    "calibration": "Calibration at confidence 1.0",
    "matthews": "MCC of a constant predictor, or of a constant target",
    "fixed": "An operating point's threshold",
    "sensitivity": "An operating point's threshold",
    "ranking": "Ties in the ranking metrics",
    "coverage": "Ties in the ranking metrics",
    "logauc": "`LogAUC`",
    "fairness": "Fairness with a group that has no rows",
}
_SATURATED = 15  # From this logit on, few float32 probabilities are left below 1.


class Clues:
    """What the batches behind a result have shown."""

    def __init__(self) -> None:
        self.has_nan = self.saturates = self.has_logits = self.has_probabilities = False

    def note(self, inputs: Iterable[Any]) -> None:
        scores = next(iter(inputs), None)
        if not (isinstance(scores, Tensor) and scores.is_floating_point() and scores.numel()):
            return
        self.has_nan |= bool(scores.isnan().any())
        ends = torch.stack(scores.detach().nan_to_num(0.5).aminmax()).float()
        are_logits = bool(is_outside(ends).any())
        self.has_logits, self.has_probabilities = (
            self.has_logits or are_logits,
            self.has_probabilities or not are_logits,
        )
        self.saturates |= are_logits and (scores.itemsize < 4 or float(ends.abs().max()) > _SATURATED)


def likely_reason(name: str, module: str, metric: Any, clues: Clues, warned: str) -> str | None:
    """`metric` is ours, or None for a function. `warned` has all that it has said."""
    name, is_regression = name.lower().replace("_", ""), ".regression" in module
    ignored, classes = getattr(metric, "ignore_index", None), getattr(metric, "num_classes", None)
    candidates = {
        NAN_SCORE: clues.has_nan,
        NO_ROWS: "no rows have been counted" in warned,
        CONSTANT_TARGET: "is constant" in warned,
        REGRESSION: is_regression,
        ONE_SIDED: "no positives" in warned or "no negatives" in warned,
        SCALE: clues.has_logits and clues.has_probabilities,
        IGNORED_CLASS: ignored is not None and 0 <= ignored < (classes or 0),
        SATURATION: clues.saturates,
        **{reason: True for word, reason in BY_NAME.items() if word in name},
        CURVE_ENDS: getattr(metric, "thresholds", None) is not None,
    }
    return next((reason for reason, holds in candidates.items() if holds), None)
