"""The hinge loss."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import Data, HingeMode, Keywords, Task
from ..._definitions import catalog


def binary_hinge_loss(
    preds: Data,
    target: Data,
    squared: bool = False,
    ignore_index: int | None = None,
    validate_args: bool = False,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of one minus the margin, taken on probabilities.

    Takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. Returns a scalar.

    Args:
        squared: Whether each loss is squared.

    >>> binary_hinge_loss([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.7600, dtype=torch.float64)
    """
    return evaluate(
        "binary_hinge_loss",
        catalog.HINGE_LOSS,
        "binary",
        (preds, target),
        kwargs,
        squared=squared,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_hinge_loss(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    squared: bool = False,
    multiclass_mode: HingeMode = "crammer-singer",
    ignore_index: int | None = None,
    validate_args: bool = False,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of one minus the margin, taken on probabilities.

    Takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. Returns a scalar, or (C,) if "one-vs-all".

    Args:
        squared: Whether each loss is squared.
        multiclass_mode: "crammer-singer" takes the margin over the best wrong class. "one-vs-all" scores each class.

    >>> multiclass_hinge_loss([[0.7, 0.3], [0.4, 0.6], [0.2, 0.8]], [0, 0, 1], num_classes=2)
    tensor(0.7333, dtype=torch.float64)
    """
    return evaluate(
        "multiclass_hinge_loss",
        catalog.HINGE_LOSS,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        squared=squared,
        multiclass_mode=multiclass_mode,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def hinge_loss(
    preds: Data,
    target: Data,
    task: Task,
    num_classes: int | None = None,
    squared: bool = False,
    multiclass_mode: HingeMode = "crammer-singer",
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """The mean of one minus the margin, taken on probabilities, for the given task.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass. Returns a scalar, or
    (C,) if "one-vs-all".

    Args:
        squared: Whether each loss is squared.
        multiclass_mode: "crammer-singer" takes the margin over the best wrong class. "one-vs-all" scores each class.
        task: "binary" or "multiclass".

    >>> hinge_loss([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.7600, dtype=torch.float64)
    """
    return by_task(
        hinge_loss,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        num_classes=num_classes,
        squared=squared,
        multiclass_mode=multiclass_mode,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
