"""Cohen's kappa."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import by_task, evaluate
from ..._common.types import CountKeywords, Data, KappaWeights, Keywords, LabelThresholds, Task, Threshold
from ..._definitions import catalog


def binary_cohen_kappa(
    preds: Data,
    target: Data,
    threshold: Threshold = 0.5,
    weights: KappaWeights = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """Agreement with the target beyond chance.

    Takes `preds` (N, ...) of scores or labels, and `target` (N, ...) of 0 and 1. Returns a scalar.

    Args:
        weights: "linear" or "quadratic" prices an error by the distance of its classes. None prices all alike.

    >>> binary_cohen_kappa([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1])
    tensor(0.1667)
    """
    return evaluate(
        "binary_cohen_kappa",
        catalog.COHEN_KAPPA,
        "binary",
        (preds, target),
        kwargs,
        threshold=threshold,
        weights=weights,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def multiclass_cohen_kappa(
    preds: Data,
    target: Data,
    num_classes: int | None = None,
    weights: KappaWeights = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[Keywords],
) -> Tensor:
    """Agreement with the target beyond chance. With `weights`, a distant class is a worse mistake.

    Takes `preds` (N, C, ...) of scores or (N, ...) of classes, and `target` (N, ...) of classes. Returns a scalar.

    Args:
        weights: "linear" or "quadratic" prices an error by the distance of its classes. None prices all alike.

    >>> multiclass_cohen_kappa([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], num_classes=3)
    tensor(0.6875)
    """
    return evaluate(
        "multiclass_cohen_kappa",
        catalog.COHEN_KAPPA,
        "multiclass",
        (preds, target),
        kwargs,
        num_classes=num_classes,
        weights=weights,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def cohen_kappa(
    preds: Data,
    target: Data,
    task: Task,
    threshold: LabelThresholds = 0.5,
    num_classes: int | None = None,
    weights: KappaWeights = None,
    ignore_index: int | None = None,
    validate_args: bool = True,
    **kwargs: Unpack[CountKeywords],
) -> Tensor:
    """Agreement with the target beyond chance. With `weights`, a distant class is a worse mistake. `task` picks the
    form.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass. Returns a scalar.

    Args:
        weights: "linear" or "quadratic" prices an error by the distance of its classes. None prices all alike.
        task: "binary" or "multiclass".

    >>> cohen_kappa([0.1, 0.6, 0.4, 0.8, 0.7], [0, 0, 1, 1, 1], task="binary")
    tensor(0.1667)
    """
    return by_task(
        cohen_kappa,
        kwargs,
        preds=preds,
        target=target,
        task=task,
        threshold=threshold,
        num_classes=num_classes,
        weights=weights,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
