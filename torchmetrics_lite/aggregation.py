"""Metrics that aggregate plain values, such as a loss."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from typing_extensions import Unpack

from ._built_in import BuiltInMetric
from ._common.help import changed_settings, defaults_of, joined, signature_of
from ._common.types import AggregatorOptions, Data, NanStrategy
from ._definitions import numbers
from .wrappers.running import Running

__all__ = ["CatMetric", "MaxMetric", "MeanMetric", "MinMetric", "RunningMean", "RunningSum", "SumMetric"]


class _Aggregator(BuiltInMetric[Tensor], task="values"):
    nan_strategy: NanStrategy

    def __init__(self, nan_strategy: NanStrategy = "warn", **kwargs: Unpack[AggregatorOptions]) -> None:
        """Makes an empty metric.

        Args:
            nan_strategy: With "warn" a few NaN values are left out, and many make the result NaN. Or they are all
                left out ("ignore"), refused ("error"), kept ("disable"), or replaced by a given number.
        """
        self._built_in_begin(kwargs, nan_strategy=nan_strategy)

    def _built_in_begin(self, keywords: Mapping[str, Any], /, **arguments: Any) -> None:
        super().__init__(keywords, **arguments)
        if torch.get_default_dtype() == torch.float64:
            self.set_dtype(torch.float64)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"_argument_names": ("nan_strategy",)} | state)  # Before version 4 they were not named.

    def update(self, value: float | Data, *, sample_weight: Data | None = None, mask: Data | None = None) -> None:
        """Adds values.

        Args:
            value: A number, or a tensor of any shape. Each of its entries is a row.
            sample_weight: For a sum: (N,), or the shape of `value`, of finite weights of 0 or more.
            mask: Boolean, (N,) or the shape of `value`. Rows that are False count for nothing.
        """
        self._built_in.update((value,), {"sample_weight": sample_weight, "mask": mask})

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """Adds values as `update` does, and returns their own result."""
        return super().forward(*args, **kwargs)


class SumMetric(_Aggregator, definition=numbers.SUM):
    """The sum of all values, kept in float64.

    `update` takes a number or a tensor of any shape. `compute` returns a scalar.

    >>> metric = SumMetric()
    >>> metric.update(1)
    >>> metric.update([2, 3])
    >>> metric.compute()
    tensor(6.)
    """


class MeanMetric(_Aggregator, definition=numbers.MEAN):
    """The weighted mean of all values, kept in float64.

    `update` takes a number or a tensor of any shape, and a `weight` that broadcasts to it. `compute` returns a scalar.
    Values that are all 0 or 1 are a share: they get the interval of an accuracy, and tables show them in percent.

    >>> metric = MeanMetric()
    >>> metric.update(1.0, weight=3)
    >>> metric.update(5.0)
    >>> metric.compute()
    tensor(2.)
    """

    limits: Sequence[float] | None

    def __init__(
        self,
        nan_strategy: NanStrategy = "warn",
        *,
        limits: Sequence[float] | None = None,
        **kwargs: Unpack[AggregatorOptions],
    ) -> None:
        """Makes an empty metric.

        Args:
            nan_strategy: With "warn" a few NaN values are left out, and many make the result NaN. Or they are all
                left out ("ignore"), refused ("error"), kept ("disable"), or replaced by a given number.
            limits: The lowest and the highest possible score. No interval leaves them, and a value outside is invalid.
        """
        self._built_in_begin(kwargs, nan_strategy=nan_strategy, limits=limits)

    def update(
        self,
        value: float | Data,
        weight: float | Data | None = None,
        *,
        sample_weight: Data | None = None,
        mask: Data | None = None,
    ) -> None:
        """Adds values.

        Args:
            value: A number, or a tensor of any shape. Each of its entries is a row.
            weight: A number, or a tensor that broadcasts against `value`.
            sample_weight: (N,), or the shape of `value`: finite weights of 0 or more, as other metrics take them.
            mask: Boolean, (N,) or the shape of `value`. Rows that are False count for nothing.
        """
        self._built_in.update((value, weight), {"sample_weight": sample_weight, "mask": mask})

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> Tensor:
        """Adds values as `update` does, and returns their own result."""
        return super().forward(*args, **kwargs)


class MaxMetric(_Aggregator, definition=numbers.MAX):
    """The largest value.

    `update` takes a number or a tensor of any shape. `compute` returns a scalar.

    >>> MaxMetric()([2, 7, 3])
    tensor(7.)
    """


class MinMetric(_Aggregator, definition=numbers.MIN):
    """The smallest value.

    `update` takes a number or a tensor of any shape. `compute` returns a scalar.

    >>> MinMetric()([2, 7, 3])
    tensor(2.)
    """


class CatMetric(_Aggregator, definition=numbers.CAT):
    """All values, joined along their first axis.

    `update` takes a number or a tensor (N, ...). `compute` returns (the sum of all N, ...).

    >>> metric = CatMetric()
    >>> metric.update(1)
    >>> metric.update([2, 3])
    >>> metric.compute()
    tensor([1., 2., 3.])
    """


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

    def __init__(
        self, window: int = 5, nan_strategy: NanStrategy = "warn", **kwargs: Unpack[AggregatorOptions]
    ) -> None:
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

    def __init__(
        self, window: int = 5, nan_strategy: NanStrategy = "warn", **kwargs: Unpack[AggregatorOptions]
    ) -> None:
        super().__init__(SumMetric(nan_strategy, **kwargs), window)

    def extra_repr(self) -> str:
        window = changed_settings({"window": self.window}, defaults_of(RunningSum.__init__))
        return joined(window, self.base_metric.extra_repr())
