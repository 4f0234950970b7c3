"""A language model's loss for each byte of text."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import Data, TokenKeywords
from ..._definitions import catalog


def bits_per_byte(
    preds: Data,
    target: Data,
    token_bytes: Data,
    ignore_index: int | None = -100,
    validate_args: bool = True,
    **kwargs: Unpack[TokenKeywords],
) -> Tensor:
    """The summed loss in bits, over the targets' summed bytes. It compares models with different tokenizers.

    `preds` are logits of (batch, tokens, vocabulary), and `target` has shape (batch, tokens). Returns a scalar.

    Args:
        token_bytes: For each id of the logits, the length of its text in bytes. Tokens of 0 bytes, such as special
            ones, are left out.

    >>> bits_per_byte([[[0.0, 0.0], [0.0, 0.0]]], [[0, 1]], [1, 3])
    tensor(0.5000)
    """
    return evaluate(
        "bits_per_byte",
        catalog.BITS_PER_BYTE,
        "tokens",
        (preds, target),
        kwargs,
        token_bytes=token_bytes,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
