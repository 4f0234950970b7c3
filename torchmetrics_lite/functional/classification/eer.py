"""The equal error rate."""

from torch import Tensor
from typing_extensions import Unpack

from ..._engine import catalog
from ..._engine.dispatch import by_task, evaluate
from ..._types import Average, Data, Keywords, Task, Thresholds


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
