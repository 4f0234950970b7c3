"""Cohen's kappa."""

from torch import Tensor
from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.types import CountOptions, KappaWeights, LabelThresholds, Options, Task, Threshold
from .._definitions import catalog
from ._bases import ByTask, CountMetric


class BinaryCohenKappa(CountMetric[Tensor], definition=catalog.COHEN_KAPPA, task="binary"):
    """Agreement with the target beyond chance.

    `update` takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar.

    Args:
        weights: "linear" or "quadratic" prices an error by the distance of its classes. None prices all alike.

    >>> metric = BinaryCohenKappa()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.1667)
    """

    def __init__(
        self,
        threshold: Threshold = 0.5,
        ignore_index: int | None = None,
        weights: KappaWeights = None,
        validate_args: bool = True,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(
            kwargs, threshold=threshold, ignore_index=ignore_index, weights=weights, validate_args=validate_args
        )


class MulticlassCohenKappa(CountMetric[Tensor], definition=catalog.COHEN_KAPPA, task="multiclass"):
    """Agreement with the target beyond chance. With `weights`, a distant class is a worse mistake.

    `update` takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. It also takes
    `sample_weight`. `compute` returns a scalar.

    Args:
        weights: "linear" or "quadratic" prices an error by the distance of its classes. None prices all alike.

    >>> metric = MulticlassCohenKappa(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor(0.6875)
    """

    def __init__(
        self,
        num_classes: int | None = None,
        ignore_index: int | None = None,
        weights: KappaWeights = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs, num_classes=num_classes, ignore_index=ignore_index, weights=weights, validate_args=validate_args
        )


class CohenKappa(ByTask, CountMetric[Tensor]):
    """Agreement with the target beyond chance. With `weights`, a distant class is a worse mistake. `task` picks the
    form.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass. It also takes
    `sample_weight`. `compute` returns a scalar.

    Args:
        weights: "linear" or "quadratic" prices an error by the distance of its classes. None prices all alike.
        task: "binary" or "multiclass".

    >>> metric = CohenKappa(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor(0.1667)
    """

    def __new__(
        cls,
        task: Task,
        threshold: LabelThresholds = 0.5,
        num_classes: int | None = None,
        weights: KappaWeights = None,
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
            weights=weights,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )
