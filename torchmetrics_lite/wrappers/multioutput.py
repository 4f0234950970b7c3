"""One copy of a metric for each of a model's outputs."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .._common.errors import InvalidInputError
from .._common.help import changed_settings, defaults_of
from .._composition import tree
from .._metric_state.merging import require_same_names
from .._metric_state.transaction import Transaction
from .._presentation.description import Axis, Description
from .._statistics.frames import matched_columns
from .._statistics.inputs import as_tensor, device_of
from ..metric import Metric
from ._checks import empty_copies, require_count, require_metric
from ._delegating import Call, DelegatingWrapper

__all__ = ["MultioutputWrapper"]

Inputs = dict[int | str, Any]  # by position or keyword
_PREDICTIONS = "preds", "value"  # beside whichever input comes first


class MultioutputWrapper(DelegatingWrapper[Tensor]):
    """Splits each input along `output_dim`, gives each part to its own copy of a metric, and stacks their results.

    Inputs are (N, ..., num_outputs) by default, and the result is (num_outputs, ...). A `sample_weight` may be (N,).
    `remove_nans` drops an output's rows whose target is NaN, which waits for the device. A NaN prediction always
    reaches the metric. Without `squeeze_outputs`, each part keeps `output_dim` as an axis of one.

    Args:
        base_metric: The metric to copy.
        num_outputs: The number of copies, and the length of `output_dim`.
        output_dim: The axis of the inputs along which the outputs lie.
        remove_nans: Whether rows with a NaN in any input but the first are dropped.
        squeeze_outputs: Whether the parts lose `output_dim`.

    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> MultioutputWrapper(BinaryAccuracy(), 2)([[1, 0], [0, 0]], [[1, 1], [0, 0]])
    tensor([1.0000, 0.5000])
    """

    is_differentiable = False

    _fixed_settings = ("base_metric", "num_outputs")

    def __init__(
        self,
        base_metric: Metric,
        num_outputs: int,
        output_dim: int = -1,
        remove_nans: bool = True,
        squeeze_outputs: bool = True,
    ) -> None:
        super().__init__()
        require_metric(self, "base_metric", base_metric)
        require_count(self, "num_outputs", num_outputs)
        self.metrics: Any = nn.ModuleList(empty_copies(type(self).__name__, base_metric, num_outputs))
        self.higher_is_better = base_metric.higher_is_better
        self.output_dim, self.remove_nans, self.squeeze_outputs = output_dim, remove_nans, squeeze_outputs

    def extra_repr(self) -> str:
        settings = {name: getattr(self, name) for name in ("output_dim", "remove_nans", "squeeze_outputs")}
        return changed_settings(
            {"num_outputs": len(self.metrics), **settings}, defaults_of(MultioutputWrapper.__init__)
        )

    def _by_output(self, key: int | str, data: Any) -> list[Any]:
        """Each output's part of one input. Tensors keep `output_dim`, unless all outputs share them."""
        count, dim = len(self.metrics), self.output_dim
        if data is None or isinstance(data, int | float | str):
            return [data] * count
        role = f"input {key!r}"
        tensor = as_tensor("MultioutputWrapper", role, data, device_of(self.device, data))
        if _is_shared(key, tensor):
            return [tensor] * count
        if not -tensor.ndim <= dim < tensor.ndim or tensor.shape[dim] != count:
            problem = f"{role} has shape {tuple(tensor.shape)}, but must have {count} outputs along axis {dim}"
            raise InvalidInputError(f"MultioutputWrapper: {problem}.")
        return list(tensor.split(1, dim))

    def _without_nan_rows(self, tensors: Mapping[int | str, Tensor]) -> Inputs:
        axes = {key: int(x.ndim > 1 and self.output_dim % x.ndim == 0) for key, x in tensors.items()}
        rows = {key: x.movedim(axes[key], 0) for key, x in tensors.items()}
        if len(lengths := {len(x) for x in rows.values()}) > 1:
            raise InvalidInputError(f"MultioutputWrapper: the inputs differ in their rows: {sorted(lengths)}.")
        floats = [
            x for key, x in rows.items() if x.is_floating_point() and key not in (next(iter(rows)), *_PREDICTIONS)
        ]
        nans = [x.isnan().unsqueeze(-1).flatten(1).any(1) for x in floats]
        if not nans:
            return {}
        kept = ~functools.reduce(torch.logical_or, nans)
        return {key: x[kept].movedim(0, axes[key]) for key, x in rows.items()}

    def _held_metrics(self) -> Sequence[Any]:
        return list(self.metrics)

    def _tree_stage(self, work: Transaction, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tree.StepOutcome:
        store = self._metric_state.store
        inputs: Inputs = dict([*enumerate(args), *kwargs.items()])
        frames, columns = matched_columns("MultioutputWrapper", inputs, None, store.names)
        if frames:
            work.commits.append((store.learn_names, columns))
            args, kwargs = (
                [frames.get(i, x) for i, x in enumerate(args)],
                {k: frames.get(k, x) for k, x in kwargs.items()},
            )
        return super()._tree_stage(work, args, kwargs)

    def _tree_merge(self, work: Transaction, other: Any) -> None:
        super()._tree_merge(work, other)
        require_same_names(self, other)

    def _calls(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterator[Call]:
        given: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
        parts = {key: self._by_output(key, data) for key, data in given}
        for output, metric in enumerate(self.metrics):
            own: Inputs = {key: each[output] for key, each in parts.items()}
            tensors = {key: x for key, x in own.items() if isinstance(x, Tensor)}
            if self.remove_nans:
                own.update(self._without_nan_rows(tensors))
            if self.squeeze_outputs:
                own.update({key: own[key].squeeze(self.output_dim) for key in tensors if not _is_shared(key, own[key])})
            yield metric, [own[place] for place in range(len(args))], {name: own[name] for name in kwargs}

    def _combined(self, results: Sequence[Any]) -> Tensor:
        if not all(isinstance(result, Tensor) and result.shape == results[0].shape for result in results):
            raise ValueError("MultioutputWrapper needs a metric whose result is a tensor of a fixed shape.")
        return torch.stack(list(results))

    def _tree_describe(self) -> Description:
        each = tree.describe(self.metrics[0])
        return each._replace(axes=(Axis("output"), *each.axes), interval=None, plot=None, observed_limits=None)

    def _tree_is_traceable(self) -> bool:
        return not self.remove_nans and super()._tree_is_traceable()


def _is_shared(key: int | str, tensor: Tensor) -> bool:
    return key in ("sample_weight", "mask") and tensor.ndim == 1
