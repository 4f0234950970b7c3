"""The perplexity of a language model."""

from torch import Tensor
from typing_extensions import Unpack

from ..._accumulation.functions import evaluate
from ..._common.types import Data, Keywords
from ..._definitions import catalog


def perplexity(
    preds: Data, target: Data, ignore_index: int | None = None, validate_args: bool = True, **kwargs: Unpack[Keywords]
) -> Tensor:
    """The exponential of the mean log loss over all tokens.

    `preds` are logits of shape (batch, tokens, vocabulary), and `target` has shape (batch, tokens).
    Returns a scalar.

    Args:
        from_logits: True (the default) if `preds` are logits, False if they are probabilities.

    >>> perplexity([[[0.0, 0.0], [1.0, 1.0]]], [[0, 1]])
    tensor(2.)
    """
    kwargs.setdefault("from_logits", True)
    return evaluate(
        "perplexity",
        catalog.PERPLEXITY,
        "multiclass",
        (preds, target),
        kwargs,
        ignore_index=ignore_index,
        validate_args=validate_args,
    )
