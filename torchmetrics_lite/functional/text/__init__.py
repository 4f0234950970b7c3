"""Metrics of a language model's tokens, for one batch."""

import typing as _typing

from ..._common.elsewhere import missing_attribute as _missing_attribute
from .accuracy import token_accuracy
from .bits_per_byte import bits_per_byte
from .entropy import token_entropy
from .perplexity import perplexity

__all__ = ["bits_per_byte", "perplexity", "token_accuracy", "token_entropy"]

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        raise _missing_attribute(__name__, name)
