"""Metrics of a language model's tokens. A collection of them reads the logits once."""

import typing as _typing

from .._common.elsewhere import missing_attribute as _missing_attribute
from .accuracy import TokenAccuracy
from .bits_per_byte import BitsPerByte
from .entropy import TokenEntropy
from .perplexity import Perplexity

__all__ = ["BitsPerByte", "Perplexity", "TokenAccuracy", "TokenEntropy"]

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        raise _missing_attribute(__name__, name)
