"""The base of all wrappers, and of your own."""

from ..metric import Metric, Result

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
