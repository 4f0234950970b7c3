"""The base of our own wrappers."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import torch
from torch import Tensor

from .._common.nested import map_tensors
from .._composition import tree
from .._composition.tree import Outcome, StepOutcome
from .._interop import torchmetrics_compat, torchmetrics_pickles
from .._interop.subclassing import is_ours
from .._metric_state.transaction import Transaction
from .._presentation.description import Description
from ..metric import Metric, Result
from ._checks import metrics_of
from .abstract import WrapperMetric

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._presentation.plots import Picture

Call: TypeAlias = tuple[Any, Sequence[Any], Mapping[str, Any]]  # a held metric, and the arguments for its `update`


class DelegatingWrapper(WrapperMetric[Result]):
    """A wrapper says which metrics it holds, what each gets of a batch, and what their results come to.

    From that follows all else: batches and merges are whole, and options, syncing and loading reach what it holds.
    """

    _tree_answers_for_held = True
    _fixed_settings: ClassVar[tuple[str, ...]] = ()  # the constructor's arguments that nothing reads later

    @abstractmethod
    def _held_metrics(self) -> Sequence[Any]:
        """Metrics or collections, in the order of the results that `_combined` takes."""

    def _calls(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterable[Call]:
        return [(held, args, kwargs) for held in self._held_metrics()]

    def _combined(self, results: Sequence[Any]) -> Any:
        return results[0]

    def _outcome_from(self, outcomes: Sequence[Outcome]) -> Outcome:
        result = self._combined([outcome.result for outcome in outcomes])
        return Outcome(result, lambda: self._combined([outcome.defined() for outcome in outcomes]))

    def _tree_describe(self) -> Description:
        return tree.describe(self._held_metrics()[0])

    def _pass_on(self, options: Mapping[str, Any]) -> None:
        """For the constructor's, once the metrics are there."""
        for name, value in options.items():
            setattr(self, name, value)

    # Batches

    def update(self, *args: Any, **kwargs: Any) -> None:
        """Adds a batch. If a built-in metric within refuses its part, none changes."""
        tree.add_batch(self, args, kwargs, False)

    def forward(self, *args: Any, **kwargs: Any) -> Result:
        """Adds a batch as `update` does, and returns its own result."""
        result: Result = tree.add_batch(self, args, kwargs, True)
        return result

    def _tree_stage(self, work: Transaction, args: Sequence[Any], kwargs: Mapping[str, Any]) -> StepOutcome:
        steps: list[Any] = []
        for held, own_args, own_kwargs in self._calls(args, kwargs):
            steps.append(tree.stage_batch(work, held, own_args, own_kwargs))
        if not work.scores_batch:
            return None
        return lambda: self._kept_as_step(self._outcome_from([step() for step in steps]))

    def _kept_as_step(self, outcome: Outcome) -> Outcome:
        """Lightning logs what `forward` last returned."""
        self._metric_state.step_result = map_tensors(Tensor.detach, outcome.result)
        return outcome

    def _tree_keywords(self) -> frozenset[str] | None:
        return tree.keywords_of_any(self._held_metrics()[:1])

    def _tree_is_traceable(self) -> bool:
        return all(tree.is_traceable(held) for held in self._held_metrics())

    # Results and state

    def compute(self) -> Result:
        """The result over all batches since the last reset, and over all ranks."""
        result: Result = self._tree_outcome().result
        return result

    def _tree_outcome(self) -> Outcome:
        return self._outcome_from([tree.outcome_of(held) for held in self._held_metrics()])

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws a result as the metric that it came from does."""
        if (plot := tree.describe(self).plot) is None:
            return super().plot(val, ax, label=label)
        picture: Picture = plot(self.compute() if val is None else val, ax=ax, label=label)
        return picture

    def reset(self) -> None:
        """Resets the wrapped metrics."""
        for held in tree.held_by(self).values():
            held.reset()
        super().reset()

    def merge_state(self, incoming_state: Metric | Mapping[str, Any]) -> None:
        """Merges each wrapped metric with its counterpart in another such wrapper. If one is refused, none changes."""
        tree.change_whole(self, self._tree_merge, incoming_state)

    def _tree_merge(self, work: Transaction, other: Any) -> None:
        if not isinstance(other, type(self)):
            raise ValueError(f"{type(self).__name__}: cannot merge a {type(other).__name__}.")
        tree.stage_merging_held(work, self, other)

    # What it says for the metrics within

    def __getattr__(self, name: str) -> Any:
        return tree.held_attribute(self, name) if name in tree.HELD_ATTRIBUTES else super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._fixed_settings and "_metric_state" in vars(self) and is_ours(type(self)):
            raise AttributeError(f"{type(self).__name__}: {name} is fixed once it is made. Make a new one.")
        if not ("_metric_state" in vars(self) and tree.set_on_held(self, name, value)):
            super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        torchmetrics_pickles.refuse(self, state)
        super().__setstate__(state)

    def extra_repr(self) -> str:
        """Options are shown by the wrapped metrics."""
        return ""

    def _each_metric(self) -> list[Metric]:
        return [metric for held in self._held_metrics() for metric in metrics_of(held)]

    @property
    def update_called(self) -> bool:
        """Whether there was an update since the last reset."""
        return any(torchmetrics_compat.was_updated(metric) for metric in self._each_metric())

    @property
    def update_count(self) -> int:
        """The updates since the last reset."""
        return max((torchmetrics_compat.update_count(metric) for metric in self._each_metric()), default=0)

    @property
    def device(self) -> torch.device:
        """Where the wrapped metrics' state is."""
        return next((metric.device for metric in self._each_metric()), super().device)
