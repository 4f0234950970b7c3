"""The share of examples that are right throughout."""

from torch import Tensor
from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.types import LabelThresholds, MultidimAverage, RatioOptions, Task
from .._definitions import catalog
from ._bases import ByTask
from ._metric import ClassificationMetric


class MulticlassExactMatch(ClassificationMetric[Tensor], definition=catalog.EXACT_MATCH, task="multiclass"):
    """The share of samples that are right at every position.

    `update` takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. It also takes
    `sample_weight`. `compute` returns a scalar.

    >>> metric = MulticlassExactMatch(num_classes=3)
    >>> metric.update([[0, 1], [2, 2]], [[0, 1], [2, 0]])
    >>> metric.compute()
    tensor(0.5000)
    """

    def __init__(
        self,
        num_classes: int | None = None,
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        super().__init__(
            kwargs,
            num_classes=num_classes,
            multidim_average=multidim_average,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )


class MultilabelExactMatch(ClassificationMetric[Tensor], definition=catalog.EXACT_MATCH, task="multilabel"):
    """The share of examples whose labels are all right.

    `update` takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a scalar.

    >>> metric = MultilabelExactMatch(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.3333)
    """

    def __init__(
        self,
        num_labels: int | None = None,
        threshold: LabelThresholds = 0.5,
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        super().__init__(
            kwargs,
            num_labels=num_labels,
            threshold=threshold,
            multidim_average=multidim_average,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )


class ExactMatch(ByTask, ClassificationMetric[Tensor]):
    """The share of samples without any mistake, for the given task.

    `update` takes `preds` and `target`: (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if multilabel. It also
    takes `sample_weight`. `compute` returns a scalar.

    Args:
        task: "multiclass" or "multilabel".

    >>> metric = ExactMatch(task="multilabel", num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor(0.3333)
    """

    def __new__(
        cls,
        task: Task,
        threshold: LabelThresholds = 0.5,
        num_classes: int | None = None,
        num_labels: int | None = None,
        multidim_average: MultidimAverage = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[RatioOptions],
    ) -> Self:
        return by_task(
            cls,
            kwargs,
            task=task,
            threshold=threshold,
            num_classes=num_classes,
            num_labels=num_labels,
            multidim_average=multidim_average,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )
