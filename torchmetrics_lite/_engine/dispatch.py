"""How the public functions and the `task=` wrappers turn their `locals()` into work."""

import functools
import inspect
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar, get_args

import torch

from .._devices import has_float64
from .._errors import InvalidInputError
from .._kernels.spec import BAD, NAN
from .._state import CPU, fresh
from .._statistics.base import TABLE, fetch_tally
from .._statistics.inputs import Batch, as_tensor, device_of, without_target
from .._statistics.review import invalid_rows_message
from .._statistics.specs import spec_for
from .._types import Task
from .catalog import Definition

Returned = TypeVar("Returned")
_TASKS = get_args(Task)


def evaluate(name: str, definition: Definition, task: str, scope: Mapping[str, Any]) -> Returned:  # type: ignore[type-var]
    """A metric of one batch. It waits for the device once, to learn whether any rows were bad."""
    if torch.compiler.is_compiling():
        return torch.compiler.disable(evaluate)(name, definition, task, scope)  # type: ignore[no-any-return]
    arguments, keywords = dict(scope), dict(scope["kwargs"])
    del arguments["kwargs"]
    preds, target = arguments.pop("preds_a" if "preds_a" in scope else "preds"), arguments.pop("target")
    extra = arguments.pop("preds_b" if "preds_b" in scope else "groups", None)
    weight = keywords.pop("sample_weight", None)
    if unknown := set(keywords) - set(definition.keywords(arguments)):
        raise ValueError(f"{name}: unknown argument {min(unknown)!r}.")
    settings, statistic = definition.configure(name, task, arguments | keywords)
    batch = statistic.prepare(name, CPU, preds, target, weight, extra)
    if not has_float64(batch.preds.device):
        batch = Batch(*(None if tensor is None else tensor.cpu() for tensor in batch))  # type: ignore[arg-type]
    spec, values = spec_for(statistic, batch.preds.device), fresh(statistic.slots(), batch.preds.device)
    if batch.target.numel() and (commit := statistic.stage(spec, values, batch)[2]):
        commit()
    tally = fetch_tally(values[TABLE])
    if refusal := invalid_rows_message(settings, tally[BAD], tally[NAN], batch):
        raise InvalidInputError(refusal)
    result: Returned = definition.result(statistic, spec, values, tally, settings)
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


def by_task(wrapper: Callable[..., Any], scope: Mapping[str, Any]) -> Returned:  # type: ignore[type-var]
    """Calls the task's own class or function, with those of the wrapper's arguments that it has."""
    if torch.compiler.is_compiling():
        return torch.compiler.disable(by_task)(wrapper, scope)  # type: ignore[no-any-return]
    choices = forms(wrapper)
    chosen = choices[_require_task(wrapper.__name__, scope["task"], choices)]
    arguments = {key: value for key, value in scope.items() if key != "kwargs" and key in _parameters(chosen)}
    result: Returned = chosen(**arguments | scope["kwargs"])
    return result


def report_scope(name: str, scope: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """A report's task, and its arguments with only that task's size, which the class names may imply."""
    task, arguments = _require_task(name, scope["task"], _TASKS), dict(scope)
    del arguments["task"]
    sizes = {size: arguments.pop(size) for size in ("num_classes", "num_labels")}
    if task != "binary":
        size, names = "num_classes" if task == "multiclass" else "num_labels", scope["class_names"]
        arguments[size] = len(names) if sizes[size] is None and names is not None else sizes[size]
    return task, arguments


def fairness_scope(name: str, scope: Mapping[str, Any], criterion: str) -> dict[str, Any]:
    """The arguments of a fairness function, which takes the number of groups from the data."""
    groups = as_tensor(name, "groups", scope["groups"], device_of(CPU, scope["preds"], scope["groups"]))
    target = (
        without_target(scope["preds"])
        if scope.get("target") is None and criterion == "demographic_parity"
        else scope["target"]
    )
    highest = int(groups.nan_to_num(0, 0).max()) if groups.numel() else 0
    return {**scope, "target": target, "task": criterion, "num_groups": max(highest, 0) + 1}


def target_scope(name: str, scope: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a function that describes a multilabel target alone."""
    target = as_tensor(name, "target", scope["target"], device_of(CPU, scope["target"]))
    if target.ndim < 2:
        raise InvalidInputError(f"{name}: target must be (N, labels, ...), but has shape {tuple(target.shape)}.")
    return {**scope, "preds": without_target(target), "target": target, "num_labels": target.shape[1]}
