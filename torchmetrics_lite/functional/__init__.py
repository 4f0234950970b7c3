"""Metrics of one batch: the functions of `functional.classification`."""

from .classification import *  # noqa: F403
