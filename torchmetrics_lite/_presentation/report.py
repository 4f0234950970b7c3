"""The classification report: its numbers, and its views as text, Markdown and HTML."""

import base64
import html
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._common.nan_results import as_nan
from .._common.settings import Settings
from .._common.text import markdown_text, padded, pandas, text_width, visible
from .._formulas import counts as ratios
from .._formulas.baselines import guessed_counts
from .._formulas.counts import Counts, averaged
from .._formulas.sums import Sums, exact_matches, label_cardinality, label_density, samples_mean

_RATIOS = {"precision": ratios.precision, "recall": ratios.recall, "f1": ratios.f_beta}


_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>Classification report</title><style>
body {{ font-family: sans-serif; margin: 2em; max-width: 60em }} img {{ max-width: min(100%, 45em) }}
th, td {{ padding: 0.2em 0.8em; text-align: right }} tr > :first-child, td[colspan] {{ text-align: left }}
</style></head><body><h1>Classification report</h1>{table}
<p>Precision is the share of a class's predictions that are right, and recall the share of its examples that are found.
F1 is their harmonic mean. Support is the number of examples.</p>{image}</body></html>
"""


class Ends(NamedTuple):
    """The lower and the upper ends of a report's intervals."""

    of_cells: dict[
        tuple[bool, str, str], tuple[float, float]
    ]  # by whether the row is an average, its name and the column
    of_all: dict[str, tuple[float, float]]  # by the keys of `one_class`
    of_footer: dict[str, tuple[float, float]]


def _named_ends(name: str, ends: tuple[float, float]) -> list[tuple[str, float]]:
    return [(f"{name}_low", ends[0]), (f"{name}_high", ends[1])]


def _with_brackets(text: str, ends: tuple[float, float] | None) -> str:
    """They follow the text's first word, which is the value."""
    if ends is None or math.isnan(ends[0]):
        return text
    value, space, rest = text.partition(" ")
    return f"{value} [{ends[0]:.4f}, {ends[1]:.4f}]{space}{rest}"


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
    undefined: frozenset[tuple[str, str]] = frozenset()  # each class and column that is 0 / 0

    def with_intervals(self, ends: "Ends", level: float) -> "Report":
        """The same report, with "f1_low" and "f1_high" beside each "f1", and so on."""

        def rows_with_ends(rows: dict[str, dict[str, float]], is_average: bool) -> dict[str, dict[str, float]]:
            return {
                name: row
                | {
                    key: x
                    for column in _RATIOS
                    for key, x in _named_ends(column, ends.of_cells[is_average, name, column])
                }
                for name, row in rows.items()
            }

        one_class = self.one_class | {key: x for name, own in ends.of_all.items() for key, x in _named_ends(name, own)}
        footer = [(name, _with_brackets(text, ends.of_footer.get(name))) for name, text in self._footer]
        footer.append(("intervals", f"{100 * level:g}%"))
        return Report(
            rows_with_ends(self.per_class, False),
            one_class,
            rows_with_ends(self._averages, True),
            footer,
            self.undefined,
        )

    @property
    def averages(self) -> list[str]:
        """The names of the rows below those of the classes."""
        return list(self._averages)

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
            ends = [(row.get(f"{x}_low", math.nan), row.get(f"{x}_high", math.nan)) for x in _RATIOS]
            cells.append(
                [visible(name), *(_with_brackets(f"{row[x]:.4f}", own) for x, own in zip(_RATIOS, ends)), support]
            )
        return cells

    def __str__(self) -> str:
        cells = self._cells()
        width = max(text_width(row[0]) for row in (*cells, *self._footer))
        support = max(9, *(len(row[-1]) for row in cells))
        figures = max(support, *(len(cell) for row in cells for cell in row[1:]))
        lines = [
            padded(name, width) + "".join(f"  {cell:>{figures}}" for cell in row) + f"  {last:>{support}}"
            for name, *row, last in cells
        ]
        lines.insert(1 + len(self.per_class), "")
        return "\n".join([*lines, "", *(f"{padded(name, width + support - 4)}{text}" for name, text in self._footer)])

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

    def to_html(self, *, picture: bool = True) -> str:
        """A whole page, with the table and its picture. It needs no other file. The picture needs matplotlib."""
        image = ""
        if picture:
            from .plots import as_png, draw_report

            png = base64.b64encode(as_png(draw_report(self, None, None)[0])).decode()
            image = f'<p><img alt="Precision, recall and F1 of each class" src="data:image/png;base64,{png}"></p>'
        return _PAGE.format(table=self._repr_html_(), image=image)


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
    wholes = {column: ratio(listed, settings).whole.tolist() for column, ratio in _RATIOS.items()}
    undefined = frozenset((name, column) for column, own in wholes.items() for name, x in zip(names, own) if not x)
    return Report(per_class, one_class, averages, footer, undefined)
