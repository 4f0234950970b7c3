"""Metrics that are built around other metrics."""

from .classwise import ClasswiseWrapper

__all__ = ["ClasswiseWrapper"]
