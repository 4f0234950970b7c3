"""The best point of a curve under a constraint."""

from typing import Unpack

from .._engine import catalog
from .._engine.dispatch import by_task, evaluate
from .._types import Data, Keywords, Pair, Task, Thresholds


def binary_precision_at_fixed_recall(
    preds: Data,
    target: Data,
    min_recall: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest precision at `min_recall` or more, and its threshold.

    >>> binary_precision_at_fixed_recall([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], min_recall=0.9)
    (tensor(0.7500), tensor(0.4000, dtype=torch.float64))
    """
    return evaluate("binary_precision_at_fixed_recall", catalog.PRECISION_AT_FIXED_RECALL, "binary", locals())


def multiclass_precision_at_fixed_recall(
    preds: Data,
    target: Data,
    num_classes: int,
    min_recall: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest precision at `min_recall` or more, and its threshold, for each class.

    >>> preds, target = [[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1]
    >>> multiclass_precision_at_fixed_recall(preds, target, num_classes=2, min_recall=0.9)
    (tensor([1., 1.]), tensor([0.4000, 0.8000], dtype=torch.float64))
    """
    return evaluate("multiclass_precision_at_fixed_recall", catalog.PRECISION_AT_FIXED_RECALL, "multiclass", locals())


def multilabel_precision_at_fixed_recall(
    preds: Data,
    target: Data,
    num_labels: int,
    min_recall: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest precision at `min_recall` or more, and its threshold, for each label.

    >>> preds, target = [[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]]
    >>> multilabel_precision_at_fixed_recall(preds, target, num_labels=2, min_recall=0.9)
    (tensor([1., 1.]), tensor([0.9000, 0.4000], dtype=torch.float64))
    """
    return evaluate("multilabel_precision_at_fixed_recall", catalog.PRECISION_AT_FIXED_RECALL, "multilabel", locals())


def precision_at_fixed_recall(
    preds: Data,
    target: Data,
    task: Task,
    min_recall: float,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest precision at `min_recall` or more, and its threshold, for the given task.

    >>> precision_at_fixed_recall([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", min_recall=0.9)
    (tensor(0.7500), tensor(0.4000, dtype=torch.float64))
    """
    return by_task(precision_at_fixed_recall, locals())


def binary_recall_at_fixed_precision(
    preds: Data,
    target: Data,
    min_precision: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest recall at `min_precision` or more, and its threshold.

    >>> binary_recall_at_fixed_precision([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], min_precision=0.6)
    (tensor(1.), tensor(0.4000, dtype=torch.float64))
    """
    return evaluate("binary_recall_at_fixed_precision", catalog.RECALL_AT_FIXED_PRECISION, "binary", locals())


def multiclass_recall_at_fixed_precision(
    preds: Data,
    target: Data,
    num_classes: int,
    min_precision: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest recall at `min_precision` or more, and its threshold, for each class.

    >>> preds, target = [[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1]
    >>> multiclass_recall_at_fixed_precision(preds, target, num_classes=2, min_precision=0.6)
    (tensor([1., 1.]), tensor([0.4000, 0.8000], dtype=torch.float64))
    """
    return evaluate("multiclass_recall_at_fixed_precision", catalog.RECALL_AT_FIXED_PRECISION, "multiclass", locals())


def multilabel_recall_at_fixed_precision(
    preds: Data,
    target: Data,
    num_labels: int,
    min_precision: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest recall at `min_precision` or more, and its threshold, for each label.

    >>> preds, target = [[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]]
    >>> multilabel_recall_at_fixed_precision(preds, target, num_labels=2, min_precision=0.6)
    (tensor([1., 1.]), tensor([0.9000, 0.4000], dtype=torch.float64))
    """
    return evaluate("multilabel_recall_at_fixed_precision", catalog.RECALL_AT_FIXED_PRECISION, "multilabel", locals())


def recall_at_fixed_precision(
    preds: Data,
    target: Data,
    task: Task,
    min_precision: float,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest recall at `min_precision` or more, and its threshold, for the given task.

    >>> recall_at_fixed_precision([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", min_precision=0.6)
    (tensor(1.), tensor(0.4000, dtype=torch.float64))
    """
    return by_task(recall_at_fixed_precision, locals())


def binary_sensitivity_at_specificity(
    preds: Data,
    target: Data,
    min_specificity: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest sensitivity at `min_specificity` or more, and its threshold.

    >>> binary_sensitivity_at_specificity([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], min_specificity=0.5)
    (tensor(1.), tensor(0.4000, dtype=torch.float64))
    """
    return evaluate("binary_sensitivity_at_specificity", catalog.SENSITIVITY_AT_SPECIFICITY, "binary", locals())


def multiclass_sensitivity_at_specificity(
    preds: Data,
    target: Data,
    num_classes: int,
    min_specificity: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest sensitivity at `min_specificity` or more, and its threshold, for each class.

    >>> preds, target = [[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1]
    >>> multiclass_sensitivity_at_specificity(preds, target, num_classes=2, min_specificity=0.5)
    (tensor([1., 1.]), tensor([0.4000, 0.8000], dtype=torch.float64))
    """
    return evaluate("multiclass_sensitivity_at_specificity", catalog.SENSITIVITY_AT_SPECIFICITY, "multiclass", locals())


def multilabel_sensitivity_at_specificity(
    preds: Data,
    target: Data,
    num_labels: int,
    min_specificity: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest sensitivity at `min_specificity` or more, and its threshold, for each label.

    >>> preds, target = [[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]]
    >>> multilabel_sensitivity_at_specificity(preds, target, num_labels=2, min_specificity=0.5)
    (tensor([1., 1.]), tensor([0.9000, 0.4000], dtype=torch.float64))
    """
    return evaluate("multilabel_sensitivity_at_specificity", catalog.SENSITIVITY_AT_SPECIFICITY, "multilabel", locals())


def sensitivity_at_specificity(
    preds: Data,
    target: Data,
    task: Task,
    min_specificity: float,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest sensitivity at `min_specificity` or more, and its threshold, for the given task.

    >>> sensitivity_at_specificity([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", min_specificity=0.5)
    (tensor(1.), tensor(0.4000, dtype=torch.float64))
    """
    return by_task(sensitivity_at_specificity, locals())


def binary_specificity_at_sensitivity(
    preds: Data,
    target: Data,
    min_sensitivity: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest specificity at `min_sensitivity` or more, and its threshold.

    >>> binary_specificity_at_sensitivity([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], min_sensitivity=0.9)
    (tensor(0.5000), tensor(0.4000, dtype=torch.float64))
    """
    return evaluate("binary_specificity_at_sensitivity", catalog.SPECIFICITY_AT_SENSITIVITY, "binary", locals())


def multiclass_specificity_at_sensitivity(
    preds: Data,
    target: Data,
    num_classes: int,
    min_sensitivity: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest specificity at `min_sensitivity` or more, and its threshold, for each class.

    >>> preds, target = [[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1]
    >>> multiclass_specificity_at_sensitivity(preds, target, num_classes=2, min_sensitivity=0.9)
    (tensor([1., 1.]), tensor([0.4000, 0.8000], dtype=torch.float64))
    """
    return evaluate("multiclass_specificity_at_sensitivity", catalog.SPECIFICITY_AT_SENSITIVITY, "multiclass", locals())


def multilabel_specificity_at_sensitivity(
    preds: Data,
    target: Data,
    num_labels: int,
    min_sensitivity: float,
    thresholds: Thresholds = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest specificity at `min_sensitivity` or more, and its threshold, for each label.

    >>> preds, target = [[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]]
    >>> multilabel_specificity_at_sensitivity(preds, target, num_labels=2, min_sensitivity=0.9)
    (tensor([1., 1.]), tensor([0.9000, 0.4000], dtype=torch.float64))
    """
    return evaluate("multilabel_specificity_at_sensitivity", catalog.SPECIFICITY_AT_SENSITIVITY, "multilabel", locals())


def specificity_at_sensitivity(
    preds: Data,
    target: Data,
    task: Task,
    min_sensitivity: float,
    thresholds: Thresholds = None,
    num_classes: int | None = None,
    num_labels: int | None = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Pair:
    """The highest specificity at `min_sensitivity` or more, and its threshold, for the given task.

    >>> specificity_at_sensitivity([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary", min_sensitivity=0.9)
    (tensor(0.5000), tensor(0.4000, dtype=torch.float64))
    """
    return by_task(specificity_at_sensitivity, locals())
