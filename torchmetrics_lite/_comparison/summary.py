"""The results table, and the forms in which it is shown."""

import functools
import html
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from .._common import text
from .._formulas.comparison import Difference

if TYPE_CHECKING:
    from .._presentation.plots import Picture

_TERMINAL_WIDTH = 120
Digits: TypeAlias = int | Mapping[str, int] | None
_LEAST_P = 0.001  # A smaller p-value is shown as being below this.


@dataclass(frozen=True)
class Entry:
    """One model's value of one metric in a `Table`: the mean over its runs, with an interval. What is unknown is NaN.

    `difference` is that from the table's `against`, and `p_holm` its p-value adjusted over the whole table. `sd` is
    the sample standard deviation of the runs or folds. `ranks` are the best and the worst that paired tests allow.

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
    sd: float = math.nan
    higher_is_better: bool | None = None
    is_share: bool = False  # whether it may be shown in percent, as a loss may not
    ranks: tuple[int, int] | None = None

    def __str__(self) -> str:
        return f"{self.model}, {self.metric}: {_with_interval(self.value, self.low, self.high, '.4f')}"


class _Markup(NamedTuple):
    name: Callable[[str], str]
    figure: Callable[[str], str]
    bold: str  # a template for the best value
    minus: str = "-"


class _Style(NamedTuple):
    digits: Digits
    transpose: bool
    percent: bool
    bold_best: bool = False


def _latex_figure(figure: str) -> str:
    """An interval is set smaller, which makes the table narrower and its values easier to find."""
    value, _, ends = figure.replace("±", r"\pm").partition(" [")
    return rf"${value}\ {{\scriptstyle [{ends}}}$" if ends else f"${value}$"


_PLAIN = _Markup(str, str, "{}")
_HTML = _Markup(text.html_text, lambda figure: figure.replace("< ", "&lt; "), "<b>{}</b>")
_MARKDOWN = _Markup(text.markdown_text, str, "**{}**")
_LATEX = _Markup(text.latex_text, _latex_figure, r"\mathbf{{{}}}", "$-$")


def _with_interval(value: float, low: float, high: float, spec: str) -> str:
    if math.isnan(value):
        return ""
    return f"{value:{spec}}" + ("" if math.isnan(low + high) else f" [{low:{spec}}, {high:{spec}}]")


def _rank_figure(ranks: tuple[int, int]) -> str:
    return "-".join(map(str, dict.fromkeys(ranks)))


def _p_figure(p_value: float) -> str:
    if math.isnan(p_value):
        return ""
    return f"< {_LEAST_P}" if p_value < _LEAST_P else f"{p_value:.3f}"


@dataclass(frozen=True)
class Table:
    """Models by metrics, as `table` makes it. `summary[model, metric]` is an `Entry`.

    It prints as text, and a notebook shows it as HTML. The `to_` methods for text take:

    - `digits`: the decimals, by default 3, or 1 in percent. A dict gives them by column.
    - `transpose`: a row for each metric, which suits many classes or groups.
    - `percent`: values times 100, except for losses and others that are not known to end at 1.
    - `bold_best`: the best model of each metric in bold, except in plain text.

    >>> print(Table((Entry("ours", "accuracy", 1, 0.91, 0.89, 0.93),)))
    model              accuracy
    ours   0.910 [0.890, 0.930]
    <BLANKLINE>
    Brackets hold 95% intervals.
    """

    entries: tuple[Entry, ...]
    against: str | None = None
    level: float = 0.95
    spread: str = "interval"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_columns"}

    @functools.cached_property
    def _columns(self) -> dict[str, dict[str, Entry]]:
        """By metric, and then by model."""
        columns: dict[str, dict[str, Entry]] = {}
        for entry in self.entries:
            columns.setdefault(entry.metric, {})[entry.model] = entry
        return columns

    def __getitem__(self, model_and_metric: tuple[str, str]) -> Entry:
        try:
            model, metric = model_and_metric
            return self._columns[metric][model]
        except (KeyError, ValueError):
            choices = f"a model in {self._models()} and one of {self._metrics()}"
            raise KeyError(f"{model_and_metric!r} is no pair of {choices}.") from None

    def _models(self) -> list[str]:
        return list(dict.fromkeys(entry.model for entry in self.entries))

    def _metrics(self) -> list[str]:
        return list(self._columns)

    def _in_percent(self, style: _Style) -> set[str]:
        others = {entry.metric for entry in self.entries if not entry.is_share}
        return set(self._metrics()) - others if style.percent else set()

    def _figures(self, metric: str, markup: _Markup, style: _Style, in_percent: bool) -> dict[tuple[str, str], str]:
        """One metric's, by model and by "value", "difference" or "p"."""
        scale, digits = (100, 1) if in_percent else (1, 3)
        chosen = style.digits.get(metric) if isinstance(style.digits, Mapping) else style.digits
        spec, entries, figures = f".{digits if chosen is None else chosen}f", list(self._columns[metric].values()), {}
        known = [entry.value for entry in entries if not math.isnan(entry.value)]
        better = entries[0].higher_is_better if style.bold_best and len(known) > 1 else None
        best = None if better is None else format(scale * (max if better else min)(known), spec)
        for entry in entries:
            value, _, ends = _with_interval(scale * entry.value, scale * entry.low, scale * entry.high, spec).partition(
                " "
            )
            if self.spread == "sd" and not math.isnan(entry.sd):
                ends = f"± {scale * entry.sd:{spec}}"
            figures[entry.model, "value"] = f"{markup.bold.format(value) if value == best else value} {ends}".strip()
            if gap := entry.difference:
                figures[entry.model, "difference"] = _with_interval(
                    scale * gap.difference, scale * gap.low, scale * gap.high, f"+{spec}"
                )
            if not math.isnan(entry.p_holm):
                figures[entry.model, "p"] = _p_figure(entry.p_holm)
        return figures

    def _cells(self, markup: _Markup, style: _Style) -> list[list[str]]:
        """The header, a row for each model, and then each model's differences and p-values."""
        in_percent, labels, runs = self._in_percent(style), {}, {entry.model: entry.runs for entry in self.entries}
        for name in style.digits.keys() - self._columns.keys() if isinstance(style.digits, Mapping) else ():
            raise ValueError(f"digits has the key {name!r}, which is not among the columns {self._metrics()!r:.200}.")
        columns = {name: self._figures(name, markup, style, name in in_percent) for name in self._metrics()}
        for model, count in runs.items():
            how_many = f" (n = {count})" if self.spread == "sd" else f" ({count} runs)"
            labels[model, "value"] = markup.name(model) + how_many * (count > 1)
        for model in runs:
            labels[model, "difference"] = f"{markup.name(model)} {markup.minus} {markup.name(str(self.against))}"
            labels[model, "p"] = "p (Holm)"
        marked = in_percent if len(in_percent) < len(columns) else set()
        rows = [row for row in labels if any(row in figures for figures in columns.values())]
        by_column = [["metric" if style.transpose else "model", *(labels[row] for row in rows)]]
        for name, figures in columns.items():
            shown = [markup.figure(figures[row]) if figures.get(row) else "n/a" for row in rows]
            by_column.append([markup.name(name + " (%)" * (name in marked)), *shown])
            if ranks := {(x.model, "value"): _rank_figure(x.ranks) for x in self._columns[name].values() if x.ranks}:
                title = "rank" if len(columns) == 1 else f"{name}, rank"
                by_column.append([markup.name(title), *(ranks.get(row, "") for row in rows)])
        return by_column if style.transpose else [list(row) for row in zip(*by_column)]

    def _note(self, style: _Style) -> str:
        sentences = []
        if any(not math.isnan(entry.low) for entry in self.entries):
            sentences.append(f"Brackets hold {100 * self.level:g}% intervals.")
        if self.spread == "sd":
            sentences.append("Values are means, with the standard deviation.")
        elif any(math.isnan(entry.low) and not math.isnan(entry.value) for entry in self.entries):
            sentences.append("For a missing interval, see Resampled.")
        if self.spread != "sd" and any(entry.runs > 1 for entry in self.entries):
            sentences.append("Values are means over runs.")
        if len(self._in_percent(style)) == len(self._metrics()):
            sentences.append("All are in percent.")
        if (tests := sum(not math.isnan(entry.p_holm) for entry in self.entries)) > 1:
            sentences.append(f"P-values are adjusted for {tests} tests; intervals are not.")
        if ranked := [entry for entry in self.entries if entry.ranks]:
            sentences.append("Ranks are those that paired tests allow.")
            sentences += ["Higher is taken for better."] * any(entry.higher_is_better is None for entry in ranked)
        return " ".join(sentences)

    def to_text(self, digits: Digits = None, transpose: bool = False, *, percent: bool = False) -> str:
        """For a terminal. Columns that do not fit in 120 characters continue below."""
        style = _Style(digits, transpose, percent)
        names, *columns = zip(*self._cells(_PLAIN, style))
        blocks = [[names]]
        for column in columns:
            width = sum(2 + max(map(text.text_width, shown)) for shown in (*blocks[-1], column)) - 2
            if width > _TERMINAL_WIDTH and len(blocks[-1]) > 1:
                blocks.append([names])
            blocks[-1].append(column)
        return "\n\n".join([*(text.text_table(list(zip(*block))) for block in blocks), self._note(style)]).rstrip()

    def to_markdown(
        self, digits: Digits = None, transpose: bool = False, *, percent: bool = False, bold_best: bool = False
    ) -> str:
        """A pipe table, with its note below."""
        style = _Style(digits, transpose, percent, bold_best)
        return f"{text.markdown_table(self._cells(_MARKDOWN, style))}\n\n{self._note(style)}".rstrip()

    def to_latex(
        self,
        digits: Digits = None,
        transpose: bool = False,
        *,
        percent: bool = False,
        bold_best: bool = False,
        booktabs: bool = False,
    ) -> str:
        """A `tabular` that needs no package but, if asked, booktabs. Its note is a comment above, for the caption."""
        style = _Style(digits, transpose, percent, bold_best)
        rules_above = [1] if transpose else [1, 1 + len(self._models())]
        tabular = text.latex_table(self._cells(_LATEX, style), rules_above, booktabs)
        return f"% {self._note(style)}\n{tabular}" if self._note(style) else tabular

    def to_html(
        self, digits: Digits = None, transpose: bool = False, *, percent: bool = False, bold_best: bool = False
    ) -> str:
        """A `table` element, with its note below."""
        style = _Style(digits, transpose, percent, bold_best)
        return f"{text.html_table(self._cells(_HTML, style), str)}<p>{html.escape(self._note(style))}</p>"

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each model and metric: `model`, `metric`, `value`, `low` and `high`.

        With `spread="sd"` it also has `sd`, and with `against` also `difference`, `difference_low`, `difference_high`,
        `p_value` and `p_holm`. With ranks it has `best_rank` and `worst_rank`.
        """
        rows, has_ranks = [], any(entry.ranks for entry in self.entries)
        for entry in self.entries:
            row = {name: getattr(entry, name) for name in ("model", "metric", "value", "low", "high")}
            if self.spread == "sd":
                row["sd"] = entry.sd
            if self.against is not None:
                gap = entry.difference
                figures = [gap.difference, gap.low, gap.high, gap.p_value] if gap else [math.nan] * 4
                row.update(zip(("difference", "difference_low", "difference_high", "p_value"), figures))
                row["p_holm"] = entry.p_holm
            if has_ranks:
                row["best_rank"], row["worst_rank"] = entry.ranks or (math.nan, math.nan)
            rows.append(row)
        return text.pandas().DataFrame(rows)

    def plot(self, ax: Any = None) -> "Picture":
        """A panel for each metric, with each model's value and interval. `ax` has one for each.

        Where models are tested `against` one, it shows their paired differences from that, with the adjusted p-values.
        """
        from .._presentation.plots import draw_table

        panels: dict[str, dict[str, tuple[float, float, float, str]]] = {name: {} for name in self._metrics()}
        paired = {entry.metric for entry in self.entries if not math.isnan(entry.p_holm)}
        for entry in self.entries:
            figure = _p_figure(entry.p_holm)
            remark = figure and (f"p {figure}" if entry.p_holm < _LEAST_P else f"p = {figure}")
            ends = (entry.value - entry.sd, entry.value + entry.sd) if self.spread == "sd" else (entry.low, entry.high)
            if entry.metric not in paired:
                panels[entry.metric][entry.model] = entry.value, *ends, remark
            elif (gap := entry.difference) is not None:
                panels[entry.metric][entry.model] = gap.difference, gap.low, gap.high, remark
            elif entry.model == self.against:
                panels[entry.metric][entry.model] = 0, 0, 0, ""
        return draw_table(panels, self._models(), self.against, paired, ax)

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()
