"""The area under the ROC curve."""

from torch import Tensor
from typing_extensions import Unpack

from ..._engine import catalog
from ..._engine.dispatch import by_task, evaluate
from ..._types import Average, Data, Keywords, Task, Thresholds


def binary_auroc(
    preds: Data,
    target: Data,
    max_fpr: float | None = None,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The area under the ROC curve: the chance that a positive outscores a negative.

    >>> binary_auroc([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.8333)
    """
    return evaluate("binary_auroc", catalog.AUROC, "binary", locals())


def multiclass_auroc(
    preds: Data,
    target: Data,
    num_classes: int,
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The area under the ROC curve: the chance that a positive outscores a negative, by class or averaged.

    >>> multiclass_auroc([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2)
    tensor(1.)
    """
    return evaluate("multiclass_auroc", catalog.AUROC, "multiclass", locals())


def multilabel_auroc(
    preds: Data,
    target: Data,
    num_labels: int,
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The area under the ROC curve: the chance that a positive outscores a negative, by label or averaged.

    >>> multilabel_auroc([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(1.)
    """
    return evaluate("multilabel_auroc", catalog.AUROC, "multilabel", locals())


def auroc(
    preds: Data,
    target: Data,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = "macro",
    max_fpr: float | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The area under the ROC curve: the chance that a positive outscores a negative, for the given task.

    >>> auroc([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.8333)
    """
    return by_task(auroc, locals())
