"""The worst mistakes."""

from typing import TYPE_CHECKING, Any

from typing_extensions import Unpack

from .._common.help import signature_of
from .._common.types import CountOptions, Data, Options, Threshold
from .._definitions import catalog
from .._formulas.mistakes import Mistakes
from ._metric import ClassificationMetric

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._presentation.plots import Picture


class _WorstMistakes(ClassificationMetric[Mistakes]):
    def update(self, preds: Data, target: Data, ids: Data | None = None, *, mask: Data | None = None) -> None:  # type: ignore[override]
        """Adds a batch.

        Args:
            preds: Probabilities or logits: (N, ...) if binary, and (N, C, ...) if multiclass.
            target: (N, ...) of true classes.
            ids: (N,): an integer or text for each sample, such as its file's name. By default it is the sample's
                position among all since the last reset. Several ranks need `ids`.
            mask: Boolean, (N,) or the shape of `target`. Rows that are False count for nothing.
        """
        self._built_in.update((preds, target, ids), {"mask": mask})

    @signature_of(update)
    def forward(self, *args: Any, **kwargs: Any) -> Mistakes:  # type: ignore[override]
        """Adds a batch as `update` does, and returns its own result."""
        return super().forward(*args, **kwargs)

    def plot(self, val: Any = None, ax: "Axes | None" = None, *, label: str | None = None) -> "Picture":
        """Draws the confidence of each mistake."""
        from .._presentation.plots import draw_mistakes

        return draw_mistakes(self.compute() if val is None else val, ax, label)


class BinaryWorstMistakes(_WorstMistakes, definition=catalog.WORST_MISTAKES, task="binary"):
    """The `k` wrong rows that give their true class the least probability. The state does not grow.

    `update` takes `preds` (N, ...) of scores, and `target` (N, ...) of 0 and 1. It also takes `ids` (N,). `compute`
    returns `Mistakes`.

    Args:
        k: How many mistakes are kept.

    >>> metric = BinaryWorstMistakes(k=2)
    >>> metric.update([0.1, 0.6, 0.2, 0.8, 0.7], [0, 0, 1, 1, 1], ids=[10, 11, 12, 13, 14])
    >>> metric.compute().ids
    tensor([12, 11])
    """

    def __init__(
        self,
        k: int = 10,
        threshold: Threshold = 0.5,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[CountOptions],
    ) -> None:
        super().__init__(kwargs, k=k, threshold=threshold, ignore_index=ignore_index, validate_args=validate_args)


class MulticlassWorstMistakes(_WorstMistakes, definition=catalog.WORST_MISTAKES, task="multiclass"):
    """The `k` wrong rows that give their true class the least probability. The state does not grow.

    `update` takes `preds` (N, C, ...) of scores, and `target` (N, ...) of classes. It also takes `ids` (N,). `compute`
    returns `Mistakes`.

    Args:
        k: How many mistakes are kept.

    >>> metric = MulticlassWorstMistakes(num_classes=3, k=2)
    >>> metric.update([[0.7, 0.2, 0.1], [0.1, 0.8, 0.1], [0.3, 0.3, 0.4]], [0, 2, 1])
    >>> metric.compute()
    id  target  predicted  confidence
    1        2          1      0.8000
    2        1          2      0.4000
    """

    def __init__(
        self,
        num_classes: int | None = None,
        k: int = 10,
        ignore_index: int | None = None,
        validate_args: bool = True,
        **kwargs: Unpack[Options],
    ) -> None:
        super().__init__(kwargs, num_classes=num_classes, k=k, ignore_index=ignore_index, validate_args=validate_args)
