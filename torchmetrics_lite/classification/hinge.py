"""The hinge loss."""

from torch import Tensor
from typing_extensions import Self, Unpack

from .._engine import catalog
from .._engine.dispatch import by_task
from .._types import HingeMode, Options, Task
from ._bases import ByTask
from ._metric import ClassificationMetric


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
