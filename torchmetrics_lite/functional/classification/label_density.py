"""How many labels the examples of a multilabel target have."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate_target
from ..._common.types import Data, Keywords
from ..._definitions import catalog


def label_cardinality(
    target: Data, ignore_index: int | None = None, validate_args: bool = True, **kwargs: Unpack[Keywords]
) -> Tensor:
    """The mean number of true labels in an example of a multilabel target.

    Takes `target` (N, L, ...) of 0 and 1. Returns a scalar.

    >>> label_cardinality([[1, 0, 1], [0, 0, 1]])
    tensor(1.5000)
    """
    return evaluate_target(
        "label_cardinality",
        catalog.LABEL_CARDINALITY,
        target,
        kwargs,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )


def label_density(
    target: Data, ignore_index: int | None = None, validate_args: bool = True, **kwargs: Unpack[Keywords]
) -> Tensor:
    """The label cardinality over the number of labels.

    Takes `target` (N, L, ...) of 0 and 1. Returns a scalar.

    >>> label_density([[1, 0, 1], [0, 0, 1]])
    tensor(0.5000)
    """
    return evaluate_target(
        "label_density", catalog.LABEL_DENSITY, target, kwargs, ignore_index=ignore_index, validate_args=validate_args
    )
