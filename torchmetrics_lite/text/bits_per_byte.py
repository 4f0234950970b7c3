"""A language model's loss for each byte of text."""

from typing_extensions import Unpack

from .._common.types import Data, TokenOptions
from .._definitions import catalog
from .._token_metric import TokenMetric


class BitsPerByte(TokenMetric, definition=catalog.BITS_PER_BYTE, task="tokens"):
    """The summed loss in bits, over the targets' summed bytes. It compares models with different tokenizers.

    `update` takes logits of (batch, tokens, vocabulary) and a target of (batch, tokens), or `loss=` and `target=`.
    `compute` returns a scalar.

    Args:
        token_bytes: For each id of the logits, the length of its text in bytes. Tokens of 0 bytes, such as special
            ones, are left out.

    >>> BitsPerByte([1, 3])([[[0.0, 0.0], [0.0, 0.0]]], [[0, 1]])
    tensor(0.5000)
    """

    def __init__(
        self,
        token_bytes: Data,
        ignore_index: int | None = -100,
        validate_args: bool = True,
        **kwargs: Unpack[TokenOptions],
    ) -> None:
        super().__init__(kwargs, token_bytes=token_bytes, ignore_index=ignore_index, validate_args=validate_args)
