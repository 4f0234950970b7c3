"""Tables of counts, and the report."""

from collections.abc import Sequence
from typing import Unpack

from torch import Tensor

from .._engine import catalog
from .._engine.dispatch import by_task, evaluate, report_scope, target_scope
from .._types import (
    Average,
    CountKeywords,
    Data,
    Keywords,
    LabelThresholds,
    MultidimAverage,
    Normalize,
    RatioKeywords,
    Task,
    Threshold,
)
from ..results import Report


def binary_stat_scores(
    preds: Data,
    target: Data,
    threshold: Threshold = 0.5,
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[RatioKeywords],
) -> Tensor:
    """The counts [TP, FP, TN, FN, support].

    >>> binary_stat_scores([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor([2, 1, 1, 1, 3])
    """
    return evaluate("binary_stat_scores", catalog.STAT_SCORES, "binary", locals())


def multiclass_stat_scores(
    preds: Data,
    target: Data,
    num_classes: int,
    average: Average = "macro",
    top_k: int = 1,
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[RatioKeywords],
) -> Tensor:
    """The counts [TP, FP, TN, FN, support], by class or averaged.

    >>> multiclass_stat_scores([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3)
    tensor([1.3333, 0.3333, 3.0000, 0.3333, 1.6667])
    """
    return evaluate("multiclass_stat_scores", catalog.STAT_SCORES, "multiclass", locals())


def multilabel_stat_scores(
    preds: Data,
    target: Data,
    num_labels: int,
    threshold: LabelThresholds = 0.5,
    average: Average = "macro",
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[RatioKeywords],
) -> Tensor:
    """The counts [TP, FP, TN, FN, support], by label or averaged.

    >>> multilabel_stat_scores([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor([1.0000, 0.5000, 1.0000, 0.5000, 1.5000])
    """
    return evaluate("multilabel_stat_scores", catalog.STAT_SCORES, "multilabel", locals())


def stat_scores(
    preds: Data,
    target: Data,
    task: Task,
    threshold: LabelThresholds = 0.5,
    num_classes: int | None = None,
    num_labels: int | None = None,
    average: Average = "micro",
    multidim_average: MultidimAverage = "global",
    top_k: int | None = 1,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[RatioKeywords],
) -> Tensor:
    """The counts [TP, FP, TN, FN, support], for the given task.

    >>> stat_scores([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor([2, 1, 1, 1, 3])
    """
    return by_task(stat_scores, locals())


def binary_confusion_matrix(
    preds: Data,
    target: Data,
    threshold: Threshold = 0.5,
    normalize: Normalize = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """The matrix [[TN, FP], [FN, TP]].

    >>> binary_confusion_matrix([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor([[1, 1],
            [1, 2]])
    """
    return evaluate("binary_confusion_matrix", catalog.CONFUSION_MATRIX, "binary", locals())


def multiclass_confusion_matrix(
    preds: Data,
    target: Data,
    num_classes: int,
    normalize: Normalize = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """Counts with true classes in rows and predicted classes in columns.

    >>> multiclass_confusion_matrix([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3)
    tensor([[1, 0, 0],
            [0, 1, 1],
            [0, 0, 2]])
    """
    return evaluate("multiclass_confusion_matrix", catalog.CONFUSION_MATRIX, "multiclass", locals())


def multilabel_confusion_matrix(
    preds: Data,
    target: Data,
    num_labels: int,
    threshold: LabelThresholds = 0.5,
    normalize: Normalize = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """The matrix [[TN, FP], [FN, TP]] of each label.

    >>> multilabel_confusion_matrix([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor([[[1, 1],
             [0, 1]],
    <BLANKLINE>
            [[1, 0],
             [1, 1]]])
    """
    return evaluate("multilabel_confusion_matrix", catalog.CONFUSION_MATRIX, "multilabel", locals())


def confusion_matrix(
    preds: Data,
    target: Data,
    task: Task,
    threshold: LabelThresholds = 0.5,
    num_classes: int | None = None,
    num_labels: int | None = None,
    normalize: Normalize = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """Counts with true classes in rows and predicted classes in columns, for the given task.

    >>> confusion_matrix([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor([[1, 1],
            [1, 2]])
    """
    return by_task(confusion_matrix, locals())


def label_cardinality(
    target: Data, ignore_index: int | None = None, validate_args: bool = True, **kwargs: Unpack[Keywords]
) -> Tensor:
    """The mean number of true labels in an example of a multilabel target.

    >>> label_cardinality([[1, 0, 1], [0, 0, 1]])
    tensor(1.5000)
    """
    return evaluate(
        "label_cardinality", catalog.LABEL_CARDINALITY, "multilabel", target_scope("label_cardinality", locals())
    )


def label_density(
    target: Data, ignore_index: int | None = None, validate_args: bool = True, **kwargs: Unpack[Keywords]
) -> Tensor:
    """The label cardinality over the number of labels.

    >>> label_density([[1, 0, 1], [0, 0, 1]])
    tensor(0.5000)
    """
    return evaluate("label_density", catalog.LABEL_DENSITY, "multilabel", target_scope("label_density", locals()))


def classification_report(
    preds: Data,
    target: Data,
    task: Task,
    num_classes: int | None = None,
    num_labels: int | None = None,
    *,
    class_names: Sequence[str] | None = None,
    threshold: LabelThresholds = 0.5,
    average: Average = "macro",
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[RatioKeywords],
) -> Report:
    """Precision, recall and F1 for each class, with their averages and accuracy. `average` chooses what `one_class`
    holds.

    >>> report = classification_report([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], "multiclass", num_classes=3)
    >>> report.to_dict()["one_class"]["accuracy"]
    0.8
    """
    return evaluate("classification_report", catalog.REPORT, *report_scope("classification_report", locals()))
