"""Users' names in tables. They stay text, whatever they hold."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

_LATEX = {char: "\\" + char for char in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
}


def visible(name: str) -> str:
    """Spells out line breaks, other control codes and non-characters, which would tear a table or spoil an SVG."""

    def unfit(char: str) -> bool:
        return unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") or char in "\ufffe\uffff"

    return "".join(ascii(char)[1:-1] if unfit(char) else char for char in name)


def text_width(text: str) -> int:
    """Columns on a terminal."""
    shown = [
        char for char in unicodedata.normalize("NFC", text) if unicodedata.category(char) not in ("Mn", "Me", "Cf")
    ]
    return sum(2 if unicodedata.east_asian_width(char) in ("W", "F") else 1 for char in shown)


def padded(text: str, width: int) -> str:
    return text + " " * (width - text_width(text))


def text_table(cells: Sequence[Sequence[str]]) -> str:
    """The first column is flush left, and the others flush right."""
    rows = [[visible(cell) for cell in row] for row in cells]
    first, *widths = (max(map(text_width, column)) for column in zip(*rows))
    lines = []
    for name, *figures in rows:
        shown = [" " * (width - text_width(figure)) + figure for figure, width in zip(figures, widths)]
        lines.append("  ".join([padded(name, first), *shown]).rstrip())
    return "\n".join(lines)


def html_text(name: str) -> str:
    return html.escape(visible(name))


def html_table(cells: Sequence[Sequence[str]], escaped: Callable[[str], str] = html_text) -> str:
    """The first row and the first column are headers."""
    header, *rows = [[escaped(cell) for cell in row] for row in cells]
    lines = ["".join(f"<th>{cell}</th>" for cell in header)]
    lines += [f"<th>{name}</th>" + "".join(f"<td>{cell}</td>" for cell in row) for name, *row in rows]
    return '<table class="tex2jax_ignore">' + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def pandas() -> Any:
    """The module, which is optional."""
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_pandas needs pandas: pip install pandas") from error
    return pandas


def show_as_printed(result: object, printer: Any, cycle: bool) -> None:
    """As a class's `_repr_pretty_`, it makes IPython show what `print` would."""
    printer.text(str(result))


def _aligned(cells: Sequence[Sequence[str]]) -> list[list[str]]:
    """Cells of equal width in each column, so that a table's source can be read too."""
    widths = [max(map(text_width, column)) for column in zip(*cells)]
    return [[padded(cell, width) for cell, width in zip(row, widths)] for row in cells]


def markdown_text(name: str) -> str:
    """Python-Markdown knows a backslash before fewer characters than CommonMark does, so the others are entities."""
    escaped = re.sub(r"[\\`*_\[\]|]", r"\\\g<0>", html.escape(visible(name), quote=False))
    return re.sub(r"[~$]", lambda found: f"&#{ord(found[0])};", escaped)


def markdown_table(cells: Sequence[Sequence[str]]) -> str:
    """Names must have been through `markdown_text`. The first column is flush left, and the others flush right."""
    header, *rows = _aligned(cells)
    first, *others = ("-" * max(text_width(cell) - 1, 2) for cell in header)
    rule = [f":{first}", *(f"{dashes}:" for dashes in others)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def latex_text(name: str) -> str:
    text = "".join(_LATEX.get(char, char) for char in visible(name))
    text = re.sub(r"([-',])(?=\1)", r"\1{}", text)  # Two of these would join into a dash or a quote.
    # After the line break or the rule above, LaTeX would take any of these for an argument.
    return "{}" + text if text.lstrip().startswith(("[", "*", "(")) else text


def latex_table(cells: Sequence[Sequence[str]], rules_above: Sequence[int], booktabs: bool) -> str:
    """A `tabular`, with rules above the given rows. Names must have been through `latex_text`."""
    top, middle, bottom = (r"\toprule", r"\midrule", r"\bottomrule") if booktabs else [r"\hline"] * 3
    lines = [r"\begin{tabular}{@{}l" + "r" * (len(cells[0]) - 1) + "@{}}", top]
    for index, row in enumerate(_aligned(cells)):
        if index in rules_above:
            lines.append(middle)
        lines.append(" & ".join(row) + r" \\")
    return "\n".join([*lines, bottom, r"\end{tabular}"])
