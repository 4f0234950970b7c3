"""The Metric behind every classification class: a definition, with the state of its statistic."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from torch import Tensor
from typing_extensions import Self

from .._accumulation.classifying import ClassificationEvaluator
from .._common.devices import CPU
from .._common.help import changed_settings, defaults_of, joined, signature_of
from .._common.nested import copied, map_tensors
from .._common.settings import LATER_KEYWORDS, as_builtin_sequence, is_default
from .._common.types import Data, Strategy
from .._definitions.definition import Definition, Scorer
from .._formulas.intervals import Interval
from .._interop import torchmetrics_compat
from .._interop.subclassing import is_ours, runs_users_code
from .._kernels.batch import TABLE, Batch
from .._kernels.tally import BAD, NAN
from .._presentation.description import Description, Kind
from ..metric import Metric, Result

_OUR_KEYWORDS = ("from_logits", "nan_strategy", "raw_threshold")


def _own_copy(argument: Any) -> Any:
    """So that the metric does not change with the caller's list or tensor when it is next configured."""
    return map_tensors(lambda tensor: tensor.detach().to(CPU), copied(as_builtin_sequence(argument)))


class ClassificationMetric(Metric[Result]):
    """A subclass names its definition and task, and hands its constructor's `**kwargs` and arguments to this one.

    The private names are long so that those of a user's subclass do not meet them.
    """

    _built_in_definition: ClassVar[Definition]
    _built_in_task: str
    _built_in: ClassificationEvaluator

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
            _refuse_clash(self, name)
        for keyword, default in self._built_in_definition.keywords(arguments).items():
            arguments.setdefault(keyword, options.pop(keyword, default))
        if not is_ours(type(self)):  # Unless a subclass passes a later keyword, that name is free for its own use.
            for keyword in {*self._built_in_definition.later_keywords, "class_names"}:
                if keyword in arguments and is_default(arguments[keyword], LATER_KEYWORDS[keyword]):
                    del arguments[keyword]
        super().__init__(**options)
        self._argument_names = tuple(arguments)
        self._built_in = ClassificationEvaluator(self._metric_state, *self._configured_with(arguments))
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
        if not isinstance(arguments.get("class_names"), list | tuple | None):  # such as a view of a dict's keys
            arguments["class_names"] = list(scorer.settings.class_names or ())
        return scorer.with_dtype(self._dtype), arguments

    def _built_in_defaults(self) -> dict[str, Any]:
        built_in_class = next(base for base in type(self).__mro__ if is_ours(base) and "__init__" in vars(base))
        keywords = self._built_in_definition.keywords(self._built_in.arguments)
        return keywords | defaults_of(built_in_class.__init__)  # type: ignore[misc]

    def extra_repr(self) -> str:
        """The settings that differ from their defaults, for `repr`."""
        if "_built_in" not in vars(self):
            return ""
        return joined(changed_settings(self._built_in.arguments, self._built_in_defaults()), super().extra_repr())

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name not in torchmetrics_compat.RAW_STATES:
                raise
        problem = f"{type(self).__name__} does not keep torchmetrics' raw state {name!r}"
        raise AttributeError(f"{problem}. {torchmetrics_compat.RAW_STATES[name]}.")

    def __setattr__(self, name: str, value: Any) -> None:
        if "_built_in" not in vars(self) or name not in self._argument_names:
            return super().__setattr__(name, value)
        _refuse_clash(self, name)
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
        self._built_in = ClassificationEvaluator(self._metric_state, *self._configured_with(arguments))

    # Adding a batch

    def update(self, preds: Data, target: Data, *, sample_weight: Data | None = None) -> None:
        """Adds a batch to the state. A batch that is refused changes nothing.

        Args:
            preds: Probabilities or logits: (N, ...) if binary, (N, C, ...) if multiclass, (N, L, ...) if multilabel.
                Metrics of counts also take predicted labels, in the shape of `target`.
            target: (N, ...) of 0 and 1 if binary, (N, ...) from 0 to C - 1 if multiclass, and (N, L, ...) of 0 and 1
                if multilabel. Each of its entries is a row.
            sample_weight: (N,), or the shape of `target`: finite weights of 0 or more. Hinge loss, calibration and
                label ranking take none.
        """
        self._built_in.add(Batch(preds, target, sample_weight))  # type: ignore[arg-type]

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> Result:
        """Adds a batch as `update` does, and returns its own result. All batches so far decide if scores are logits."""
        if self._is_customised:
            return super().forward(*args, **kwargs)
        result: Result = self._built_in.forward(args, kwargs)
        return result

    # Reading the state

    def compute(self) -> Result:
        """The result over all batches since the last reset, and over all ranks."""
        result: Result = self._metric_state.cached(self._built_in.result)
        return result

    def _tree_describe(self) -> Description:
        own, definition = self._built_in.scorer.describe(), self._built_in_definition
        better = own.higher_is_better if self.higher_is_better is definition.higher_is_better else self.higher_is_better
        plot = None if own.kind in (Kind.NUMBER, Kind.DICT) else self.plot
        return Description(
            own.name, own.kind, own.axes, own.limits, better, True, own.entries, None, plot, self._interval_at
        )

    def _interval_at(self, level: float, group: None) -> Interval:
        return self.confidence_interval(level)

    @property
    def skipped_rows(self) -> int:
        """How many rows this rank has left out, for a bad label or a NaN score."""
        return int(self._metric_state.store.values[TABLE][BAD : NAN + 1].sum())

    def baseline(self, strategy: Strategy = "majority") -> Result:
        """This metric for a model that ignores its input, given the classes seen so far.

        "majority" always predicts the commonest class, "prior" guesses by the classes' shares, "uniform" at random.

        >>> from torchmetrics_lite.classification import BinaryAccuracy
        >>> metric = BinaryAccuracy()
        >>> metric.update([0.1, 0.2, 0.6, 0.9], [0, 0, 0, 1])
        >>> metric.compute(), metric.baseline("majority")
        (tensor(0.7500), tensor(0.7500))
        """
        result: Result = self._built_in.scorer.baseline(self._built_in.snapshot(), strategy)
        return result

    def confidence_interval(self, level: float = 0.95, *, seed: int = 0) -> Interval:
        """The value with an interval for new data of the same kind, if rows are independent of each other.

        Raises a ValueError where the state cannot support one, as over pixels or tokens. `Resampled` serves there.

        >>> from torchmetrics_lite.classification import BinaryAccuracy
        >>> metric = BinaryAccuracy()
        >>> metric.update([1, 1, 0, 0] * 25, [1, 1, 0, 1] * 25)
        >>> print(metric.confidence_interval(0.95))
        0.7500 [0.6570, 0.8245] (Wilson)
        """
        return self._built_in.scorer.confidence_interval(self._built_in.snapshot(), level, seed)


def _refuse_clash(metric: ClassificationMetric[Any], name: str) -> None:
    """A subclass written for torchmetrics may use the name of one of our keywords for a purpose of its own."""
    if runs_users_code(metric) and name in _OUR_KEYWORDS:
        advice = "Pass it to super().__init__, or give your own attribute another name."
        raise ValueError(f"{type(metric).__name__}: {name} is a setting of the base class. {advice}")
