"""Metrics that aggregate plain values, such as a loss."""

from typing import Any, ClassVar

import torch
from torch import Tensor
from typing_extensions import Unpack

from ._accumulation import aggregating
from ._accumulation.aggregating import Aggregation, AggregationEvaluator, NanStrategy
from ._common.help import changed_settings, defaults_of, joined, signature_of
from ._common.types import BaseOptions, Data
from ._presentation.description import SAMPLES, Description, Kind
from .metric import Metric
from .wrappers.running import Running

__all__ = ["CatMetric", "MaxMetric", "MeanMetric", "MinMetric", "RunningMean", "RunningSum", "SumMetric"]


class _Aggregator(Metric[Tensor]):
    full_state_update = False
    nan_strategy: NanStrategy
    _built_in_aggregation: ClassVar[Aggregation]

    def __init__(self, nan_strategy: NanStrategy = "warn", **kwargs: Unpack[BaseOptions]) -> None:
        """Makes an empty metric.

        Args:
            nan_strategy: With "warn" a few NaN values are left out, and many make the result NaN. Or they are all
                left out ("ignore"), refused ("error"), kept ("disable"), or replaced by a given number.
        """
        super().__init__(**kwargs)
        if torch.get_default_dtype() == torch.float64:
            self._dtype = torch.float64
        self._built_in = AggregationEvaluator(self._metric_state, self._built_in_aggregation, nan_strategy, self._dtype)
        self.nan_strategy = nan_strategy

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "nan_strategy" and "_built_in" in vars(self):
            self._built_in.set_nan_strategy(value)
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._built_in = AggregationEvaluator(
            self._metric_state, self._built_in_aggregation, self.nan_strategy, self._dtype
        )

    def extra_repr(self) -> str:
        own = changed_settings({"nan_strategy": self.nan_strategy}, defaults_of(_Aggregator.__init__))
        return joined(own, super().extra_repr())

    def update(self, value: float | Data) -> None:
        """Adds `value`: a number, or a tensor of any shape."""
        self._built_in.update((value,), {})

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """Adds values as `update` does, and returns their own result."""
        if self._is_customised:
            return super().forward(*args, **kwargs)
        result: Tensor = self._built_in.forward(args, kwargs)
        return result

    def compute(self) -> Tensor:
        """The result over all values since the last reset, and over all ranks."""
        return self._metric_state.cached(self._built_in.result)

    def _tree_describe(self) -> Description:
        return Description(type(self).__name__, Kind.NUMBER, higher_is_better=self.higher_is_better)


class SumMetric(_Aggregator):
    """The sum of all values, kept in float64.

    `update` takes a number or a tensor of any shape. `compute` returns a scalar.

    >>> metric = SumMetric()
    >>> metric.update(1)
    >>> metric.update([2, 3])
    >>> metric.compute()
    tensor(6.)
    """

    _built_in_aggregation = aggregating.SUM


class MeanMetric(_Aggregator):
    """The weighted mean of all values, kept in float64.

    `update` takes a number or a tensor of any shape, and a `weight` that broadcasts to it. `compute` returns a scalar.

    >>> metric = MeanMetric()
    >>> metric.update(1.0, weight=3)
    >>> metric.update(5.0)
    >>> metric.compute()
    tensor(2.)
    """

    _built_in_aggregation = aggregating.MEAN

    def update(self, value: float | Data, weight: float | Data | None = None) -> None:
        """Adds `value`, a number or a tensor of any shape, with a `weight` that broadcasts to it."""
        self._built_in.update((value, weight), {})

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """Adds values as `update` does, and returns their own result."""
        return super().forward(*args, **kwargs)


class MaxMetric(_Aggregator):
    """The largest value.

    `update` takes a number or a tensor of any shape. `compute` returns a scalar.

    >>> MaxMetric()([2, 7, 3])
    tensor(7.)
    """

    _built_in_aggregation = aggregating.MAX


class MinMetric(_Aggregator):
    """The smallest value.

    `update` takes a number or a tensor of any shape. `compute` returns a scalar.

    >>> MinMetric()([2, 7, 3])
    tensor(2.)
    """

    _built_in_aggregation = aggregating.MIN


class CatMetric(_Aggregator):
    """All values, joined along their first axis.

    `update` takes a number or a tensor (N, ...). `compute` returns (the sum of all N, ...).

    >>> metric = CatMetric()
    >>> metric.update(1)
    >>> metric.update([2, 3])
    >>> metric.compute()
    tensor([1., 2., 3.])
    """

    _built_in_aggregation = aggregating.CAT

    def _tree_describe(self) -> Description:
        return super()._tree_describe()._replace(axes=(SAMPLES,))


class RunningMean(Running[Tensor]):
    """The weighted mean of the values in the last `window` updates, which are those of `MeanMetric`.

    `update` takes a number or a tensor of any shape, and a `weight`. `compute` returns a scalar.

    Args:
        window: The number of updates.
        nan_strategy: What becomes of a NaN value, as in `MeanMetric`.

    >>> metric = RunningMean(window=2)
    >>> for loss in (9.0, 4.0, 2.0):
    ...     metric.update(loss)
    >>> metric.compute()
    tensor(3.)
    """

    def __init__(self, window: int = 5, nan_strategy: NanStrategy = "warn", **kwargs: Unpack[BaseOptions]) -> None:
        super().__init__(MeanMetric(nan_strategy, **kwargs), window)

    def extra_repr(self) -> str:
        window = changed_settings({"window": self.window}, defaults_of(RunningMean.__init__))
        return joined(window, self.base_metric.extra_repr())


class RunningSum(Running[Tensor]):
    """The sum of the values in the last `window` updates, each a number or a tensor of any shape.

    `compute` returns a scalar.

    Args:
        window: The number of updates.
        nan_strategy: What becomes of a NaN value, as in `SumMetric`.

    >>> metric = RunningSum(window=2)
    >>> for count in (9, 4, 2):
    ...     metric.update(count)
    >>> metric.compute()
    tensor(6.)
    """

    def __init__(self, window: int = 5, nan_strategy: NanStrategy = "warn", **kwargs: Unpack[BaseOptions]) -> None:
        super().__init__(SumMetric(nan_strategy, **kwargs), window)

    def extra_repr(self) -> str:
        window = changed_settings({"window": self.window}, defaults_of(RunningSum.__init__))
        return joined(window, self.base_metric.extra_repr())
