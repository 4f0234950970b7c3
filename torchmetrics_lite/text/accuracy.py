"""The accuracy of a language model's tokens."""

from typing_extensions import Unpack

from .._common.types import TokenOptions
from .._definitions import catalog
from .._token_metric import TokenMetric


class TokenAccuracy(TokenMetric, definition=catalog.TOKEN_ACCURACY, task="tokens"):
    """The share of tokens whose target is among the k best.

    `update` takes logits of (batch, tokens, vocabulary) and a target of (batch, tokens), or `predicted=` and `target=`.
    `compute` returns a scalar.

    Args:
        top_k: A token is right if its target is among its k highest logits. Of equal ones, the lower id comes first.

    >>> TokenAccuracy()([[[2.0, 1.0], [0.0, 3.0], [1.0, 0.0]]], [[0, 0, -100]])
    tensor(0.5000)
    """

    def __init__(
        self,
        top_k: int = 1,
        ignore_index: int | None = -100,
        validate_args: bool = True,
        **kwargs: Unpack[TokenOptions],
    ) -> None:
        super().__init__(kwargs, top_k=top_k, ignore_index=ignore_index, validate_args=validate_args)
