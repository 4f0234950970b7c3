"""The classification report."""

from typing_extensions import Unpack

from ..._accumulation.functions import evaluate, report_size
from ..._common.types import Average, Classes, Data, LabelThresholds, RatioKeywords, Task
from ..._definitions import catalog
from ..._presentation.report import Report


def classification_report(
    preds: Data,
    target: Data,
    task: Task,
    num_classes: int | None = None,
    num_labels: int | None = None,
    *,
    threshold: LabelThresholds = 0.5,
    average: Average = "macro",
    ignore_index: int | None = None,
    validate_args: bool = True,
    classes: Classes = None,
    **kwargs: Unpack[RatioKeywords],
) -> Report:
    """Precision, recall and F1 for each class, with their averages and accuracy. `average` chooses what `one_class`
    holds.

    Takes `preds` and `target`: both (N, ...) if binary, (N, C, ...) and (N, ...) if multiclass, both (N, L, ...) if
    multilabel. Returns a `Report`.

    Args:
        class_names: The names of the classes or labels, in their order. They also give their number.
        average: What `one_class` holds: "macro", "weighted", "micro", "harmonic_macro", or for multilabel "samples".

    >>> report = classification_report([0, 2, 1, 2, 2], [0, 1, 1, 2, 2], "multiclass", num_classes=3)
    >>> report.to_dict()["one_class"]["accuracy"]
    0.8
    """
    known_task, size = report_size("classification_report", task, num_classes, num_labels)
    return evaluate(
        "classification_report",
        catalog.REPORT,
        known_task,
        (preds, target),
        kwargs,
        **size,
        threshold=threshold,
        average=average,
        ignore_index=ignore_index,
        validate_args=validate_args,
        classes=classes,
    )
