"""Wrappers that change a batch before a metric sees it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from typing_extensions import Unpack

from .._common.help import changed_settings, defaults_of
from .._common.types import BaseOptions
from .._statistics.inputs import as_tensor, device_of
from ..metric import Metric
from ._checks import require_metric_or_collection
from ._delegating import Call, DelegatingWrapper

__all__ = ["BinaryTargetTransformer", "LambdaInputTransformer", "MetricInputTransformer"]


class MetricInputTransformer(DelegatingWrapper[Any]):
    """Passes inputs through `transform_pred` and `transform_target`, which a subclass overrides, to a metric.

    They get the first and the second argument, or the keywords `preds` and `target`. Results are the metric's own.

    Args:
        wrapped_metric: The metric or collection, whose shapes the transformed inputs must have.
        **kwargs: The options of `Metric`, which are set on the wrapped metric.

    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> class Flipped(MetricInputTransformer):
    ...     def transform_pred(self, pred):
    ...         return 1 - pred
    >>> Flipped(BinaryAccuracy())(torch.tensor([0.1, 0.8]), torch.tensor([1, 0]))
    tensor(1.)
    """

    def __init__(self, wrapped_metric: Metric | nn.ModuleDict, **kwargs: Unpack[BaseOptions]) -> None:
        super().__init__(**kwargs)
        require_metric_or_collection(self, "wrapped_metric", wrapped_metric)
        self.wrapped_metric: Any = wrapped_metric
        if isinstance(wrapped_metric, Metric) and type(self).higher_is_better is None:
            self.higher_is_better = wrapped_metric.higher_is_better
        self._pass_on(kwargs)

    def transform_pred(self, pred: Tensor) -> Tensor:
        """The predictions as the metric is to see them."""
        return pred

    def transform_target(self, target: Tensor) -> Tensor:
        """The target as the metric is to see it."""
        return target

    def _held_metrics(self) -> Sequence[Any]:
        return [self._modules["wrapped_metric"]]

    def _calls(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterable[Call]:
        transforms = {"preds": self.transform_pred, "target": self.transform_target}
        if not args and not transforms.keys() & kwargs.keys():
            raise TypeError(f"{type(self).__name__}: pass the inputs by position, or as preds and target.")
        first_two = [transform(data) for transform, data in zip(transforms.values(), args)]
        named = {name: transform(kwargs[name]) for name, transform in transforms.items() if name in kwargs}
        return [(self._modules["wrapped_metric"], [*first_two, *args[2:]], {**kwargs, **named})]


class LambdaInputTransformer(MetricInputTransformer):
    """Passes predictions and targets through the given functions or modules. A lambda cannot be pickled.

    Args:
        wrapped_metric: The metric or collection, whose shapes the transformed inputs must have. Results are its own.
        transform_pred: A function of the predictions. None leaves them as they are.
        transform_target: The same for the target.
        **kwargs: The options of `Metric`, which are set on the wrapped metric.

    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> metric = LambdaInputTransformer(BinaryAccuracy(), transform_pred=lambda scores: scores[:, 1])
    >>> metric(torch.tensor([[0.9, 0.1], [0.3, 0.7]]), torch.tensor([0, 1]))
    tensor(1.)
    """

    def __init__(
        self,
        wrapped_metric: Metric | nn.ModuleDict,
        transform_pred: Callable[[Tensor], Tensor] | None = None,
        transform_target: Callable[[Tensor], Tensor] | None = None,
        **kwargs: Unpack[BaseOptions],
    ) -> None:
        super().__init__(wrapped_metric, **kwargs)
        for role, function in (("transform_pred", transform_pred), ("transform_target", transform_target)):
            if function is not None and not callable(function):
                raise TypeError(f"LambdaInputTransformer: {role} must be callable, but is {function!r}.")
        # Under the methods' own names, a module would be hidden by them.
        self._pred_function, self._target_function = transform_pred, transform_target

    def extra_repr(self) -> str:
        functions = {"transform_pred": self._pred_function, "transform_target": self._target_function}
        return changed_settings(functions, defaults_of(LambdaInputTransformer.__init__))

    def transform_pred(self, pred: Tensor) -> Tensor:
        """Applies the function for predictions, if there is one."""
        return pred if self._pred_function is None else self._pred_function(pred)

    def transform_target(self, target: Tensor) -> Tensor:
        """Applies the function for targets, if there is one."""
        return target if self._target_function is None else self._target_function(target)


class BinaryTargetTransformer(MetricInputTransformer):
    """Makes a target of any shape 1 where it exceeds `threshold`, and 0 elsewhere, before `ignore_index` applies.

    Args:
        wrapped_metric: The metric or collection. Shapes and results are its own.
        threshold: A target above this becomes 1.
        **kwargs: The options of `Metric`, which are set on the wrapped metric.

    >>> from torchmetrics_lite.classification import BinaryRecall
    >>> BinaryTargetTransformer(BinaryRecall(), threshold=3)([0.9, 0.2, 0.4], [5, 4, 3])
    tensor(0.5000)
    """

    def __init__(
        self, wrapped_metric: Metric | nn.ModuleDict, threshold: float = 0, **kwargs: Unpack[BaseOptions]
    ) -> None:
        super().__init__(wrapped_metric, **kwargs)
        if not isinstance(threshold, int | float):
            raise TypeError(f"BinaryTargetTransformer: threshold must be a number, but is {threshold!r}.")
        self.threshold = threshold

    def extra_repr(self) -> str:
        return changed_settings({"threshold": self.threshold}, defaults_of(BinaryTargetTransformer.__init__))

    def transform_target(self, target: Tensor) -> Tensor:
        """Ones and zeros in the target's dtype. NaN stays, for the metric to refuse."""
        target = as_tensor("BinaryTargetTransformer", "target", target, device_of(self.device, target))
        return torch.where(target.isnan(), target, (target > self.threshold).to(target.dtype))
