"""The area under the ROC curve on a logarithmic axis."""

from torch import Tensor
from typing_extensions import Unpack

from ..._engine import catalog
from ..._engine.dispatch import by_task, evaluate
from ..._types import Average, Data, Keywords, Task, Thresholds


def binary_logauc(
    preds: Data,
    target: Data,
    fpr_range: tuple[float, float] = (0.001, 0.1),
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean true positive rate over `fpr_range`, on a logarithmic axis.

    >>> binary_logauc([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.6667)
    """
    return evaluate("binary_logauc", catalog.LOG_AUC, "binary", locals())


def multiclass_logauc(
    preds: Data,
    target: Data,
    num_classes: int,
    fpr_range: tuple[float, float] = (0.001, 0.1),
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean true positive rate over `fpr_range`, on a logarithmic axis, by class or averaged.

    >>> multiclass_logauc([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2)
    tensor(1.)
    """
    return evaluate("multiclass_logauc", catalog.LOG_AUC, "multiclass", locals())


def multilabel_logauc(
    preds: Data,
    target: Data,
    num_labels: int,
    fpr_range: tuple[float, float] = (0.001, 0.1),
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean true positive rate over `fpr_range`, on a logarithmic axis, by label or averaged.

    >>> multilabel_logauc([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(1.)
    """
    return evaluate("multilabel_logauc", catalog.LOG_AUC, "multilabel", locals())


def logauc(
    preds: Data,
    target: Data,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    fpr_range: tuple[float, float] = (0.001, 0.1),
    average: Average = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean true positive rate over `fpr_range`, on a logarithmic axis, for the given task.

    >>> logauc([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.6667)
    """
    return by_task(logauc, locals())
