"""A result with one value per class, as a dict."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor

from .._common.help import changed_settings
from .._common.names import as_text, clash_of, listed_names
from .._composition import tree
from .._formulas.intervals import Interval
from .._metric_state.transaction import Transaction
from .._presentation.description import Axis, Description, Kind, key_pattern
from ..metric import Metric
from ._presenting import PresentingWrapper

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._presentation.plots import Picture

__all__ = ["ClasswiseWrapper"]


def _of_class(intervals: Callable[[float, Any], Interval], place: int, level: float, group: Any) -> Interval:
    return intervals(level, group).of_class(place)


def _distinct(labels: Any) -> list[Any]:
    with contextlib.suppress(TypeError, ValueError):
        if len({str(name) for name in listed_names(labels)}) == len(labels):
            return listed_names(labels)
    raise ValueError(f"ClasswiseWrapper: labels must be a list of distinct names in order, but is {labels!r}.")


class ClasswiseWrapper(PresentingWrapper[dict[str, Tensor]]):
    """Turns a result with one value per class into a dict, with the keys `prefix + label + postfix`.

    Without either affix, the prefix is the metric's class name in lower case, and an underscore.

    Inputs are those of the metric.

    Args:
        metric: A metric whose result is (C,), as with `average=None`, or a samplewise one's (N, C).
        labels: A name for each value, so with `classes=` for each chosen class. By default, the classes' indices.
        prefix: Goes before each label.
        postfix: Goes after each label.

    >>> from torchmetrics_lite.classification import MulticlassRecall
    >>> metric = ClasswiseWrapper(MulticlassRecall(2, average=None), labels=["cat", "dog"], prefix="recall/")
    >>> metric([0, 1, 1], [0, 0, 1])
    {'recall/cat': tensor(0.5000), 'recall/dog': tensor(1.)}
    """

    _fixed_settings = ("prefix", "postfix")

    def __init__(
        self, metric: Metric, labels: Sequence[str] | None = None, prefix: str | None = None, postfix: str | None = None
    ) -> None:
        super().__init__(metric)
        if not isinstance(prefix, str | None) or not isinstance(postfix, str | None):
            raise ValueError(f"ClasswiseWrapper: prefix and postfix must be strings, but are {prefix!r}, {postfix!r}.")
        self.labels = None if labels is None else _distinct(labels)
        self._prefix = prefix or ("" if postfix else f"{type(metric).__name__.lower()}_")
        self._postfix = postfix or ""

    def extra_repr(self) -> str:
        usual_prefix = "" if self._postfix else f"{type(self.metric).__name__.lower()}_"
        settings = {"labels": self.labels, "prefix": self._prefix, "postfix": self._postfix}
        return changed_settings(settings, {"labels": None, "prefix": usual_prefix, "postfix": ""})

    def _tree_merge(self, work: Transaction, other: Any) -> None:
        theirs = other.labels if isinstance(other, ClasswiseWrapper) else None
        if (
            self.labels
            and theirs
            and (clash := clash_of({"labels": as_text(theirs)}, {"labels": as_text(self.labels)}))
        ):
            raise ValueError(f"ClasswiseWrapper: cannot merge a state that was counted under other names: {clash}.")
        super()._tree_merge(work, other)

    def _key(self, label: Any) -> str:
        return f"{self._prefix}{label}{self._postfix}"

    def _class_axis(self, inner: Description) -> int:
        """The one to be named: that of the classes, or else the first."""
        kinds = [axis.kind for axis in inner.axes]
        if kinds[:1] == ["sample"] and "class" not in kinds:
            raise ValueError(
                "ClasswiseWrapper needs a metric with one value per class, not one per sample: give it average=None."
            )
        return kinds.index("class") if "class" in kinds and kinds[0] == "sample" else 0

    def _combined(self, results: Sequence[Any]) -> dict[str, Tensor]:
        values, inner = results[0], tree.describe(self._modules["metric"])
        axis = self._class_axis(inner)
        if isinstance(values, Tensor) and values.ndim == 0 and inner.axes:  # A result of one element has lost them.
            values = values.view([1] * len(inner.axes))
        if not isinstance(values, Tensor) or values.ndim <= axis:
            raise ValueError("ClasswiseWrapper needs a metric with one value per class: give it average=None.")
        count, names = values.shape[axis], inner.axes[axis].names if inner.axes else None
        if self.labels is not None and len(self.labels) != count:
            raise ValueError(f"ClasswiseWrapper has {len(self.labels)} labels, but the metric gave {count} values.")
        is_chosen = names is not None and len(names) == count and inner.axes[axis].kind == "class"
        labels = self.labels or (names if is_chosen else None) or range(count)
        return {self._key(label): value for label, value in zip(labels, values.unbind(axis))}

    def _tree_describe(self) -> Description:
        inner = tree.describe(self.metric)
        axis = self._class_axis(inner)
        each = inner._replace(axes=inner.axes[:axis] + inner.axes[axis + 1 :], plot=None, interval=None)
        if any(named.kind == "outcome" for named in inner.axes[axis : axis + 1]):  # Counts stay no scores.
            each = each._replace(is_measure=False)
        entries = {key_pattern(self._key(0)): each}
        if (labels := self._known_labels(inner.axes[axis : axis + 1])) is not None:
            intervals = inner.interval and functools.cache(inner.interval)
            for place, label in enumerate(labels):
                entries[self._key(label)] = each._replace(
                    interval=intervals and functools.partial(_of_class, intervals, place)
                )
        return Description(inner.name, Kind.DICT, higher_is_better=inner.higher_is_better, entries=entries)

    def _known_labels(self, axes: Sequence[Axis]) -> Sequence[Any] | None:
        """Without a result."""
        if self.labels is not None or not axes or axes[0].kind != "class":
            return self.labels
        count = getattr(self.metric, "num_classes", None) or getattr(self.metric, "num_labels", None)
        return axes[0].names or (range(count) if count else None)

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws a result as bars, or a list of results as lines, under the labels without their affixes."""
        from .._presentation.plots import draw_values

        def bare(result: Mapping[str, Tensor]) -> dict[str, Tensor]:
            return {key.removeprefix(self._prefix).removesuffix(self._postfix): x for key, x in result.items()}

        val = tree.defined_result(self) if val is None else val
        shown = bare(val) if isinstance(val, Mapping) else [bare(step) for step in val]
        return draw_values(Description(type(self.metric).__name__), shown, ax, label)
