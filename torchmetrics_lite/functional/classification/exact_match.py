"""The share of examples that are right throughout."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Data, LabelThresholds, MultidimAverage, RatioKeywords, Task
from ..._definitions import catalog


def multiclass_exact_match(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[RatioKeywords],
) -> Tensor:
    """The share of samples that are right at every position.

    Takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. Returns a scalar.

    >>> multiclass_exact_match([[0, 1], [2, 2]], [[0, 1], [2, 0]], num_classes=3)
    tensor(0.5000)
    """
    return evaluate(
        "multiclass_exact_match",
        catalog.EXACT_MATCH,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multilabel_exact_match(
    preds: Data,
    target: Data,
    num_labels: int | None = None,
    threshold: LabelThresholds = 0.5,
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[RatioKeywords],
) -> Tensor:
    """The share of examples whose labels are all right.

    Takes `preds` (N, L, ...) of scores or labels, and `target` (N, L, ...) of 0 and 1. Returns a scalar.

    >>> multilabel_exact_match([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], num_labels=2)
    tensor(0.3333)
    """
    return evaluate(
        "multilabel_exact_match",
        catalog.EXACT_MATCH,
        "multilabel",
        (preds, target),
        kwargs,
        num_labels=num_labels,
        threshold=threshold,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def exact_match(
    preds: Data,
    target: Data,
    task: Task,
    num_classes: int | None = None,
    num_labels: int | None = None,
    threshold: LabelThresholds = 0.5,
    multidim_average: MultidimAverage = "global",
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[RatioKeywords],
) -> Tensor:
    """The share of samples without any mistake, for the given task.

    Takes `preds` and `target`: (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if multilabel. Returns a
    scalar.

    Args:
        task: "multiclass" or "multilabel".

    >>> exact_match([[0.9, 0.2], [0.6, 0.7], [0.3, 0.4]], [[1, 0], [0, 1], [0, 1]], task="multilabel", num_labels=2)
    tensor(0.3333)
    """
    return by_task(
        exact_match,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        num_classes=num_classes,
        num_labels=num_labels,
        threshold=threshold,
        multidim_average=multidim_average,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
