"""Measures of predicted probabilities."""

from typing import Self, Unpack

from torch import Tensor

from .._engine import catalog
from .._engine.dispatch import by_task
from .._types import HingeMode, Norm, Options, Task
from ._bases import ByTask, CalibrationMetric
from ._metric import ClassificationMetric
from ._signatures import BinaryLossBase, MulticlassBase


class BinaryCalibrationError(CalibrationMetric, definition=catalog.CALIBRATION_ERROR, task="binary"):
    """The gap between predicted probability and the share of positives, over `n_bins` bins.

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
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(locals())


class MulticlassCalibrationError(CalibrationMetric, definition=catalog.CALIBRATION_ERROR, task="multiclass"):
    """The gap between confidence and accuracy, over `n_bins` bins of confidence.

    >>> metric = MulticlassCalibrationError(num_classes=2, n_bins=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(0.0333, dtype=torch.float64)
    """

    def __init__(
        self,
        num_classes: int,
        n_bins: int = 15,
        norm: Norm = "l1",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(locals())


class CalibrationError(ByTask, CalibrationMetric):
    """The gap between confidence and accuracy, over `n_bins` bins of confidence, for the given task.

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
        **kwargs: Unpack[Options],
    ) -> Self:
        return by_task(cls, locals())


class BinaryHingeLoss(ClassificationMetric[Tensor], definition=catalog.HINGE_LOSS, task="binary"):
    """The mean of one minus the margin, taken on probabilities.

    >>> metric = BinaryHingeLoss()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.7600, dtype=torch.float64)
    """

    def __init__(
        self,
        squared: bool = False,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(locals())


class MulticlassHingeLoss(ClassificationMetric[Tensor], definition=catalog.HINGE_LOSS, task="multiclass"):
    """The mean of one minus the margin, taken on probabilities.

    >>> metric = MulticlassHingeLoss(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(0.7333, dtype=torch.float64)
    """

    def __init__(
        self,
        num_classes: int,
        squared: bool = False,
        multiclass_mode: HingeMode = "crammer-singer",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(locals())


class HingeLoss(ByTask, ClassificationMetric[Tensor]):
    """The mean of one minus the margin, taken on probabilities, for the given task.

    >>> metric = HingeLoss(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.7600, dtype=torch.float64)
    """

    def __new__(
        cls,
        task: Task,
        num_classes: int | None = None,
        squared: bool = False,
        multiclass_mode: HingeMode = "crammer-singer",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> Self:
        return by_task(cls, locals())


class BinaryBrierScore(BinaryLossBase, definition=catalog.BRIER_SCORE):
    """The mean squared error of the probabilities.

    >>> metric = BinaryBrierScore()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.1720)
    """


class MulticlassBrierScore(MulticlassBase[Tensor], definition=catalog.BRIER_SCORE):
    """The mean squared error of the probabilities.

    >>> metric = MulticlassBrierScore(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(0.1633)
    """


class BinaryLogLoss(BinaryLossBase, definition=catalog.LOG_LOSS):
    """The mean negative logarithm of the probability of the true class.

    >>> metric = BinaryLogLoss()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.5036)
    """


class MulticlassLogLoss(MulticlassBase[Tensor], definition=catalog.LOG_LOSS):
    """The mean negative logarithm of the probability of the true class.

    >>> metric = MulticlassLogLoss(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(0.4987)
    """
