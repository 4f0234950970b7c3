"""Calibration error."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Binning, Data, Keywords, Norm, Task
from ..._definitions import catalog


def binary_calibration_error(
    preds: Data,
    target: Data,
    n_bins: int = 15,
    norm: Norm = "l1",
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    strategy: Binning = "uniform",
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The gap between predicted probability and the share of positives, over `n_bins` bins.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns a scalar.

    Args:
        n_bins: The number of bins of confidence.
        strategy: "uniform" bins are equally wide. "quantile" ones hold equally many rows, and keep every score.
        norm: "l1" is the mean gap, "l2" its root mean square, and "max" the largest.

    >>> binary_calibration_error([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], n_bins=2)
    tensor(0.1200, dtype=torch.float64)
    """
    return evaluate(
        "binary_calibration_error",
        catalog.CALIBRATION_ERROR,
        "binary",
        (preds, target),
        kwargs,
        n_bins=n_bins,
        norm=norm,
        ignore_index=ignore_index,
        validate_args=validate_args,
        strategy=strategy,
    )


def multiclass_calibration_error(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    n_bins: int = 15,
    norm: Norm = "l1",
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    strategy: Binning = "uniform",
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The gap between confidence and accuracy, over `n_bins` bins of confidence.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. Returns a scalar.

    Args:
        n_bins: The number of bins of confidence.
        strategy: "uniform" bins are equally wide. "quantile" ones hold equally many rows, and keep every score.
        norm: "l1" is the mean gap, "l2" its root mean square, and "max" the largest.

    >>> multiclass_calibration_error([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2, n_bins=2)
    tensor(0.0333, dtype=torch.float64)
    """
    return evaluate(
        "multiclass_calibration_error",
        catalog.CALIBRATION_ERROR,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        n_bins=n_bins,
        norm=norm,
        ignore_index=ignore_index,
        validate_args=validate_args,
        strategy=strategy,
    )


def calibration_error(
    preds: Data,
    target: Data,
    task: Task,
    n_bins: int = 15,
    norm: Norm = "l1",
    num_classes: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    *,
    strategy: Binning = "uniform",
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The gap between confidence and accuracy, over `n_bins` bins of confidence, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass. Returns a scalar.

    Args:
        n_bins: The number of bins of confidence.
        strategy: "uniform" bins are equally wide. "quantile" ones hold equally many rows, and keep every score.
        norm: "l1" is the mean gap, "l2" its root mean square, and "max" the largest.
        task: "binary" or "multiclass".

    >>> calibration_error([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", n_bins=2)
    tensor(0.1200, dtype=torch.float64)
    """
    return by_task(
        calibration_error,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        n_bins=n_bins,
        norm=norm,
        num_classes=num_classes,
        ignore_index=ignore_index,
        validate_args=validate_args,
        strategy=strategy,
    )
