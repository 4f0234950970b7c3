"""Confusion matrices, and the measures of agreement beyond chance."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._common.devices import to_float64
from .._common.settings import Settings
from .counts import Counts, Ratio, as_two_classes


class Matrix(NamedTuple):
    """True classes in rows: int64, or float64 if weighted. It may be a view of the state."""

    cells: Tensor


def cells(readout: Counts | Matrix) -> Tensor:
    if isinstance(readout, Matrix):
        return readout.cells
    return readout.shown(torch.stack([readout.tn, readout.fp, readout.fn, readout.tp], -1).unflatten(-1, (2, 2)))


def _totals(matrix: Tensor, normalize: str) -> Tensor:
    return matrix.sum({"true": (-1,), "pred": (-2,), "all": (-2, -1)}[normalize], keepdim=True)


def confusion_matrix(readout: Counts | Matrix, settings: Settings) -> Tensor:
    matrix = cells(readout)
    if settings.normalize is None:
        return matrix  # It may be a view of the state: `compute` hands out copies.
    totals = to_float64(_totals(matrix, settings.normalize))
    return matrix.to(totals.device).to(torch.float64, copy=True).div_(totals).nan_to_num_(0).to(settings.dtype)


def most_confused(matrix: Tensor, k: int, names: Sequence[str] | None) -> list[tuple[Any, Any, float]]:
    true, predicted = matrix.nonzero().unbind(1)
    wrong = true != predicted
    true, predicted = true[wrong], predicted[wrong]
    counts, order = matrix[true, predicted].sort(descending=True, stable=True)
    shown = names or range(len(matrix))
    errors = zip(true[order[:k]].tolist(), predicted[order[:k]].tolist(), counts[:k].tolist())
    return [(shown[true], shown[predicted], count) for true, predicted, count in errors]


def empty_totals(readout: Counts | Matrix, settings: Settings) -> str | None:
    if settings.normalize is None:
        return None
    empty = int((_totals(cells(readout), settings.normalize) == 0).sum())
    if not empty:
        return None
    return f"{empty} of the totals that normalize={settings.normalize!r} divides by are 0, so their cells show 0."


def _in_range(counts: Counts) -> Counts:
    """Sums of weights as shares of their total, so that their products neither overflow nor vanish."""
    if not counts.weighted:
        return counts
    total = counts.tp + counts.fp + counts.tn + counts.fn
    tp, fp, tn, fn = (Ratio(count, total).value(0) for count in counts[:4])
    return Counts(tp, fp, tn, fn, weighted=True)


def _covariance(counts: Counts) -> Tensor:
    """Rows times the agreement beyond chance. Per class it is tp tn - fp fn, which does not cancel in large counts."""
    return (counts.tp * counts.tn - counts.fp * counts.fn).sum(-1)


def matthews(counts: Counts, settings: Settings) -> Tensor:
    if settings.task != "multiclass":
        counts = as_two_classes(counts.summed() if settings.task == "multilabel" else counts)
    counts = _in_range(counts)
    tp, fp, tn, fn, _ = counts
    predicted_variance, true_variance = ((tp + fp) * (tn + fn)).sum(-1), ((tp + fn) * (tn + fp)).sum(-1)
    spread = (predicted_variance * true_variance).sqrt()
    value = _covariance(counts) / spread
    if tp.shape[-1] > 2:
        return value.nan_to_num_(0, 0, 0)
    # As in torchmetrics, one class that is all right scores 1, and all wrong -1.
    return value.where(spread > 0, tp.sum(-1).sign() - fn.sum(-1).sign())


def has_one_true_class(counts: Counts, settings: Settings) -> Tensor:
    """Then nothing can correlate with the truth. A model that predicts one class has earned its 0."""
    if settings.task != "multiclass":
        counts = as_two_classes(counts.summed() if settings.task == "multilabel" else counts)
    return (counts.tp + counts.fn > 0).sum(-1) < 2


def cohen_kappa(readout: Counts | Matrix, settings: Settings) -> Tensor:
    """NaN if chance alone agrees every time. Between two classes every kind of weight is the same."""
    if isinstance(readout, Counts):
        counts = _in_range(as_two_classes(readout) if settings.task == "binary" else readout)
        return _covariance(counts) / ((counts.tp + counts.fn) * (counts.tn + counts.fn)).sum(-1)
    matrix = to_float64(readout.cells)
    classes = torch.arange(matrix.shape[-1], device=matrix.device)
    cost = (classes[:, None] - classes).abs() ** (2 if settings.weights == "quadratic" else 1)
    chance = _totals(matrix, "true") * (_totals(matrix, "pred") / _totals(matrix, "all"))
    return 1 - (cost * matrix).sum((-2, -1)) / (cost * chance).sum((-2, -1))
