"""Named entities, scored whole."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor
from typing_extensions import Unpack

from .._common.help import signature_of
from .._common.types import Average, Data, EntityOptions, TaggingScheme
from .._definitions import catalog
from ._metric import ClassificationMetric


class _OfEntities(ClassificationMetric[Tensor], task="multiclass"):
    def __init__(
        self,
        tags: Sequence[str] | Mapping[int, str],
        average: Average = "micro",
        strict: bool = False,
        ignore_index: int | None = -100,
        zero_division: float = 0,
        validate_args: bool = True,
        *,
        scheme: TaggingScheme | None = None,
        **kwargs: Unpack[EntityOptions],
    ) -> None:
        super().__init__(
            kwargs,
            tags=tags,
            average=average,
            strict=strict,
            scheme=scheme,
            ignore_index=ignore_index,
            zero_division=zero_division,
            validate_args=validate_args,
        )

    def update(self, preds: Data, target: Data, *, sample_weight: Data | None = None, mask: Data | None = None) -> None:
        """Adds a batch of sentences. Ignored tokens are skipped, and neither end an entity nor start one.

        Args:
            preds: (batch, tokens, tags) of scores, (batch, tokens) of labels, or a list of sentences of tags.
            target: (batch, tokens) of labels, or a list of sentences of tags.
            sample_weight: (batch,): finite weights of 0 or more.
            mask: Boolean, (batch,) or (batch, tokens). Rows that are False count for nothing.
        """
        super().update(preds, target, sample_weight=sample_weight, mask=mask)

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """Adds a batch as `update` does, and returns its own result."""
        return super().forward(*args, **kwargs)


class EntityPrecision(_OfEntities, definition=catalog.ENTITY_PRECISION):
    """The share of predicted entities whose type, start and end are right.

    `update` takes `preds` (batch, tokens, tags) of scores or (batch, tokens) of labels, and `target` (batch, tokens).
    It also takes `sample_weight`. `compute` returns a scalar, or with `average=None` a value for each type.

    >>> metric = EntityPrecision(["O", "B-PER", "I-PER", "B-LOC"])
    >>> metric.update([["B-PER", "I-PER", "B-LOC"]], [["B-PER", "I-PER", "O"]])
    >>> metric.compute()
    tensor(0.5000)
    """


class EntityRecall(_OfEntities, definition=catalog.ENTITY_RECALL):
    """The share of true entities that are predicted with their type, start and end.

    `update` takes `preds` (batch, tokens, tags) of scores or (batch, tokens) of labels, and `target` (batch, tokens).
    It also takes `sample_weight`. `compute` returns a scalar, or with `average=None` a value for each type.

    >>> metric = EntityRecall(["O", "B-PER", "I-PER", "B-LOC"])
    >>> metric.update([["B-PER", "I-PER", "B-LOC"]], [["B-PER", "I-PER", "O"]])
    >>> metric.compute()
    tensor(1.)
    """


class EntityF1Score(_OfEntities, definition=catalog.ENTITY_F1):
    """The F1 score of whole entities, as seqeval and CoNLL's script report it.

    `update` takes `preds` (batch, tokens, tags) of scores or (batch, tokens) of labels, and `target` (batch, tokens).
    It also takes `sample_weight`. `compute` returns a scalar, or with `average=None` a value for each type.

    >>> metric = EntityF1Score(["O", "B-PER", "I-PER", "B-LOC"])
    >>> metric.update([["B-PER", "I-PER", "B-LOC"]], [["B-PER", "I-PER", "O"]])
    >>> metric.compute()
    tensor(0.6667)
    """
