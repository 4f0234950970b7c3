"""A metric's results over a series of steps, such as epochs."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from typing_extensions import Self

from .._common.errors import warn
from .._interop import scripting, torchmetrics_pickles
from ..metric import Metric
from ._checks import empty_copies, is_collection, metrics_of, require_metric_or_collection

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._presentation.plots import Picture

from .._composition import loading, tree
from .._composition.tree import Node, Outcome
from .._metric_state.metric_state import OPTION_NAMES
from .._presentation.description import Description, key_pattern
from .._presentation.groups import main_value

__all__ = ["MetricTracker"]


def _stacked(results: Sequence[Any]) -> Tensor | None:
    """None unless the results are tensors of one shape, or lists of such."""
    parts = [_stacked(result) if isinstance(result, list) else result for result in results]
    tensors = [part for part in parts if isinstance(part, Tensor)]
    if len(tensors) < len(parts) or len({tensor.shape for tensor in tensors}) != 1:
        return None
    device = next((tensor.device for tensor in tensors if not tensor.is_cpu), tensors[0].device)
    return torch.stack([tensor.to(device) for tensor in tensors])  # A step without batches may be on the CPU.


def _entry(description: Description, result: Mapping[str, Any], key: str) -> Any:
    """A step's value under the latest step's key, whose numbers may differ, as those of a fairness result do."""
    if key not in result and key_pattern(key) in (description.entries or {}):
        key = next((own for own in result if key_pattern(own) == key_pattern(key)), key)
    return main_value(result.get(key))


def _best(name: str, series: object, maximize: bool) -> tuple[float | None, int | None]:
    """The best value, and the first step that has it."""
    if not isinstance(series, Tensor) or series.numel() != len(series):
        warn(f"MetricTracker: {name} is not one number, so it has no best value.")
        return None, None
    values = series.flatten().tolist()
    steps = [step for step, value in enumerate(values) if not math.isnan(value)]
    if not steps:
        warn(f"MetricTracker: {name} is NaN or 0 / 0 at every step, so it has no best value.")
        return None, None
    step = (max if maximize else min)(steps, key=values.__getitem__)
    return values[step], step


def _directions(metric: Any, maximize: bool | Sequence[bool] | None) -> bool | list[bool]:
    members = metrics_of(metric)
    if maximize is None:
        better: list[Any] = [tree.describe(member).higher_is_better for member in members]
        if unknown := [type(member).__name__ for member, own in zip(members, better) if own is None]:
            raise AttributeError(f"MetricTracker: higher_is_better is not set for {unknown}, so pass maximize.")
        return better if is_collection(metric) else bool(better[0])
    if isinstance(maximize, bool):
        return maximize
    listed = list(maximize) if is_collection(metric) and isinstance(maximize, Sequence) else []
    if len(listed) != len(members) or not all(isinstance(each, bool) for each in listed):
        problem = f"maximize must be a bool, or for a collection a list with one for each member, but is {maximize!r}"
        raise ValueError(f"MetricTracker: {problem}.")
    return listed


class MetricTracker(Node, nn.ModuleList):
    """Keeps a copy of a metric or a collection for each step. `increment` begins a step, and batches go to the latest.

    `maximize` says whether higher is better: one bool, or one for each of the collection's `keys()`. By default each
    metric's `higher_is_better` does. `compute_all` gives (steps, ...), or a dict of such.

    Args:
        metric: The metric or collection to copy for each step. Inputs are its own.
        maximize: Whether `best_metric` looks for the highest value.

    >>> from torchmetrics_lite.classification import BinaryAccuracy
    >>> tracker = MetricTracker(BinaryAccuracy())
    >>> for preds in ([0, 0], [1, 1], [1, 0]):
    ...     tracker.increment()
    ...     tracker.update(preds, [1, 1])
    >>> tracker.compute_all(), tracker.best_metric(return_step=True)
    (tensor([0.0000, 1.0000, 0.5000]), (1.0, 1))
    """

    _tree_answers_for_held = True

    def __init__(self, metric: Metric | nn.ModuleDict, maximize: bool | Sequence[bool] | None = None) -> None:
        super().__init__()
        require_metric_or_collection(self, "metric", metric)
        self._base_metric: Any = metric  # The list's first module, so that step 0 is `self[1]`, as in torchmetrics.
        self.maximize = _directions(metric, maximize)

    def __getattr__(self, name: str) -> Any:
        if name in (*OPTION_NAMES, *tree.HELD_ATTRIBUTES):
            return getattr(self[-1], name)
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if not tree.set_on_held(self, name, value):
            super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._base_metric!r}, maximize={self.maximize}, n_steps={self.n_steps})"

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        scripting.leave_uncompiled(cls)

    @property
    def n_steps(self) -> int:
        """How often `increment` was called."""
        return len(self) - 1

    def increment(self) -> None:
        """Begins a new step."""
        self.extend(empty_copies(type(self).__name__, self._base_metric, 1))

    def _all(self) -> list[Any]:
        return list(self)

    def _latest(self) -> Any:
        if not self.n_steps:
            raise ValueError("MetricTracker has no step yet: call increment() first.")
        return self[-1]

    def update(self, *args: Any, **kwargs: Any) -> None:
        """Adds a batch to the latest step."""
        self._latest().update(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Adds a batch to the latest step, and returns the batch's own result."""
        return self._latest()(*args, **kwargs)

    def compute(self) -> Any:
        """The latest step's result."""
        return self._latest().compute()

    def _tree_describe(self) -> Description:
        return tree.describe(self[-1])

    def _tree_outcome(self) -> Outcome:
        return tree.outcome_of(self._latest())

    def _results(self) -> list[Any]:
        self._latest()
        return [step.compute() for step in self._all()[1:]]

    def compute_all(self) -> Any:
        """All steps' results, stacked along a new first axis. Results that do not stack come as a list."""
        results = self._results()
        if all(isinstance(result, dict) and result.keys() == results[0].keys() for result in results):
            by_key = {key: _stacked([result[key] for result in results]) for key in results[0]}
            return results if any(series is None for series in by_key.values()) else by_key
        series = _stacked(results)
        return results if series is None else series

    def _direction_by_key(self, keys: Sequence[str]) -> dict[str, bool]:
        """A member whose result is a dict has several of a collection's keys."""
        if isinstance(self.maximize, bool):
            return dict.fromkeys(keys, self.maximize)
        directions = []
        for member, maximize in zip(metrics_of(self._latest()), self.maximize):
            result = member.compute()
            directions += [maximize] * (len(result) if isinstance(result, dict) else 1)
        return dict(zip(keys, directions, strict=True))

    def best_metric(self, return_step: bool = False) -> Any:
        """The best value as a float, or a dict of those, and with `return_step` also its step, counted from 0.

        NaN and 0 / 0, as of a step without rows, are never the best. What is not one number gives None, with a warning.
        """
        self._latest()
        results, description = [tree.outcome_of(step).defined() for step in self._all()[1:]], tree.describe(self)
        best: tuple[Any, Any]
        if isinstance(results[-1], dict):
            best = {}, {}
            for key, maximize in self._direction_by_key(list(results[-1])).items():
                best[0][key], best[1][key] = _best(
                    repr(key), _stacked([_entry(description, x, key) for x in results]), maximize
                )
        else:
            best = _best("the result", _stacked([main_value(x) for x in results]), bool(self.maximize))
        return best if return_step else best[0]

    def reset(self) -> None:
        """Resets the latest step."""
        if self.n_steps:
            self._latest().reset()

    def reset_all(self) -> None:
        """Resets every step. Their number stays."""
        for metric in self._all():
            metric.reset()

    def persistent(self, mode: bool = True) -> None:
        """Sets whether `state_dict` holds the steps' states. Loading them adds the steps that are missing."""
        for metric in self._all():
            metric.persistent(mode)

    def set_dtype(self, dst_type: torch.dtype) -> Self:
        """Sets the dtype of every step's results."""
        for metric in self._all():
            metric.set_dtype(dst_type)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        torchmetrics_pickles.refuse(self, state)
        super().__setstate__(state)  # type: ignore[no-untyped-call]

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        by_step = loading.by_child(state_dict, prefix)
        for entries in by_step.values():  # Before any step is added.
            loading.check(self._base_metric, entries)
        while str(len(self)) in by_step:
            self.increment()
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws the steps' results, or what `compute_all` gave, as lines. Returns (figure, axes)."""
        from .._presentation.plots import draw_values

        if val is None:
            val = self._results()
        elif isinstance(val, Mapping):
            val = [dict(zip(val, step)) for step in zip(*val.values())]
        return draw_values(tree.describe(self), list(val), ax, label)


scripting.leave_uncompiled(MetricTracker)
