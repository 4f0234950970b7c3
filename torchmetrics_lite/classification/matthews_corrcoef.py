"""The Matthews correlation coefficient."""

from torch import Tensor
from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.types import CountOptions, LabelThresholds, Task
from .._definitions import catalog
from ._bases import ByTask, CountMetric
from ._signatures import BinaryCutBase, MulticlassBase


class BinaryMatthewsCorrCoef(BinaryCutBase[Tensor], CountMetric[Tensor], definition=catalog.MATTHEWS_CORRCOEF):
    """The correlation of predictions and target, from -1 to 1. A constant prediction gives 0.

    `update` takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar.

    >>> metric = BinaryMatthewsCorrCoef()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.1667)
    """


class MulticlassMatthewsCorrCoef(MulticlassBase[Tensor], CountMetric[Tensor], definition=catalog.MATTHEWS_CORRCOEF):
    """The correlation of predictions and target, from -1 to 1. A constant prediction gives 0.

    `update` takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. It also takes
    `sample_weight`. `compute` returns a scalar.

    >>> metric = MulticlassMatthewsCorrCoef(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor(0.7350)
    """


class MultilabelMatthewsCorrCoef(CountMetric[Tensor], definition=catalog.MATTHEWS_CORRCOEF, task="multilabel"):
    """The correlation of predictions and target, from -1 to 1. A constant prediction gives 0.

    `update` takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar.

    >>> metric = MultilabelMatthewsCorrCoef(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.3333)
    """

    def __init__(
        self,
        num_labels: int | None = None,
        threshold: LabelThresholds = 0.5,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(
            kwargs, num_labels=num_labels, threshold=threshold, ignore_index=ignore_index, validate_args=validate_args
        )


class MatthewsCorrCoef(ByTask, CountMetric[Tensor]):
    """The correlation of predictions and target, from -1 to 1. A constant prediction gives 0. `task` picks the form.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns a scalar.

    >>> metric = MatthewsCorrCoef(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.1667)
    """

    def __new__(
        cls,
        task: Task,
        threshold: LabelThresholds = 0.5,
        num_classes: int | None = None,
        num_labels: int | None = None,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[CountOptions],
    ) -> Self:
        return by_task(
            cls,
            kwargs,
            task=task,
            threshold=threshold,
            num_classes=num_classes,
            num_labels=num_labels,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )
