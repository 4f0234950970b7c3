"""The classification report."""

from typing_extensions import Unpack

from .._accumulation.functions import report_size
from .._common.help import joined
from .._common.types import Average, Classes, LabelThresholds, RatioOptions, Task
from .._definitions import catalog
from ._bases import ReportMetric


class ClassificationReport(ReportMetric, definition=catalog.REPORT):
    """Precision, recall and F1 for each class, with their averages and accuracy. `average` chooses what `one_class`
    holds.

    `update` takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both
    (N, L, ...) if multilabel. It also takes `sample_weight`. `compute` returns a `Report`.

    Args:
        class_names: The names of the classes or labels, in their order. They also give their number.
        average: What `one_class` holds: "macro", "weighted", "micro", "harmonic_macro", or for multilabel "samples".

    >>> metric = ClassificationReport("multiclass", num_classes=3, class_names=["mammal", "fish", "bird"])
    >>> metric.update([0, 2, 1, 2, 2], [0, 1, 1, 2, 2])
    >>> print(metric.compute())
                  precision     recall         f1    support
    mammal           1.0000     1.0000     1.0000          1
    fish             1.0000     0.5000     0.6667          2
    bird             0.6667     1.0000     0.8000          2
    <BLANKLINE>
    micro avg        0.8000     0.8000     0.8000          5
    macro avg        0.8889     0.8333     0.8222          5
    weighted avg     0.8667     0.8000     0.7867          5
    <BLANKLINE>
    accuracy         0.8000 (majority baseline 0.4000)
    """

    def __init__(
        self,
        task: Task,
        num_classes: int | None = None,
        num_labels: int | None = None,
        *,
        threshold: LabelThresholds = 0.5,
        average: Average = "macro",
        ignore_index: int | None = None,
        validate_args: bool = True,
        classes: Classes = None,
        **kwargs: Unpack[RatioOptions],
    ) -> None:
        self._built_in_task, size = report_size(type(self).__name__, task, num_classes, num_labels)
        super().__init__(
            kwargs,
            **size,
            threshold=threshold,
            average=average,
            ignore_index=ignore_index,
            validate_args=validate_args,
            classes=classes,
        )

    def extra_repr(self) -> str:
        return joined(f"task={self._built_in_task!r}", super().extra_repr())
