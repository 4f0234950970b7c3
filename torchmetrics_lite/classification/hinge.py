"""The hinge loss."""

from torch import Tensor
from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.types import HingeMode, Options, Task
from .._definitions import catalog
from ._bases import ByTask
from ._metric import ClassificationMetric


class BinaryHingeLoss(ClassificationMetric[Tensor], definition=catalog.HINGE_LOSS, task="binary"):
    """The mean of one minus the margin, taken on probabilities.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. `compute` returns a scalar.

    Args:
        squared: Whether each loss is squared.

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
        super().__init__(kwargs, squared=squared, ignore_index=ignore_index, validate_args=validate_args)


class MulticlassHingeLoss(ClassificationMetric[Tensor], definition=catalog.HINGE_LOSS, task="multiclass"):
    """The mean of one minus the margin, taken on probabilities.

    `update` takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. `compute` returns a scalar, or (C,)
    if "one-vs-all".

    Args:
        squared: Whether each loss is squared.
        multiclass_mode: "crammer-singer" takes the margin over the best wrong class. "one-vs-all" scores each class.

    >>> metric = MulticlassHingeLoss(num_classes=2)
    >>> metric.update([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1])
    >>> metric.compute()
    tensor(0.7333, dtype=torch.float64)
    """

    def __init__(
        self,
        num_classes: int | None = None,
        squared: bool = False,
        multiclass_mode: HingeMode = "crammer-singer",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs,
            num_classes=num_classes,
            squared=squared,
            multiclass_mode=multiclass_mode,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )


class HingeLoss(ByTask, ClassificationMetric[Tensor]):
    """The mean of one minus the margin, taken on probabilities, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass. `compute`
    returns a scalar, or (C,) if "one-vs-all".

    Args:
        squared: Whether each loss is squared.
        multiclass_mode: "crammer-singer" takes the margin over the best wrong class. "one-vs-all" scores each class.
        task: "binary" or "multiclass".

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
        return by_task(
            cls,
            kwargs,
            task=task,
            num_classes=num_classes,
            squared=squared,
            multiclass_mode=multiclass_mode,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )
