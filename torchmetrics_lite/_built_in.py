"""The Metric behind every built-in class: a definition, with the state of its statistic."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from torch import Tensor
from typing_extensions import Self

from ._accumulation.statistic_evaluator import StatisticEvaluator
from ._common.devices import CPU
from ._common.help import changed_settings, defaults_of, joined
from ._common.names import listed_names
from ._common.nested import copied, map_tensors
from ._common.settings import LATER_KEYWORDS, as_builtin_sequence, is_default
from ._definitions.definition import Definition, Scorer
from ._formulas.intervals import Interval
from ._interop.subclassing import is_ours, overrides, runs_users_code
from ._kernels.batch import TABLE
from ._kernels.tally import BAD, NAN
from ._presentation.description import Description, Kind
from .metric import Metric, Result


def _own_copy(argument: Any) -> Any:
    """So that the metric does not change with the caller's list or tensor when it is next configured."""
    return map_tensors(lambda tensor: tensor.detach().to(CPU), copied(as_builtin_sequence(argument)))


class BuiltInMetric(Metric[Result]):
    """A subclass names its definition and task, and hands its constructor's `**kwargs` and arguments to this one.

    The private names are long so that those of a user's subclass do not meet them.
    """

    _built_in_definition: ClassVar[Definition]
    _built_in_task: str
    _built_in_keywords: ClassVar[tuple[str, ...]] = ()  # the settings that its namesake in torchmetrics lacks
    _built_in: StatisticEvaluator

    full_state_update = False
    validate_args: bool

    def __init_subclass__(cls, *, definition: Definition | None = None, task: str | None = None, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if definition is not None:
            cls._built_in_definition = definition
            cls.higher_is_better, cls.is_differentiable = definition.higher_is_better, definition.differentiable
        if task is not None:
            cls._built_in_task = task

    def __init__(self, keywords: Mapping[str, Any], /, **arguments: Any) -> None:
        options = dict(keywords)
        for name in tuple(vars(self)):
            self._built_in_refuse_clash(name)
        for keyword, default in self._built_in_definition.keywords(arguments).items():
            arguments.setdefault(keyword, options.pop(keyword, default))
        if not is_ours(type(self)):  # Unless a subclass passes a later keyword, that name is free for its own use.
            for keyword in {*self._built_in_definition.later_keywords, "class_names"}:
                if keyword in arguments and is_default(arguments[keyword], LATER_KEYWORDS[keyword]):
                    del arguments[keyword]
        super().__init__(**options)
        self._argument_names = tuple(arguments)
        self._built_in = StatisticEvaluator(self._metric_state, *self._configured_with(arguments))
        vars(self).update(copied(self._built_in.arguments))

    # Settings

    def _configured_with(self, changes: Mapping[str, Any]) -> tuple[Scorer, dict[str, Any]]:
        """The scorer after these changes to the arguments, and all the arguments."""
        arguments = dict(self._built_in.arguments) if "_built_in" in vars(self) else {}
        for name, value in changes.items():
            if isinstance(value, Tensor) and value.is_meta:
                problem = f"{name} is on the meta device, and holds no values"
                raise ValueError(f"{type(self).__name__}: {problem}. Pass a list, or make it with device='cpu'.")
        arguments.update({name: _own_copy(value) for name, value in changes.items()})
        scorer = self._built_in_definition.configure(type(self).__name__, self._built_in_task, arguments)
        for name in arguments.keys() & {"class_names", "tags"}:
            if not isinstance(arguments[name], list | tuple | None):  # such as a view of a dict's keys, or a column
                arguments[name] = listed_names(arguments[name])
        return scorer.with_dtype(self._dtype), arguments

    def _built_in_refuse_clash(self, name: str) -> None:
        """A subclass written for torchmetrics may use the name of one of our keywords for a purpose of its own."""
        if runs_users_code(self) and name in self._built_in_keywords:
            advice = "Pass it to super().__init__, or give your own attribute another name."
            raise ValueError(f"{type(self).__name__}: {name} is a setting of the base class. {advice}")

    def _built_in_defaults(self) -> dict[str, Any]:
        built_in_class = next(base for base in type(self).__mro__ if is_ours(base) and "__init__" in vars(base))
        keywords = self._built_in_definition.keywords(self._built_in.arguments)
        return LATER_KEYWORDS | keywords | defaults_of(built_in_class.__init__)  # type: ignore[misc]

    def extra_repr(self) -> str:
        """The settings that differ from their defaults, for `repr`."""
        if "_built_in" not in vars(self):
            return ""
        return joined(changed_settings(self._built_in.arguments, self._built_in_defaults()), super().extra_repr())

    def __setattr__(self, name: str, value: Any) -> None:
        if "_built_in" not in vars(self) or name not in self._argument_names:
            return super().__setattr__(name, value)
        self._built_in_refuse_clash(name)
        try:
            self._built_in.reconfigure(*self._configured_with({name: value}))
        finally:  # `+=` has changed the attribute already, even if the new value is refused.
            vars(self)[name] = _own_copy(self._built_in.arguments[name])

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        super()._apply(fn, recurse)
        self._built_in.accumulator.spec_on(self.device)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | copied(dict(self._built_in.arguments))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if not hasattr(type(self), "_built_in_task") and "_built_in_task" not in state:  # a report's older pickle
            state = state | {"_built_in_task": state["_task"]}
        if is_ours(type(self)):
            later = self._built_in_definition.later_defaults(state.get("_built_in_task") or self._built_in_task)
            lacking = {name: default for name, default in later.items() if name not in state}
            state = state | lacking | {"_argument_names": (*state["_argument_names"], *lacking)}
        super().__setstate__(state)
        arguments = {name: vars(self)[name] for name in self._argument_names}
        self._built_in = StatisticEvaluator(self._metric_state, *self._configured_with(arguments))

    def forward(self, *args: Any, **kwargs: Any) -> Result:
        """Adds a batch as `update` does, and returns its own result."""
        if self._is_customised:
            return super().forward(*args, **kwargs)
        result: Result = self._built_in.forward(args, kwargs)
        return result

    # Reading the state

    def compute(self) -> Result:
        """The result over all batches since the last reset, and over all ranks."""
        result: Result = self._metric_state.cached(self._built_in.result, not overrides(self, "compute"))
        return result

    def _tree_describe(self) -> Description:
        own, definition = self._built_in.scorer.describe(), self._built_in_definition
        better = own.higher_is_better if self.higher_is_better is definition.higher_is_better else self.higher_is_better
        plot = None if own.kind in (Kind.NUMBER, Kind.DICT) else self.plot
        observed = None if definition.limits_of is None else self._built_in.observed_limits
        # Without `_replace`, which older versions of Dynamo cannot trace.
        plain = own.name, own.kind, own.axes, own.limits, better, own.is_measure, own.entries
        return Description(*plain, plot=plot, interval=self._interval_at, observed_limits=observed)

    def _interval_at(self, level: float, group: None) -> Interval:
        return self.confidence_interval(level)

    @property
    def skipped_rows(self) -> int:
        """How many rows this rank has left out, as invalid or as NaN."""
        return int(self._metric_state.store.values[TABLE][BAD : NAN + 1].sum())

    def confidence_interval(self, level: float = 0.95, *, seed: int = 0) -> Interval:
        """The value with an interval for new data of the same kind, if rows are independent of each other.

        Raises a ValueError where the state cannot support one, as over pixels or tokens. `Resampled` serves there.

        >>> from torchmetrics_lite.classification import BinaryAccuracy
        >>> metric = BinaryAccuracy()
        >>> metric.update([1, 1, 0, 0] * 25, [1, 1, 0, 1] * 25)
        >>> print(metric.confidence_interval(0.95))
        0.7500 [0.6570, 0.8245] (Wilson)
        """
        return self._built_in.scorer.confidence_interval(self._built_in.snapshot_of_distinct_rows(), level, seed)
