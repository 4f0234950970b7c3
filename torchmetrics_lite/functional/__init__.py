"""Metrics of one batch: the functions of `functional.classification`."""

import sys as _sys
import typing as _typing

from .._elsewhere import missing_attribute as _missing_attribute
from .._help import explain_arguments as _explain_arguments
from . import classification
from .classification import *  # noqa: F403

_explain_arguments(getattr(classification, name) for name in classification.__all__)

# Pickles of release 0.1.0 look for the functions in these modules.
_FORMER_MODULES = (
    "_accuracy",
    "_agreement",
    "_areas",
    "_curves",
    "_decisions",
    "_fairness",
    "_losses",
    "_operating_points",
    "_overlap",
    "_ranking",
    "_rates",
    "_tables",
)
_sys.modules.update({f"{__name__}.{name}": _sys.modules[__name__] for name in _FORMER_MODULES})

if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        raise _missing_attribute(__name__, name)
