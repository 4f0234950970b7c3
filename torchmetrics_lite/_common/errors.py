"""The one exception of our own, and warnings that point at the caller."""

import os
import sys
import warnings
from types import FrameType

import torch

_LIBRARIES = tuple(os.path.dirname(path) + os.sep for path in (os.path.dirname(__file__), torch.__file__))


class InvalidInputError(ValueError, RuntimeError):
    """A batch or a saved state that a metric refuses. The metric is left as it was.

    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> try:
    ...     BinaryAccuracy().update([0.2, 0.9], [0, 2])
    ... except InvalidInputError as error:
    ...     print(error)
    BinaryAccuracy: 1 row is invalid. Labels must be 0 or 1. ...
    """


def warn(message: str) -> None:
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and (frame.f_code.co_filename.startswith(_LIBRARIES) or "contextlib" in str(frame.f_code)):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
