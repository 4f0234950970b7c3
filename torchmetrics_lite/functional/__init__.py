"""Metrics of one batch: the functions of `functional.classification`."""

import typing as _typing

from .._common.elsewhere import missing_attribute as _missing_attribute
from .._common.help import explain_arguments as _explain_arguments
from . import classification
from .classification import *  # noqa: F403

_explain_arguments(getattr(classification, name) for name in classification.__all__)

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        raise _missing_attribute(__name__, name)
