"""The results table, and the forms in which it is shown."""

import html
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from .._common import text
from .._formulas.comparison import Difference

if TYPE_CHECKING:
    from .._presentation.plots import Picture

_TERMINAL_WIDTH = 120
_LEAST_P = 0.001  # A smaller p-value is shown as being below this.


@dataclass(frozen=True)
class Entry:
    """One model's value of one metric in a `Table`: the mean over its runs, with an interval. What is unknown is NaN.

    `difference` is that from the table's `against`, and `p_holm` its p-value adjusted over the whole table.

    >>> print(Entry("ours", "accuracy", 5, 0.91, 0.89, 0.93))
    ours, accuracy: 0.9100 [0.8900, 0.9300]
    """

    model: str
    metric: str
    runs: int
    value: float
    low: float
    high: float
    difference: Difference | None = None
    p_holm: float = math.nan

    def __str__(self) -> str:
        return f"{self.model}, {self.metric}: {_with_interval(self.value, self.low, self.high, '.4f')}"


class _Markup(NamedTuple):
    name: Callable[[str], str]
    figure: Callable[[str], str]
    minus: str


def _latex_figure(figure: str) -> str:
    """An interval is set smaller, which makes the table narrower and its values easier to find."""
    value, _, ends = figure.partition(" [")
    return rf"${value}\ {{\scriptstyle [{ends}}}$" if ends else f"${value}$"


_PLAIN = _Markup(str, str, "-")
_MARKDOWN = _Markup(text.markdown_text, str, "-")
_LATEX = _Markup(text.latex_text, _latex_figure, "$-$")


def _with_interval(value: float, low: float, high: float, spec: str) -> str:
    if math.isnan(value):
        return ""
    return f"{value:{spec}}" + ("" if math.isnan(low + high) else f" [{low:{spec}}, {high:{spec}}]")


def _p_figure(p_value: float) -> str:
    if math.isnan(p_value):
        return ""
    return f"< {_LEAST_P}" if p_value < _LEAST_P else f"{p_value:.3f}"


@dataclass(frozen=True)
class Table:
    """Models by metrics, as `table` makes it. `summary[model, metric]` is an `Entry`.

    It prints as text, and a notebook shows it as HTML. The `to_` methods for text take the number of decimal `digits`,
    and `transpose`, which gives each metric a row and so suits many classes or groups.

    >>> print(Table((Entry("ours", "accuracy", 1, 0.91, 0.89, 0.93),)))
    model              accuracy
    ours   0.910 [0.890, 0.930]
    <BLANKLINE>
    Brackets hold 95% intervals.
    """

    entries: tuple[Entry, ...]
    against: str | None = None
    level: float = 0.95

    def __getitem__(self, model_and_metric: tuple[str, str]) -> Entry:
        for entry in self.entries:
            if (entry.model, entry.metric) == model_and_metric:
                return entry
        raise KeyError(f"{model_and_metric!r} is no pair of a model in {self._models()} and one of {self._metrics()}.")

    def _models(self) -> list[str]:
        return list(dict.fromkeys(entry.model for entry in self.entries))

    def _metrics(self) -> list[str]:
        return list(dict.fromkeys(entry.metric for entry in self.entries))

    def _cells(self, markup: _Markup, digits: int, transpose: bool) -> list[list[str]]:
        """The header, a row for each model, and then each model's differences and p-values."""
        metrics, values, differences = self._metrics(), [], []

        def row(label: str, figures: dict[str, str]) -> list[str]:
            return [label, *(markup.figure(figures[name]) if figures.get(name) else "n/a" for name in metrics)]

        for model in self._models():
            own, name = [entry for entry in self.entries if entry.model == model], markup.name(model)
            label = f"{name} ({own[0].runs} runs)" if own[0].runs > 1 else name
            values.append(row(label, {x.metric: _with_interval(x.value, x.low, x.high, f".{digits}f") for x in own}))
            if gaps := {x.metric: x.difference for x in own if x.difference}:
                shown = {key: _with_interval(x.difference, x.low, x.high, f"+.{digits}f") for key, x in gaps.items()}
                differences.append(row(f"{name} {markup.minus} {markup.name(str(self.against))}", shown))
            if any(not math.isnan(x.p_holm) for x in own):
                differences.append(row("p (Holm)", {x.metric: _p_figure(x.p_holm) for x in own}))
        cells = [["metric" if transpose else "model", *map(markup.name, metrics)], *values, *differences]
        return [list(column) for column in zip(*cells)] if transpose else cells

    def _note(self) -> str:
        sentences = []
        if any(not math.isnan(entry.low) for entry in self.entries):
            sentences.append(f"Brackets hold {100 * self.level:g}% intervals.")
        if any(math.isnan(entry.low) and not math.isnan(entry.value) for entry in self.entries):
            sentences.append("For a missing interval, see Resampled.")
        if any(entry.runs > 1 for entry in self.entries):
            sentences.append("Values are means over runs.")
        if (tests := sum(not math.isnan(entry.p_holm) for entry in self.entries)) > 1:
            sentences.append(f"P-values are adjusted for {tests} tests; intervals are not.")
        return " ".join(sentences)

    def to_text(self, digits: int = 3, transpose: bool = False) -> str:
        """For a terminal. Columns that do not fit in 120 characters continue below."""
        names, *columns = zip(*self._cells(_PLAIN, digits, transpose))
        blocks = [[names]]
        for column in columns:
            width = sum(2 + max(map(text.text_width, shown)) for shown in (*blocks[-1], column)) - 2
            if width > _TERMINAL_WIDTH and len(blocks[-1]) > 1:
                blocks.append([names])
            blocks[-1].append(column)
        return "\n\n".join([*(text.text_table(list(zip(*block))) for block in blocks), self._note()]).rstrip()

    def to_markdown(self, digits: int = 3, transpose: bool = False) -> str:
        """A pipe table, with its note below."""
        return f"{text.markdown_table(self._cells(_MARKDOWN, digits, transpose))}\n\n{self._note()}".rstrip()

    def to_latex(self, digits: int = 3, transpose: bool = False) -> str:
        """A `tabular` that needs no package. Its note is a comment above it, for the caption."""
        rules_above = [0, 1] if transpose else [0, 1, 1 + len(self._models())]
        tabular = text.latex_table(self._cells(_LATEX, digits, transpose), rules_above)
        return f"% {self._note()}\n{tabular}" if self._note() else tabular

    def to_html(self, digits: int = 3, transpose: bool = False) -> str:
        """A `table` element, with its note below."""
        return f"{text.html_table(self._cells(_PLAIN, digits, transpose))}<p>{html.escape(self._note())}</p>"

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each model and metric: `model`, `metric`, `value`, `low` and `high`.

        With `against` it also has `difference`, `difference_low`, `difference_high`, `p_value` and `p_holm`.
        """
        try:
            import pandas
        except ImportError as error:
            raise ImportError("to_pandas needs pandas: pip install pandas. The numbers are in `entries`.") from error
        rows = []
        for entry in self.entries:
            row = {name: getattr(entry, name) for name in ("model", "metric", "value", "low", "high")}
            if self.against is not None:
                gap = entry.difference
                figures = [gap.difference, gap.low, gap.high, gap.p_value] if gap else [math.nan] * 4
                row.update(zip(("difference", "difference_low", "difference_high", "p_value"), figures))
                row["p_holm"] = entry.p_holm
            rows.append(row)
        return pandas.DataFrame(rows)

    def plot(self, ax: Any = None) -> "Picture":
        """A panel for each metric, with each model's value, interval and adjusted p-value. `ax` has one for each."""
        from .._presentation.plots import draw_table

        panels: dict[str, dict[str, tuple[float, float, float, str]]] = {name: {} for name in self._metrics()}
        for entry in self.entries:
            figure = _p_figure(entry.p_holm)
            remark = figure and (f"p {figure}" if entry.p_holm < _LEAST_P else f"p = {figure}")
            panels[entry.metric][entry.model] = entry.value, entry.low, entry.high, remark
        return draw_table(panels, self._models(), self.against, ax)

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()
