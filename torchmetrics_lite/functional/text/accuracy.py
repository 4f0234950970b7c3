"""The accuracy of a language model's tokens."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import Data, TokenKeywords
from ..._definitions import catalog


def token_accuracy(
    preds: Data,
    target: Data,
    top_k: int = 1,
    ignore_index: int | None = -100,
    validate_args: bool = True,
    **kwargs: Unpack[TokenKeywords],
) -> Tensor:
    """The share of tokens whose target is among the k best.

    `preds` are logits of (batch, tokens, vocabulary), and `target` has shape (batch, tokens). Returns a scalar.

    Args:
        top_k: A token is right if its target is among its k highest logits. Of equal ones, the lower id comes first.

    >>> token_accuracy([[[2.0, 1.0], [0.0, 3.0], [1.0, 0.0]]], [[0, 0, -100]])
    tensor(0.5000)
    """
    return evaluate(
        "token_accuracy",
        catalog.TOKEN_ACCURACY,
        "tokens",
        (preds, target),
        kwargs,
        top_k=top_k,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
