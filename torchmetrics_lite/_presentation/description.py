"""What a result means, as its metric declares it, and the one walk through a result by that.

`flat`, `table`, the plots and the wrappers use this, and never guess from a tensor's shape or values.
"""

import enum
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from .._formulas.comparison import Comparison, Difference
from .._formulas.intervals import Interval
from .groups import Groups, main_value
from .report import Report


class Kind(enum.Enum):
    NUMBER = "a number"  # or a tensor of them, over the description's axes
    OPERATING_POINT = "an operating point"  # such a number, and its threshold
    CURVE = "a curve"
    MATRIX = "a matrix"
    RECORD = "a record"  # such as a report
    DICT = "a dict"
    GROUPS = "a value for each group"
    UNKNOWN = "a user's own result"


class Axis(NamedTuple):
    kind: str  # "class", "sample", "outcome", "output", "resample" or "quantile"
    names: tuple[Any, ...] | None = None  # by default, the indices


CLASSES, SAMPLES = Axis("class"), Axis("sample")
_ANY_NUMBER = "\0"  # No key holds it.
_NUMERIC = Tensor, np.ndarray, np.number, int, float
_KINDS_WITH_NUMBERS = Kind.NUMBER, Kind.MATRIX, Kind.UNKNOWN
_AXES_OF_SCORES = ("class", "output")


class Description(NamedTuple):
    name: str  # of the metric, where no key names its result
    kind: Kind = Kind.UNKNOWN
    axes: tuple[Axis, ...] = ()
    limits: tuple[float, float] = (-math.inf, math.inf)
    higher_is_better: bool | None = None
    is_measure: bool = True  # False for what only goes with one, such as a threshold
    entries: Mapping[str, "Description"] | None = None  # of a dict, by `key_pattern` if their keys vary
    inner: "Description | None" = None  # of each group's value, or of a dict's other entries
    plot: Callable[..., Any] | None = None  # the metric's own picture, if it is not bars
    interval: Callable[[float, Any], Interval] | None = None  # of a level and a group or None; may raise a ValueError
    plain_axis: Axis | None = None  # what a vector goes by if no axes are declared; by default, classes
    observed_limits: Callable[[], tuple[float, float]] | None = None  # if the rows so far narrow them. It may sync.

    def as_observed(self) -> "Description":
        return self if self.observed_limits is None else self._replace(limits=self.observed_limits())

    @property
    def is_score(self) -> bool:
        """Whether its numbers judge the model over all samples, as counts and values per sample do not."""
        has_numbers = self.kind in (Kind.NUMBER, Kind.OPERATING_POINT, Kind.UNKNOWN)
        return has_numbers and self.is_measure and all(axis.kind in _AXES_OF_SCORES for axis in self.axes)

    def entry(self, key: Any) -> "Description":
        """Of one value in a dict."""
        entries = self.entries or {}
        found = entries.get(key) or entries.get(key_pattern(key)) or self.inner
        return found or Description(self.name, higher_is_better=self.higher_is_better)

    def mapped(self, change: Callable[["Description"], "Description"]) -> "Description":
        """With that change to the description of each value within."""
        if self.kind not in (Kind.DICT, Kind.GROUPS):
            return change(self)
        entries = {key: entry.mapped(change) for key, entry in (self.entries or {}).items()}
        return self._replace(entries=entries, inner=self.inner and self.inner.mapped(change))

    def without_interval(self) -> "Description":
        """For a wrapper whose values are not those of the state that its metric holds."""
        return self.mapped(lambda own: own._replace(interval=None))


def key_pattern(key: Any) -> str:
    """What a key has in common with those that differ in its numbers, as a fairness result's do."""
    return re.sub(r"\d+", _ANY_NUMBER, str(key))


def is_pattern(key: str) -> bool:
    return _ANY_NUMBER in key


class Leaf(NamedTuple):
    """A value within a result that holds no further ones."""

    keys: tuple[Any, ...]  # that lead to it
    group: Any  # None for all rows
    value: Any
    description: Description

    @property
    def has_numbers(self) -> bool:
        is_numeric = isinstance(self.value, _NUMERIC)
        return is_numeric and self.description.kind in _KINDS_WITH_NUMBERS

    @property
    def axes(self) -> tuple[Axis, ...]:
        """One for each of the value's. A result of one element may have lost them, and a user's may have any."""
        declared, shape = self.description.axes, tuple(getattr(self.value, "shape", ()))
        if not (declared or shape):
            return ()
        lengths = shape or (1,) * len(declared)
        fits = len(declared) == len(lengths) and all(
            x.names is None or len(x.names) == n for x, n in zip(declared, lengths)
        )
        if fits and (shape or all(axis.names or axis.kind == "sample" for axis in declared)):
            return declared
        return (self.description.plain_axis or CLASSES,) if len(shape) == 1 else (Axis("row"),) * len(shape)

    @property
    def number(self) -> float:
        """Of a value without axes."""
        return float(self.value.item() if isinstance(self.value, Tensor) else self.value)

    def numbers(self) -> Iterator[tuple[tuple[tuple[str, Any], ...], float]]:
        """Each number, after its place: the kind of each axis with the name along it."""
        axes, value = self.axes, self.value
        if not axes:
            yield (), self.number
            return
        flat = value.detach().reshape(-1).tolist() if isinstance(value, Tensor) else np.ravel(value).tolist()
        for indices, number in zip(np.ndindex(tuple(getattr(value, "shape", ())) or (1,) * len(axes)), flat):
            yield tuple((x.kind, x.names[i] if x.names else i) for x, i in zip(axes, indices)), float(number)


def leaves(description: Description, result: Any, keys: tuple[Any, ...] = (), group: Any = None) -> Iterator[Leaf]:
    """Goes through groups, dicts, records and operating points."""
    if isinstance(result, Tensor):
        yield Leaf(keys, group, result, description)
    elif isinstance(result, Groups):
        inner = description.inner if description.kind is Kind.GROUPS and description.inner else description
        for name, value in [(None, result.overall), *result.items()]:
            yield from leaves(inner, value, keys, name)
    elif isinstance(result, Mapping):
        for key, value in result.items():
            yield from leaves(description.entry(key), value, (*keys, key), group)
    elif isinstance(result, Interval | Difference):
        number = description._replace(kind=Kind.NUMBER)
        yield Leaf(keys, group, np.array(main_value(result)), number)
        for end in ("low", "high", "p_value") if isinstance(result, Difference) else ("low", "high"):
            yield Leaf((*keys, end), group, np.array(getattr(result, end)), number._replace(is_measure=False))
    elif isinstance(result, Report | Comparison):
        for key, value in result.flat().items():
            yield Leaf((*keys, key), group, value, Description(description.name, Kind.NUMBER, is_measure=False))
    elif description.kind is Kind.OPERATING_POINT and type(result) is tuple and len(result) == 2:
        number = description._replace(kind=Kind.NUMBER)
        yield Leaf(keys, group, result[0], number)
        yield Leaf((*keys, "threshold"), group, result[1], number._replace(is_measure=False))
    else:
        yield Leaf(keys, group, result, description)


def is_keyed(result: Any) -> bool:
    """Whether a result names its values itself."""
    return isinstance(result.overall if isinstance(result, Groups) else result, dict)
