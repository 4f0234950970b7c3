"""Curves as one number."""

from typing import Unpack

from torch import Tensor

from .._engine import catalog
from .._engine.dispatch import by_task, evaluate
from .._types import Average, Data, Keywords, Task, Thresholds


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


def binary_average_precision(
    preds: Data,
    target: Data,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of the precision at each positive.

    >>> binary_average_precision([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.9167)
    """
    return evaluate("binary_average_precision", catalog.AVERAGE_PRECISION, "binary", locals())


def multiclass_average_precision(
    preds: Data,
    target: Data,
    num_classes: int,
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of the precision at each positive, by class or averaged.

    >>> multiclass_average_precision([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2)
    tensor(1.)
    """
    return evaluate("multiclass_average_precision", catalog.AVERAGE_PRECISION, "multiclass", locals())


def multilabel_average_precision(
    preds: Data,
    target: Data,
    num_labels: int,
    average: Average = "macro",
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of the precision at each positive, by label or averaged.

    >>> multilabel_average_precision([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(1.)
    """
    return evaluate("multilabel_average_precision", catalog.AVERAGE_PRECISION, "multilabel", locals())


def average_precision(
    preds: Data,
    target: Data,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = "macro",
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of the precision at each positive, for the given task.

    >>> average_precision([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.9167)
    """
    return by_task(average_precision, locals())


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


def binary_eer(
    preds: Data,
    target: Data,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The error rate where the false positive and false negative rates are closest.

    >>> binary_eer([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.4167)
    """
    return evaluate("binary_eer", catalog.EER, "binary", locals())


def multiclass_eer(
    preds: Data,
    target: Data,
    num_classes: int,
    thresholds: Thresholds = None,
    average: Average = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The error rate where the false positive and false negative rates are closest, for each class.

    >>> multiclass_eer([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2)
    tensor([0., 0.])
    """
    return evaluate("multiclass_eer", catalog.EER, "multiclass", locals())


def multilabel_eer(
    preds: Data,
    target: Data,
    num_labels: int,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The error rate where the false positive and false negative rates are closest, for each label.

    >>> multilabel_eer([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor([0., 0.])
    """
    return evaluate("multilabel_eer", catalog.EER, "multilabel", locals())


def eer(
    preds: Data,
    target: Data,
    task: Task,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The error rate where the false positive and false negative rates are closest, for the given task.

    >>> eer([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.4167)
    """
    return by_task(eer, locals())
