"""`MetricCollection`, under torchmetrics' file name."""

from .collection import MetricCollection

__all__ = ["MetricCollection"]
