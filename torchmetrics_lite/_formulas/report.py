"""The classification report: its numbers, and its views as text, Markdown and HTML."""

import html
from dataclasses import dataclass, replace
from typing import Any

from .._common.nan_results import as_nan
from .._common.settings import Settings
from .._common.text import markdown_text, padded, pandas, text_width, visible
from . import counts as ratios
from .baselines import guessed_counts
from .counts import Counts, averaged
from .sums import Sums, exact_matches, label_cardinality, label_density, samples_mean

_RATIOS = {"precision": ratios.precision, "recall": ratios.recall, "f1": ratios.f_beta}


@dataclass(frozen=True, repr=False)
class Report:
    """Precision, recall, F1 and support for each class, and figures for all classes as one.

    >>> from torchmetrics_lite.functional import classification_report
    >>> report = classification_report([0, 1, 1], [0, 1, 0], task="binary", class_names=["cat", "dog"])
    >>> report.to_dict()["per_class"]["dog"]
    {'precision': 0.5, 'recall': 1.0, 'f1': 0.6666666666666666, 'support': 1}
    >>> report.flat()["recall/cat"]
    0.5
    """

    per_class: dict[str, dict[str, float]]
    one_class: dict[str, float]
    _averages: dict[str, dict[str, float]]
    _footer: list[tuple[str, str]]

    def to_dict(self) -> dict[str, Any]:
        """The report as Python numbers at full precision."""
        return {"per_class": {name: dict(row) for name, row in self.per_class.items()}, "one_class": {**self.one_class}}

    def to_pandas(self) -> Any:
        """A DataFrame of the printed table, with a row for each class and each average."""
        rows = [*self.per_class.items(), *self._averages.items()]
        return pandas().DataFrame([row for _, row in rows], index=[name for name, _ in rows])

    def flat(self) -> dict[str, float]:
        """For loggers: "f1/<class>" and the like for each class, and the keys of `one_class` as they are."""
        rows = self.per_class.items()
        return {f"{column}/{name}": value for name, row in rows for column, value in row.items()} | self.one_class

    def _cells(self) -> list[list[str]]:
        cells = [["", *_RATIOS, "support"]]
        for name, row in (*self.per_class.items(), *self._averages.items()):
            support = f"{row['support']:.6g}" if isinstance(row["support"], float) else str(row["support"])
            cells.append([visible(name), *(f"{row[column]:.4f}" for column in _RATIOS), support])
        return cells

    def __str__(self) -> str:
        cells = self._cells()
        width = max(text_width(row[0]) for row in (*cells, *self._footer))
        figures = max(9, *(len(row[-1]) for row in cells))
        lines = [padded(name, width) + "".join(f"  {cell:>{figures}}" for cell in row) for name, *row in cells]
        lines.insert(1 + len(self.per_class), "")
        return "\n".join([*lines, "", *(f"{padded(name, width + figures - 4)}{text}" for name, text in self._footer)])

    __repr__ = __str__

    def to_markdown(self) -> str:
        """The table in Markdown, with class names escaped."""
        cells = [[markdown_text(name), *row] for name, *row in self._cells()]
        width = max(text_width(row[0]) for row in cells)
        cells.insert(1, [":" + "-" * (width - 1), *["--------:"] * 4])
        lines = [f"| {padded(name, width)} |" + "".join(f" {cell:>9} |" for cell in row) for name, *row in cells]
        return "\n".join([*lines, "", *(f"- {name}: {text}" for name, text in self._footer)])

    def _repr_html_(self) -> str:
        header, *cells = self._cells()
        rows = ["".join(f"<th>{name}</th>" for name in header)]
        rows += [f"<th>{html.escape(name)}</th>" + "".join(f"<td>{x}</td>" for x in row) for name, *row in cells]
        rows += [f'<th>{name}</th><td colspan="4">{text}</td>' for name, text in self._footer]
        return '<table class="tex2jax_ignore">' + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


@as_nan.register
def _report_as_nan(report: Report) -> Report:
    footer = [(name, "nan") for name, _ in report._footer]
    return Report(as_nan(report.per_class), as_nan(report.one_class), as_nan(report._averages), footer)


def report(readout: Counts | tuple[Counts, Sums], settings: Settings) -> Report:
    counts, sums = (readout, None) if isinstance(readout, Counts) else readout
    if settings.task == "binary":
        counts, settings = ratios.as_two_classes(counts), replace(settings, task="multiclass", num_classes=2)
    listed = counts.chosen(settings)
    support = counts.shown(listed.tp + listed.fn)

    def row(average: str | None) -> dict[str, Any]:
        if average == "samples" and sums is not None:
            values = [samples_mean(name, sums, settings) for name in ("precision", "recall", "f_beta")]
        else:
            # Only F1 has a harmonic form; its parts are the macro averages.
            parts = replace(settings, average="macro" if average == "harmonic_macro" else average)
            values = [averaged(ratio, listed, parts) for ratio in (ratios.precision, ratios.recall)]
            values.append(averaged(ratios.f_beta, listed, replace(settings, average=average)))
        values.append(support if average is None else support.sum())
        return {name: value.tolist() for name, value in zip((*_RATIOS, "support"), values)}

    columns = row(None)
    indices = settings.chosen_classes or range(len(support))
    names = [settings.class_names[index] if settings.class_names else str(index) for index in indices]
    per_class = {name: dict(zip(columns, values)) for name, *values in zip(names, *columns.values())}
    chosen = settings.average or "macro"
    by_example = ["samples"] if sums and settings.chosen_classes is None else []  # Its sums are over all labels.
    shown = ["micro", "macro", "weighted", *by_example, chosen]
    averages = {f"{average} avg": row(average) for average in shown}
    micro = replace(settings, average="micro", chosen_classes=None)
    right = float(averaged(ratios.accuracy, counts, micro))
    baseline = float(averaged(ratios.accuracy, guessed_counts(counts, "majority", micro), micro))
    one_class = {key.replace("f1", "f1_score"): averages[f"{chosen} avg"][key] for key in _RATIOS}
    one_class |= {"hamming_loss": float(ratios.hamming_distance(counts, micro)), "accuracy": right}
    footer = [("label accuracy" if sums else "accuracy", f"{right:.4f} (majority baseline {baseline:.4f})")]
    if sums is not None:
        cardinality = float(label_cardinality(sums, settings))
        one_class["accuracy"] = float(exact_matches(sums, settings).value(settings.zero_division))
        one_class |= {"label_cardinality": cardinality, "label_density": float(label_density(sums, settings))}
        footer.append(("exact match", f"{one_class['accuracy']:.4f}"))
        footer.append(("label cardinality", f"{cardinality:.4f} (density {one_class['label_density']:.4f})"))
    return Report(per_class, one_class, averages, footer)
