"""Calibration error."""

from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.types import Binning, Norm, Options, Task
from .._definitions import catalog
from ._bases import ByTask, CalibrationMetric


class BinaryCalibrationError(CalibrationMetric, definition=catalog.CALIBRATION_ERROR, task="binary"):
    """The gap between predicted probability and the share of positives, over `n_bins` bins.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1.
    It also takes `sample_weight`. `compute` returns a scalar.

    Args:
        n_bins: The number of bins of confidence.
        strategy: "uniform" bins are equally wide. "quantile" ones hold equally many rows, and keep every score.
        norm: "l1" is the mean gap, "l2" its root mean square, and "max" the largest.

    >>> metric = BinaryCalibrationError(n_bins=2)
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.1200, dtype=torch.float64)
    """

    def __init__(
        self,
        n_bins: int = 15,
        norm: Norm = "l1",
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        strategy: Binning = "uniform",
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs, n_bins=n_bins, norm=norm, ignore_index=ignore_index, validate_args=validate_args, strategy=strategy
        )


class MulticlassCalibrationError(CalibrationMetric, definition=catalog.CALIBRATION_ERROR, task="multiclass"):
    """The gap between confidence and accuracy, over `n_bins` bins of confidence.

    `update` takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes.
    It also takes `sample_weight`. `compute` returns a scalar.

    Args:
        n_bins: The number of bins of confidence.
        strategy: "uniform" bins are equally wide. "quantile" ones hold equally many rows, and keep every score.
        norm: "l1" is the mean gap, "l2" its root mean square, and "max" the largest.

    >>> metric = MulticlassCalibrationError(num_classes=2, n_bins=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(0.0333, dtype=torch.float64)
    """

    def __init__(
        self,
        num_classes: int | None = None,
        n_bins: int = 15,
        norm: Norm = "l1",
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        strategy: Binning = "uniform",
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs,
            num_classes=num_classes,
            n_bins=n_bins,
            norm=norm,
            ignore_index=ignore_index,
            validate_args=validate_args,
            strategy=strategy,
        )


class CalibrationError(ByTask, CalibrationMetric):
    """The gap between confidence and accuracy, over `n_bins` bins of confidence, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass.
    It also takes `sample_weight`. `compute` returns a scalar.

    Args:
        n_bins: The number of bins of confidence.
        strategy: "uniform" bins are equally wide. "quantile" ones hold equally many rows, and keep every score.
        norm: "l1" is the mean gap, "l2" its root mean square, and "max" the largest.
        task: "binary" or "multiclass".

    >>> metric = CalibrationError(task="binary", n_bins=2)
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.1200, dtype=torch.float64)
    """

    def __new__(
        cls,
        task: Task,
        n_bins: int = 15,
        norm: Norm = "l1",
        num_classes: int | None = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        *,
        strategy: Binning = "uniform",
        **kwargs: Unpack[Options],
    ) -> Self:
        return by_task(
            cls,
            kwargs,
            task=task,
            n_bins=n_bins,
            norm=norm,
            num_classes=num_classes,
            ignore_index=ignore_index,
            validate_args=validate_args,
            strategy=strategy,
        )
