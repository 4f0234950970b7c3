"""Metrics of one batch: the functions of `classification`, `regression` and `text` within this package."""

import typing as _typing

from .._common.elsewhere import missing_attribute as _missing_attribute
from .._common.help import explain_arguments as _explain_arguments
from . import classification, regression, text
from .classification import *  # noqa: F403
from .regression import *  # noqa: F403
from .text import *  # noqa: F403

for _module in (classification, regression, text):
    _explain_arguments(getattr(_module, name) for name in _module.__all__)

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        raise _missing_attribute(__name__, name)
