"""The confusion matrix."""

from typing import Any

from typing_extensions import Self, Unpack

from .._accumulation.functions import by_task
from .._common.settings import parse_settings
from .._common.types import CountOptions, LabelThresholds, Normalize, Options, Task, Threshold
from .._definitions import catalog
from .._formulas import agreement
from ._bases import ByTask, MatrixMetric


class BinaryConfusionMatrix(MatrixMetric, definition=catalog.CONFUSION_MATRIX, task="binary"):
    """The matrix [[TN, FP], [FN, TP]].

    `update` takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns a matrix (2, 2).

    Args:
        normalize: Divides by the totals of the "true" classes, of the "pred" ones, or of "all". None gives counts.

    >>> metric = BinaryConfusionMatrix()
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor([[1, 1],
            [1, 2]])
    """

    def __init__(
        self,
        threshold: Threshold = 0.5,
        ignore_index: int | None = None,
        normalize: Normalize = None,
        validate_args: bool = True,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(
            kwargs, threshold=threshold, ignore_index=ignore_index, normalize=normalize, validate_args=validate_args
        )


class MulticlassConfusionMatrix(MatrixMetric, definition=catalog.CONFUSION_MATRIX, task="multiclass"):
    """Counts with true classes in rows and predicted classes in columns.

    `update` takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. It also takes
    `sample_weight`. `compute` returns a matrix (C, C).

    Args:
        normalize: Divides by the totals of the "true" classes, of the "pred" ones, or of "all". None gives counts.

    >>> metric = MulticlassConfusionMatrix(num_classes=3)
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> metric.compute()
    tensor([[1, 0, 0],
            [0, 1, 1],
            [0, 0, 2]])
    """

    def __init__(
        self,
        num_classes: int | None = None,
        ignore_index: int | None = None,
        normalize: Normalize = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(
            kwargs, num_classes=num_classes, ignore_index=ignore_index, normalize=normalize, validate_args=validate_args
        )

    def most_confused(self, k: int = 10) -> list[tuple[Any, Any, float]]:
        """The `k` commonest errors over all ranks, as `(true, predicted, count)`, largest first and ties by class.

        Classes go by `class_names`, if there are any. Pairs that never occur are left out.
        `normalize` does not apply; with `sample_weight` a count is a float.

        >>> metric = MulticlassConfusionMatrix(num_classes=3)
        >>> metric.update([1, 0, 0, 2], [0, 2, 2, 2])
        >>> metric.most_confused(5)
        [(2, 0, 2), (0, 1, 1)]
        """
        k = parse_settings(f"{type(self).__name__}.most_confused", "multiclass", {"k": k}, ()).k
        names = self._built_in.scorer.settings.class_names
        return self._built_in.answer(lambda matrix: agreement.most_confused(matrix.cells, k, names))


class MultilabelConfusionMatrix(MatrixMetric, definition=catalog.CONFUSION_MATRIX, task="multilabel"):
    """The matrix [[TN, FP], [FN, TP]] of each label.

    `update` takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. It also takes
    `sample_weight`. `compute` returns matrices (L, 2, 2).

    Args:
        normalize: Divides by the totals of the "true" classes, of the "pred" ones, or of "all". None gives counts.

    >>> metric = MultilabelConfusionMatrix(num_labels=2)
    >>> metric.update([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]])
    >>> metric.compute()
    tensor([[[1, 1],
             [0, 1]],
    <BLANKLINE>
            [[1, 0],
             [1, 1]]])
    """

    def __init__(
        self,
        num_labels: int | None = None,
        threshold: LabelThresholds = 0.5,
        ignore_index: int | None = None,
        normalize: Normalize = None,
        validate_args: bool = True,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(
            kwargs,
            num_labels=num_labels,
            threshold=threshold,
            ignore_index=ignore_index,
            normalize=normalize,
            validate_args=validate_args,
        )


class ConfusionMatrix(ByTask, MatrixMetric):
    """Counts with true classes in rows and predicted classes in columns, for the given task.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns (2, 2), (C, C) or (L, 2, 2).

    Args:
        normalize: Divides by the totals of the "true" classes, of the "pred" ones, or of "all". None gives counts.

    >>> metric = ConfusionMatrix(task="binary")
    >>> metric.update([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    >>> metric.compute()
    tensor([[1, 1],
            [1, 2]])
    """

    def __new__(
        cls,
        task: Task,
        threshold: LabelThresholds = 0.5,
        num_classes: int | None = None,
        num_labels: int | None = None,
        normalize: Normalize = None,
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
            normalize=normalize,
            ignore_index=ignore_index,
            validate_args=validate_args,
        )
