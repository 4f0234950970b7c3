"""The entropy of a language model's predictions."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import Data, TokenKeywords
from ..._definitions import catalog


def token_entropy(
    preds: Data,
    target: Data,
    ignore_index: int | None = -100,
    validate_args: bool = True,
    **kwargs: Unpack[TokenKeywords],
) -> Tensor:
    """The mean entropy of the predicted distributions, in nats.

    `preds` are logits of (batch, tokens, vocabulary), and `target` has shape (batch, tokens). Returns a scalar.

    >>> token_entropy([[[1.0, 1.0], [0.0, 9.0]]], [[0, -100]])
    tensor(0.6931)
    """
    return evaluate(
        "token_entropy",
        catalog.TOKEN_ENTROPY,
        "tokens",
        (preds, target),
        kwargs,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
