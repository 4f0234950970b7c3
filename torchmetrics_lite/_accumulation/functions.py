"""How the public functions and the `task=` wrappers turn their arguments into work."""

import functools
import inspect
import numbers
import sys
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar, get_args

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .._common.devices import CPU
from .._common.errors import InvalidInputError
from .._common.types import Data, Task
from .._definitions.catalog import FAIRNESS
from .._definitions.definition import Definition, Scorer
from .._definitions.snapshot import Snapshot
from .._kernels.moments.reference import outputs_of
from .._kernels.tally import BAD, NAN
from .._metric_state.sync import Stream
from .._metric_state.transaction import all_or_none
from .._statistics.inputs import as_tensor, device_of, without_target
from .._statistics.names import has_columns_or_text, read_by_names
from .._statistics.review import name_columns
from .accumulator import Accumulator
from .destinations import OwnState

Returned = TypeVar("Returned")
Keywords: TypeAlias = Mapping[str, Any]  # the `**kwargs` of a public signature
_TASKS = get_args(Task)
_PLAIN = frozenset({int, float, bool, str, type(None)})
# What a task's form may lack, with the values that ask for nothing. Projects pass the other arguments, such as
# `num_classes` and `average`, for every task, and they change no result where a form lacks them.
_WITHOUT_EFFECT = {"top_k": (None, 1), "max_fpr": (None, 1), "classes": (None,), "multi_class": ("ovr",)}
_AT_K = "For each example's k best labels, use MultilabelPrecisionAtK, MultilabelRecallAtK or MultilabelNDCG"
_MOST_CALLS = 256
_calls: dict[Hashable, "_Call"] = {}


class _Call(NamedTuple):
    """What a function's arguments come to, apart from its batch."""

    scorer: Scorer
    accumulator: Accumulator


def _configure(
    name: str, definition: Definition, task: str, arguments: dict[str, Any], keywords: dict[str, Any]
) -> _Call:
    if unknown := set(keywords) - set(definition.keywords(arguments)):
        raise ValueError(f"{name}: unknown argument {min(unknown)!r}.")
    scorer = definition.configure(name, task, arguments | keywords)
    return _Call(scorer, Accumulator(name, scorer.statistic, CPU))


def _configured(
    name: str, definition: Definition, task: str, arguments: dict[str, Any], keywords: dict[str, Any]
) -> _Call:
    """Checking the arguments costs more than counting a small batch, so plain ones are checked once."""
    values = *arguments.values(), *keywords.values()
    kinds = tuple(map(type, values))  # They tell 1 from True.
    if not _PLAIN.issuperset(kinds):
        return _configure(name, definition, task, arguments, keywords)
    key = name, task, kinds, values, *keywords
    if (call := _calls.get(key)) is None or not call.accumulator.is_reusable:
        if len(_calls) >= _MOST_CALLS:
            _calls.clear()
        call = _calls[key] = _configure(name, definition, task, arguments, keywords)
    return call


def evaluate(  # type: ignore[type-var]
    name: str, definition: Definition, task: str, given: tuple[object, ...], kwargs: Keywords, /, **arguments: object
) -> Returned:
    """A metric of the inputs `given`. It waits for the device once, to learn whether any rows were bad."""
    if is_dynamo_compiling():
        return torch.compiler.disable(evaluate)(name, definition, task, given, kwargs, **arguments)  # type: ignore[no-any-return]
    keywords = dict(kwargs)
    weight, mask = keywords.pop("sample_weight", None), keywords.pop("mask", None)
    scorer, accumulator = _configured(name, definition, task, arguments, keywords)
    batch, own = definition.bind(scorer.settings, None, *given, mask=mask), OwnState(accumulator.slots, CPU)
    if weight is not None:
        batch = batch.changed(weight=weight)
    raw, remark = batch, None
    if has_columns_or_text(batch) or scorer.settings.class_keys is not None:
        batch, remark, _ = read_by_names(scorer.statistic, batch, (scorer.settings,), (), None)
    batch = scorer.statistic.arranged(batch, (scorer.settings,), None)
    all_or_none(accumulator.stage, batch, own)
    snapshot = Snapshot(accumulator.spec_on(own.device), own.values(), Stream(True, own.traits.extra_dims))
    bad, nan = snapshot.tally[BAD], snapshot.tally[NAN]
    if (bad or nan) and scorer.refusal(bad, nan):
        refusal = scorer.refusal(bad, nan, accumulator.checked(batch, CPU))
        raise InvalidInputError(f"{name}: {remark}" if remark and bad else f"{refusal}{name_columns(raw)}")
    result: Returned = scorer.final_value(snapshot)
    return result


@functools.cache
def _parameters(function: Callable[..., Any]) -> frozenset[str]:
    return frozenset(inspect.signature(function).parameters)


def _require_task(name: str, task: object, choices: Collection[str]) -> str:
    if not isinstance(task, str) or task.lower() not in choices:
        raise ValueError(f"{name}: task must be one of {', '.join(map(repr, choices))}, but is {task!r}.")
    return task.lower()


def forms(wrapper: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    """What a `task=` wrapper picks from, by task: `BinaryF1Score` beside `F1Score`, `binary_roc` beside `roc`."""
    beside, name = vars(sys.modules[wrapper.__module__]), wrapper.__name__
    names = {task: task.title() + name if isinstance(wrapper, type) else f"{task}_{name}" for task in _TASKS}
    return {task: beside[form] for task, form in names.items() if form in beside}


def _is_among(value: Any, choices: tuple[Any, ...]) -> bool:
    return isinstance(value, str | numbers.Real | None) and value in choices


def by_task(wrapper: Callable[..., Any], kwargs: Keywords, /, **given: Any) -> Returned:  # type: ignore[type-var]
    """Calls the task's own class or function, with those of the wrapper's arguments that it has."""
    if is_dynamo_compiling():
        return torch.compiler.disable(by_task)(wrapper, kwargs, **given)  # type: ignore[no-any-return]
    choices = forms(wrapper)
    chosen = choices[_require_task(wrapper.__name__, given["task"], choices)]
    arguments = {key: value for key, value in given.items() if key in _parameters(chosen)}
    for keyword in given.keys() - arguments.keys():
        if keyword in _WITHOUT_EFFECT and not _is_among(given[keyword], _WITHOUT_EFFECT[keyword]):
            advice = _AT_K if (keyword, given["task"].lower()) == ("top_k", "multilabel") else "Leave it out"
            raise ValueError(f"{wrapper.__name__}: {keyword} does not apply to task={given['task']!r}. {advice}.")
    if "threshold" in given.keys() - arguments.keys() and not isinstance(given["threshold"], numbers.Real | None):
        problem = f"a threshold for each class does not apply to task={given['task']!r}, which predicts the best class"
        raise ValueError(f"{wrapper.__name__}: {problem}. Leave it out, or use task='multilabel'.")
    lacks_average = "average" in given and "average" not in arguments and given["task"].lower() == "multilabel"
    if lacks_average and not _is_among(given["average"], (None, "none")):
        raise ValueError(f"{wrapper.__name__}: with task='multilabel' it has a value for each label, and no average.")
    result: Returned = chosen(**arguments | dict(kwargs))
    return result


def report_size(
    name: str, task: str, num_classes: int | None, num_labels: int | None
) -> tuple[str, dict[str, int | None]]:
    """A report's task, and the one argument that gives that task's size."""
    task = _require_task(name, task, _TASKS)
    return task, {"multiclass": {"num_classes": num_classes}, "multilabel": {"num_labels": num_labels}}.get(task, {})


def evaluate_fairness(
    name: str, given: tuple[Data, Data | None, Data], kwargs: Keywords, /, **arguments: object
) -> dict[str, Tensor]:
    """It takes the number of groups from the data."""
    groups = as_tensor(name, "groups", given[2], device_of(CPU, given[0], given[2]))
    highest = int(groups.nan_to_num(0, 0).max()) if groups.numel() else 0
    return evaluate(name, FAIRNESS, "binary", given, kwargs, num_groups=max(highest, 0) + 1, **arguments)


def evaluate_target(
    name: str, definition: Definition, target: Data, kwargs: Keywords, /, **arguments: object
) -> Tensor:
    """For a function that describes a multilabel target alone."""
    labels = as_tensor(name, "target", target, device_of(CPU, target))
    if labels.ndim < 2:
        raise InvalidInputError(f"{name}: target must be (N, labels, ...), but has shape {tuple(labels.shape)}.")
    given = without_target(labels), labels
    return evaluate(name, definition, "multilabel", given, kwargs, num_labels=labels.shape[1], **arguments)


def evaluate_by_output(name: str, definition: Definition, given: tuple[Data, Data], kwargs: Keywords, /) -> Tensor:
    """For a regression function that takes the number of outputs from the data."""
    target = as_tensor(name, "target", given[1], device_of(CPU, given[1]))
    return evaluate(name, definition, "agreement", given, kwargs, num_outputs=max(outputs_of(target), 1))
