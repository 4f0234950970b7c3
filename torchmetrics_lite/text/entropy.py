"""The entropy of a language model's predictions."""

from typing_extensions import Unpack

from .._common.types import TokenOptions
from .._definitions import catalog
from .._token_metric import TokenMetric


class TokenEntropy(TokenMetric, definition=catalog.TOKEN_ENTROPY, task="tokens"):
    """The mean entropy of the predicted distributions, in nats.

    `update` takes logits of (batch, tokens, vocabulary) and a target of (batch, tokens), or `entropy=` and `target=`.
    `compute` returns a scalar.

    >>> TokenEntropy()([[[1.0, 1.0], [0.0, 9.0]]], [[0, -100]])
    tensor(0.6931)
    """

    def __init__(
        self, ignore_index: int | None = -100, validate_args: bool = True, **kwargs: Unpack[TokenOptions]
    ) -> None:
        super().__init__(kwargs, ignore_index=ignore_index, validate_args=validate_args)
