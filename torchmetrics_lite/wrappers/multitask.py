"""A metric for each of a model's tasks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from torch import nn
from typing_extensions import Self

from .._common.errors import InvalidInputError
from .._common.help import changed_settings, defaults_of, signature_of
from .._composition import tree
from .._presentation.description import Description, Kind
from ..metric import Metric
from ._checks import is_collection, require_metric_or_collection
from ._delegating import Call, DelegatingWrapper

__all__ = ["MultitaskWrapper"]


def _affix(role: str, text: object) -> str:
    if text is not None and not isinstance(text, str):
        raise ValueError(f"MultitaskWrapper: {role} must be a string, but is {text!r}.")
    return text or ""


_OF_ROWS = ("sample_weight", "mask")  # A metric that passed over one of these would give a wrong result.
_KEYWORDS = (*_OF_ROWS, "groups", "cluster")


def _inputs(task_preds: Any, task_targets: Any, **keywords: Any) -> tuple[Any, Any, dict[str, Any]]:
    for name in keywords.keys() - _KEYWORDS:
        raise TypeError(f"MultitaskWrapper does not take the keyword {name!r}.")
    return task_preds, task_targets, {name: value for name, value in keywords.items() if value is not None}


def _by_task(metrics: Mapping[str, Any], name: str, value: Any) -> dict[str, Any]:
    """One keyword's value for each task that gets it. Crossed groups are a dict too, but not by task."""
    takers = [task for task, metric in metrics.items() if name in (tree.keywords_of(metric) or {name})]
    if isinstance(value, Mapping) and (name != "groups" or value.keys() <= metrics.keys()):
        for task in value.keys() - metrics.keys():
            raise ValueError(
                f"MultitaskWrapper: {name} has the key {task!r}, which is not among the tasks {list(metrics)}."
            )
        found = {task: own for task, own in value.items() if own is not None}
    else:
        found = dict.fromkeys(metrics if name in _OF_ROWS or not takers else takers, value)
    for task in (task for task in found if task not in takers):
        raise InvalidInputError(f"MultitaskWrapper: the metric of task {task!r} does not take {name}.")
    return found


class MultitaskWrapper(DelegatingWrapper[dict[str, Any]]):
    """A metric or a collection for each task. It takes two dicts of inputs by task, and gives a dict of results.

    Args:
        task_metrics: By task, a metric or a collection. A task's inputs have the shapes that its metric takes.
        prefix: Goes before each key of the result.
        postfix: Goes after each key.

    >>> from torchmetrics_lite.classification import BinaryAccuracy, MulticlassRecall
    >>> metric = MultitaskWrapper({"spam": BinaryAccuracy(), "topic": MulticlassRecall(3)}, prefix="val/")
    >>> metric({"spam": [1, 0], "topic": [2, 0]}, {"spam": [1, 1], "topic": [2, 0]})
    {'val/spam': tensor(0.5000), 'val/topic': tensor(1.)}
    """

    is_differentiable = False

    _fixed_settings = ("prefix", "postfix")

    def __init__(
        self, task_metrics: Mapping[str, Metric | nn.ModuleDict], prefix: str | None = None, postfix: str | None = None
    ) -> None:
        super().__init__()
        if not isinstance(task_metrics, Mapping):
            raise TypeError(f"MultitaskWrapper: task_metrics must be a dict, but is {task_metrics!r}.")
        for task, metric in task_metrics.items():
            require_metric_or_collection(self, f"task {task!r}", metric)
        if len({id(metric) for metric in task_metrics.values()}) < len(task_metrics):
            raise ValueError("MultitaskWrapper: two tasks have the same metric, which would mix them. Use clone().")
        self.task_metrics: Any = nn.ModuleDict(dict(task_metrics))
        self._prefix, self._postfix = _affix("prefix", prefix), _affix("postfix", postfix)

    def extra_repr(self) -> str:
        affixes = {"prefix": self._prefix or None, "postfix": self._postfix or None}
        return changed_settings(affixes, defaults_of(MultitaskWrapper.__init__))

    def _shown(self, name: str) -> str:
        return f"{self._prefix}{name}{self._postfix}"

    def _check_tasks(self, tasks: list[str], task_preds: object, task_targets: object) -> None:
        for role, inputs in (("task_preds", task_preds), ("task_targets", task_targets)):
            if not isinstance(inputs, Mapping) or set(inputs) != set(tasks):
                found = f"has {list(inputs)}" if isinstance(inputs, Mapping) else f"is a {type(inputs).__name__}"
                raise ValueError(f"MultitaskWrapper: {role} must be a dict with the keys {tasks}, but {found}.")

    def _held_metrics(self) -> Sequence[Any]:
        return list(self._modules["task_metrics"].children())  # type: ignore[union-attr]

    def _calls(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Iterable[Call]:
        task_preds, task_targets, keywords = _inputs(*args, **kwargs)
        metrics = dict(self._modules["task_metrics"].named_children())  # type: ignore[union-attr]
        self._check_tasks(list(metrics), task_preds, task_targets)
        by_task = {name: _by_task(metrics, name, value) for name, value in keywords.items()}
        return [
            (
                metric,
                (task_preds[task], task_targets[task]),
                {name: x[task] for name, x in by_task.items() if task in x},
            )
            for task, metric in metrics.items()
        ]

    def _combined(self, results: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.keys(flatten=False), results))

    def _tree_describe(self) -> Description:
        entries = {task: tree.describe(metric) for task, metric in self.items(flatten=False)}
        return Description(type(self).__name__, Kind.DICT, entries=entries)

    def _tree_keywords(self) -> frozenset[str]:
        return frozenset({"task_preds", "task_targets", *_KEYWORDS})

    def update(
        self,
        task_preds: Mapping[str, Any],
        task_targets: Mapping[str, Any],
        *,
        sample_weight: Any = None,
        mask: Any = None,
        groups: Any = None,
        cluster: Any = None,
    ) -> None:
        """Adds each task's batch to its metric. If a built-in one refuses its batch, none changes.

        Each keyword is one value for all tasks, or a dict by task. `groups` and `cluster` are for the tasks whose
        metric is a `ByGroup` or a `Resampled`.
        """
        keywords = {"sample_weight": sample_weight, "mask": mask, "groups": groups, "cluster": cluster}
        tree.add_batch(self, (task_preds, task_targets), keywords, False)

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Adds each task's batch, and returns the results of those batches alone. That of a collection is a dict."""
        return super().forward(*args, **kwargs)

    def items(self, flatten: bool = True) -> Iterator[tuple[str, nn.Module]]:
        """Names and metrics. With `flatten`, a collection gives each of its members, as `task_member`."""
        for task, metric in self.task_metrics.items():
            if flatten and is_collection(metric):
                yield from ((self._shown(f"{task}_{name}"), member) for name, member in metric.items())
            else:
                yield self._shown(task), metric

    def keys(self, flatten: bool = True) -> Iterator[str]:
        """The names of `items`."""
        return (name for name, _ in self.items(flatten))

    def values(self, flatten: bool = True) -> Iterator[nn.Module]:
        """The metrics of `items`."""
        return (metric for _, metric in self.items(flatten))

    def clone(self, prefix: str | None = None, postfix: str | None = None) -> Self:
        """An independent copy that has only the given prefix and postfix."""
        twin = super().clone()
        twin._prefix, twin._postfix = _affix("prefix", prefix), _affix("postfix", postfix)
        return twin
