"""Users' names in tables. They stay text, whatever they hold."""

import html
import unicodedata
from collections.abc import Sequence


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


def html_table(cells: Sequence[Sequence[str]]) -> str:
    """The first row and the first column are headers."""
    header, *rows = [[html.escape(visible(cell)) for cell in row] for row in cells]
    lines = ["".join(f"<th>{cell}</th>" for cell in header)]
    lines += [f"<th>{name}</th>" + "".join(f"<td>{cell}</td>" for cell in row) for name, *row in rows]
    return '<table class="tex2jax_ignore">' + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
