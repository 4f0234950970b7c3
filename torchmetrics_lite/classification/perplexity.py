"""The perplexity of a language model."""

from typing import Any

from torch import Tensor
from typing_extensions import Unpack

from .._common.types import Options
from .._definitions import catalog
from .._token_metric import TokenMetric
from ._metric import ClassificationMetric


class Perplexity(TokenMetric, ClassificationMetric[Tensor], definition=catalog.PERPLEXITY, task="multiclass"):
    """The exponential of the mean log loss over all tokens. A uniform guess among V tokens scores V.

    `preds` are logits of shape (batch, tokens, vocabulary), with the classes on the last axis, and `target` has shape
    (batch, tokens). Shift them yourself: `update(logits[:, :-1], tokens[:, 1:])` copies nothing.
    `update` also takes `sample_weight`, and `loss=` in place of logits. `compute` returns a scalar.

    Args:
        from_logits: True (the default) if `preds` are logits, False if they are probabilities. Those are not
            clipped: a token of probability 0 makes the result infinite.

    >>> import torch
    >>> metric = Perplexity(ignore_index=-100)
    >>> metric.update(torch.zeros(1, 3, 50), [[4, 17, -100]])
    >>> metric.compute()
    tensor(50.)
    """

    def __init__(self, ignore_index: int | None = None, validate_args: bool = True, **kwargs: Unpack[Options]) -> None:
        kwargs.setdefault("from_logits", True)
        super().__init__(kwargs, ignore_index=ignore_index, validate_args=validate_args)

    def _built_in_defaults(self) -> dict[str, Any]:
        return super()._built_in_defaults() | {"from_logits": True}
