"""A result with one value per class, as a dict."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from torch import Tensor

from .._common.help import changed_settings
from ..metric import Metric, classes_of_values
from ._presenting import PresentingWrapper

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._presentation.plots import Picture

__all__ = ["ClasswiseWrapper"]


class ClasswiseWrapper(PresentingWrapper[dict[str, Tensor]]):
    """Turns a result with one value per class into a dict, with the keys `prefix + label + postfix`.

    Without either affix, the prefix is the metric's class name in lower case, and an underscore.

    Inputs are those of the metric.

    Args:
        metric: A metric whose result is (C,), as with `average=None`.
        labels: A name for each value, so with `classes=` for each chosen class. By default, the classes' indices.
        prefix: Goes before each label.
        postfix: Goes after each label.

    >>> from torchmetrics_lite.classification import MulticlassRecall
    >>> metric = ClasswiseWrapper(MulticlassRecall(2, average=None), labels=["cat", "dog"], prefix="recall/")
    >>> metric([0, 1, 1], [0, 0, 1])
    {'recall/cat': tensor(0.5000), 'recall/dog': tensor(1.)}
    """

    def __init__(
        self, metric: Metric, labels: Sequence[str] | None = None, prefix: str | None = None, postfix: str | None = None
    ) -> None:
        super().__init__(metric)
        if labels is not None and (
            isinstance(labels, str | Mapping | set | frozenset) or len(set(labels)) < len(labels)
        ):
            raise ValueError(f"ClasswiseWrapper: labels must be a list of distinct names in order, but is {labels!r}.")
        if not isinstance(prefix, str | None) or not isinstance(postfix, str | None):
            raise ValueError(f"ClasswiseWrapper: prefix and postfix must be strings, but are {prefix!r}, {postfix!r}.")
        self.labels = None if labels is None else list(labels)
        self._prefix = prefix or ("" if postfix else f"{type(metric).__name__.lower()}_")
        self._postfix = postfix or ""

    def extra_repr(self) -> str:
        usual_prefix = "" if self._postfix else f"{type(self.metric).__name__.lower()}_"
        settings = {"labels": self.labels, "prefix": self._prefix, "postfix": self._postfix}
        return changed_settings(settings, {"labels": None, "prefix": usual_prefix, "postfix": ""})

    def _presented(self, values: Any) -> dict[str, Tensor]:
        chosen = classes_of_values(self.metric)
        expected = len(chosen) if chosen else getattr(self.metric, "num_labels", None)
        if isinstance(values, Tensor) and values.ndim == 0 and expected == 1:
            values = values[None]
        if not isinstance(values, Tensor) or values.ndim == 0:
            raise ValueError("ClasswiseWrapper needs a metric with one value per class: give it average=None.")
        if self.labels is not None and len(self.labels) != len(values):
            raise ValueError(
                f"ClasswiseWrapper has {len(self.labels)} labels, but the metric gave {len(values)} values."
            )
        labels = self.labels or (chosen if expected == len(values) else None) or range(len(values))
        return {f"{self._prefix}{label}{self._postfix}": value for label, value in zip(labels, values)}

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws a result as bars, or a list of results as lines, under the labels without their affixes."""
        from .._presentation.plots import draw_values

        def bare(result: Mapping[str, Tensor]) -> dict[str, Tensor]:
            return {key.removeprefix(self._prefix).removesuffix(self._postfix): x for key, x in result.items()}

        val = self.compute() if val is None else val
        shown = bare(val) if isinstance(val, Mapping) else [bare(step) for step in val]
        return draw_values(shown, ax, type(self.metric).__name__, label)
