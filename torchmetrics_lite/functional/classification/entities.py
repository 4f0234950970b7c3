"""Named entities, scored whole."""

from collections.abc import Mapping, Sequence

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import Average, Data, EntityKeywords, TaggingScheme
from ..._definitions import catalog


def entity_precision(
    preds: Data,
    target: Data,
    tags: Sequence[str] | Mapping[int, str],
    average: Average = "micro",
    strict: bool = False,
    ignore_index: int | None = -100,
    zero_division: float = 0,
    validate_args: bool = True,
    *,
    scheme: TaggingScheme | None = None,
    **kwargs: Unpack[EntityKeywords],
) -> Tensor:
    """The share of predicted entities whose type, start and end are right.

    Takes `preds` (batch, tokens, tags) of scores or (batch, tokens) of labels, and `target` (batch, tokens). Returns a
    scalar, or with `average=None` a value for each type.

    >>> tags = ["O", "B-PER", "I-PER", "B-LOC"]
    >>> entity_precision([["B-PER", "I-PER", "B-LOC"]], [["B-PER", "I-PER", "O"]], tags)
    tensor(0.5000)
    """
    return evaluate(
        "entity_precision",
        catalog.ENTITY_PRECISION,
        "multiclass",
        (preds, target),
        kwargs,
        tags=tags,
        average=average,
        strict=strict,
        scheme=scheme,
        ignore_index=ignore_index,
        zero_division=zero_division,
        validate_args=validate_args,
    )


def entity_recall(
    preds: Data,
    target: Data,
    tags: Sequence[str] | Mapping[int, str],
    average: Average = "micro",
    strict: bool = False,
    ignore_index: int | None = -100,
    zero_division: float = 0,
    validate_args: bool = True,
    *,
    scheme: TaggingScheme | None = None,
    **kwargs: Unpack[EntityKeywords],
) -> Tensor:
    """The share of true entities that are predicted with their type, start and end.

    Takes `preds` (batch, tokens, tags) of scores or (batch, tokens) of labels, and `target` (batch, tokens). Returns a
    scalar, or with `average=None` a value for each type.

    >>> tags = ["O", "B-PER", "I-PER", "B-LOC"]
    >>> entity_recall([["B-PER", "I-PER", "B-LOC"]], [["B-PER", "I-PER", "O"]], tags)
    tensor(1.)
    """
    return evaluate(
        "entity_recall",
        catalog.ENTITY_RECALL,
        "multiclass",
        (preds, target),
        kwargs,
        tags=tags,
        average=average,
        strict=strict,
        scheme=scheme,
        ignore_index=ignore_index,
        zero_division=zero_division,
        validate_args=validate_args,
    )


def entity_f1_score(
    preds: Data,
    target: Data,
    tags: Sequence[str] | Mapping[int, str],
    average: Average = "micro",
    strict: bool = False,
    ignore_index: int | None = -100,
    zero_division: float = 0,
    validate_args: bool = True,
    *,
    scheme: TaggingScheme | None = None,
    **kwargs: Unpack[EntityKeywords],
) -> Tensor:
    """The F1 score of whole entities, as seqeval and CoNLL's script report it.

    Takes `preds` (batch, tokens, tags) of scores or (batch, tokens) of labels, and `target` (batch, tokens). Returns a
    scalar, or with `average=None` a value for each type.

    >>> tags = ["O", "B-PER", "I-PER", "B-LOC"]
    >>> entity_f1_score([["B-PER", "I-PER", "B-LOC"]], [["B-PER", "I-PER", "O"]], tags)
    tensor(0.6667)
    """
    return evaluate(
        "entity_f1_score",
        catalog.ENTITY_F1,
        "multiclass",
        (preds, target),
        kwargs,
        tags=tags,
        average=average,
        strict=strict,
        scheme=scheme,
        ignore_index=ignore_index,
        zero_division=zero_division,
        validate_args=validate_args,
    )
