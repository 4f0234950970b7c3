"""Measures of predicted probabilities."""

from typing import Unpack

from torch import Tensor

from .._engine import catalog
from .._engine.dispatch import by_task, evaluate
from .._types import Data, HingeMode, Keywords, Norm, Task


def binary_calibration_error(
    preds: Data,
    target: Data,
    n_bins: int = 15,
    norm: Norm = "l1",
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The gap between predicted probability and the share of positives, over `n_bins` bins.

    >>> binary_calibration_error([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], n_bins=2)
    tensor(0.1200, dtype=torch.float64)
    """
    return evaluate("binary_calibration_error", catalog.CALIBRATION_ERROR, "binary", locals())


def multiclass_calibration_error(
    preds: Data,
    target: Data,
    num_classes: int,
    n_bins: int = 15,
    norm: Norm = "l1",
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The gap between confidence and accuracy, over `n_bins` bins of confidence.

    >>> multiclass_calibration_error([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2, n_bins=2)
    tensor(0.0333, dtype=torch.float64)
    """
    return evaluate("multiclass_calibration_error", catalog.CALIBRATION_ERROR, "multiclass", locals())


def calibration_error(
    preds: Data,
    target: Data,
    task: Task,
    n_bins: int = 15,
    norm: Norm = "l1",
    num_classes: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The gap between confidence and accuracy, over `n_bins` bins of confidence, for the given task.

    >>> calibration_error([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", n_bins=2)
    tensor(0.1200, dtype=torch.float64)
    """
    return by_task(calibration_error, locals())


def binary_hinge_loss(
    preds: Data,
    target: Data,
    squared: bool = False,
    ignore_index: int | None = None,
    validate_args: bool = False,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of one minus the margin, taken on probabilities.

    >>> binary_hinge_loss([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.7600, dtype=torch.float64)
    """
    return evaluate("binary_hinge_loss", catalog.HINGE_LOSS, "binary", locals())


def multiclass_hinge_loss(
    preds: Data,
    target: Data,
    num_classes: int,
    squared: bool = False,
    multiclass_mode: HingeMode = "crammer-singer",
    ignore_index: int | None = None,
    validate_args: bool = False,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of one minus the margin, taken on probabilities.

    >>> multiclass_hinge_loss([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2)
    tensor(0.7333, dtype=torch.float64)
    """
    return evaluate("multiclass_hinge_loss", catalog.HINGE_LOSS, "multiclass", locals())


def hinge_loss(
    preds: Data,
    target: Data,
    task: Task,
    num_classes: int | None = None,
    squared: bool = False,
    multiclass_mode: HingeMode = "crammer-singer",
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of one minus the margin, taken on probabilities, for the given task.

    >>> hinge_loss([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.7600, dtype=torch.float64)
    """
    return by_task(hinge_loss, locals())


def binary_brier_score(
    preds: Data, target: Data, ignore_index: int | None = None, validate_args: bool = True, **kwargs: Unpack[Keywords]
) -> Tensor:
    """The mean squared error of the probabilities.

    >>> binary_brier_score([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.1720)
    """
    return evaluate("binary_brier_score", catalog.BRIER_SCORE, "binary", locals())


def multiclass_brier_score(
    preds: Data,
    target: Data,
    num_classes: int,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean squared error of the probabilities.

    >>> multiclass_brier_score([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2)
    tensor(0.1633)
    """
    return evaluate("multiclass_brier_score", catalog.BRIER_SCORE, "multiclass", locals())


def binary_log_loss(
    preds: Data, target: Data, ignore_index: int | None = None, validate_args: bool = True, **kwargs: Unpack[Keywords]
) -> Tensor:
    """The mean negative logarithm of the probability of the true class.

    >>> binary_log_loss([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.5036)
    """
    return evaluate("binary_log_loss", catalog.LOG_LOSS, "binary", locals())


def multiclass_log_loss(
    preds: Data,
    target: Data,
    num_classes: int,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean negative logarithm of the probability of the true class.

    >>> multiclass_log_loss([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2)
    tensor(0.4987)
    """
    return evaluate("multiclass_log_loss", catalog.LOG_LOSS, "multiclass", locals())
