"""The base of all wrappers, and of your own."""

import torch
from typing_extensions import Self

from ..metric import Metric, Result
from ._held import held_by

__all__ = ["WrapperMetric"]


class WrapperMetric(Metric[Result]):
    """A metric whose state lies in the metrics that it holds. A subclass writes `update`, `compute` and `reset`.

    The held metrics sync by themselves. `forward`, `persistent` and `set_dtype` reach them, also in a `ModuleList`.

    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> class Percent(WrapperMetric):
    ...     def __init__(self, metric):
    ...         super().__init__()
    ...         self.metric = metric
    ...     def update(self, preds, target):
    ...         self.metric.update(preds, target)
    ...     def compute(self):
    ...         return 100 * self.metric.compute()
    ...     def reset(self):
    ...         self.metric.reset()
    >>> Percent(BinaryAccuracy())([1, 0], [1, 1])
    tensor(50.)
    """

    def persistent(self, mode: bool = False) -> None:
        """Sets whether `state_dict` holds the state, with that of the held metrics."""
        super().persistent(mode)
        for held in held_by(self).values():
            held.persistent(mode)

    def set_dtype(self, dst_type: torch.dtype) -> Self:
        """Sets the dtype of results, also for the held metrics."""
        super().set_dtype(dst_type)
        for held in held_by(self).values():
            held.set_dtype(dst_type)
        return self
