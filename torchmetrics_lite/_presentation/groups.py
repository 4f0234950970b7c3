"""The result of a metric by group."""

import itertools
import math
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._common.text import html_table, html_text, pandas, show_as_printed, text_table, visible
from .._formulas.comparison import Difference, Differences
from .._formulas.intervals import Interval
from .report import Report


@dataclass(frozen=True)
class Groups(Mapping[Any, Any]):
    """A metric over all rows and for each group, with the groups' rows. It also acts as the mapping `groups`.

    For a collection each value is a dict, and `worst`, `gap` and `ratio` take a member's name.

    >>> result = Groups(0.8, {"north": 0.9, "south": 0.7}, {"north": 50, "south": 50}, {None: True})
    >>> result.worst(), round(result.gap(), 4)
    (('south', 0.7), 0.2)
    """

    overall: Any
    groups: dict[Any, Any]
    rows: dict[Any, int]
    higher_is_better: dict[str | None, bool | None] = field(repr=False)  # by member, or under None for a lone value
    # Members and groups at 0 / 0 whose value is a number all the same, as in results that an earlier release saved.
    undefined: frozenset[tuple[str | None, Any]] = field(default=frozenset(), repr=False)
    factors: tuple[str, ...] | None = field(default=None, repr=False)  # what crossed groups are made of
    class_names: dict[str | None, tuple[Any, ...] | None] | None = field(default=None, repr=False)  # by member

    def __getitem__(self, group: Any) -> Any:
        return self.groups[group]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.groups)

    def __len__(self) -> int:
        return len(self.groups)

    def _numbers(self, member: str | None, min_rows: int) -> dict[Any, Any]:
        """Of the groups that have one."""
        if member not in self.higher_is_better:
            advice = "Pass no name" if None in self.higher_is_better else f"Pass one of {list(self.higher_is_better)}"
            raise ValueError(f"There is no member {member!r}. {advice}.")
        values = {name: main_value(x if member is None else x[member]) for name, x in self.groups.items()}
        if any(not isinstance(value, float) and getattr(value, "shape", None) != () for value in values.values()):
            raise ValueError("Groups can only be ranked by a metric that gives one number. Choose an average.")
        enough = {name: x for name, x in values.items() if self.rows[name] >= max(min_rows, 1)}
        known = {name: x for name, x in enough.items() if x == x and (member, name) not in self.undefined}
        if not known:
            raise ValueError("No group has a value: each has too few rows, or its value is undefined, as for 0 / 0.")
        return known

    def worst(self, member: str | None = None, *, min_rows: int = 1) -> tuple[Any, Any]:
        """The name and the value of the worst group. Those that are NaN, or below `min_rows`, are left out."""
        numbers = self._numbers(member, min_rows)
        if (higher_is_better := self.higher_is_better[member]) is None:
            raise ValueError("This metric does not say whether higher is better, so no group is the worst.")
        return (min if higher_is_better else max)(numbers.items(), key=operator.itemgetter(1))

    def gap(self, member: str | None = None, *, min_rows: int = 1) -> Any:
        """The highest value of any group, less the lowest. It leaves out the groups that `worst` does."""
        numbers = self._numbers(member, min_rows).values()
        return max(numbers) - min(numbers)

    def ratio(self, member: str | None = None, *, min_rows: int = 1) -> Any:
        """The lowest value over the highest, of the groups that `worst` takes. NaN if it is below 0, or 0 / 0."""
        numbers = self._numbers(member, min_rows).values()
        lowest, highest = min(numbers), max(numbers)
        return lowest / highest if lowest >= 0 and highest > 0 else lowest * math.nan

    def _classes_of(self, member: str | None) -> tuple[Any, ...] | None:
        return (self.class_names or {}).get(member)

    def _values_of(self, member: str | None) -> list[tuple[str, int, Any]]:
        """Each group's name, rows and value, and then those of all rows."""
        found = [(group_text(name), self.rows[name], value) for name, value in self.groups.items()]
        found.append(("overall", sum(self.rows.values()), self.overall))
        return [(name, rows, value if member is None else value[member]) for name, rows, value in found]

    def _tables(self) -> Iterator[tuple[str, Any]]:
        """Each with its title: one of all values that fit in a cell, and then each group's reports and matrices."""
        by_member = {member: self._values_of(member) for member in self.higher_is_better}
        in_cells = {member: own for member, own in by_member.items() if not _is_table(own[-1][2])}
        if in_cells:
            names = [[name, f"{rows:,}"] for name, rows, _ in next(iter(in_cells.values()))]
            rows = [[*name, *(_shown(own[row][2]) for own in in_cells.values())] for row, name in enumerate(names)]
            yield "", [[group_text(self.factors or "group"), "rows", *(x or "value" for x in in_cells)], *rows]
        for member in (member for member in by_member if member not in in_cells):
            for name, count, value in by_member[member]:
                if count and _is_table(value):
                    title = f"{f'{member}, ' if member else ''}{name} ({count:,} rows)"
                    yield title, value if isinstance(value, Report) else _cells_of(value, self._classes_of(member))

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each group, but not `overall`: its `rows`, and a column for each number."""
        records = []
        for name, value in self.groups.items():
            record = {"rows": self.rows[name]}
            for member in self.higher_is_better:
                record |= _columns_of(member, value if member is None else value[member], self._classes_of(member))
            records.append(record)
        names = list(self.groups)
        if self.factors:
            return pandas().DataFrame(records, pandas().MultiIndex.from_tuples(names, names=self.factors))
        return pandas().DataFrame(records, pandas().Index(names, name="group"))

    def __str__(self) -> str:
        shown = [(visible(title), text_table(x) if isinstance(x, list) else str(x)) for title, x in self._tables()]
        return "\n\n".join(f"{title}\n{table}" if title else table for title, table in shown)

    def _repr_html_(self) -> str:
        shown = [(title, html_table(x) if isinstance(x, list) else x._repr_html_()) for title, x in self._tables()]
        return "".join((title and f'<p class="tex2jax_ignore">{html_text(title)}</p>') + x for title, x in shown)

    _repr_pretty_ = show_as_printed


def group_text(name: Any, separator: str = ", ") -> str:
    return separator.join(map(str, name)) if isinstance(name, tuple) else str(name)


def _is_table(value: Any) -> bool:
    return isinstance(value, Report) or (isinstance(value, Tensor) and value.ndim > 1)


def _cells_of(matrix: Tensor, class_names: tuple[str, ...] | None) -> list[list[str]]:
    """The matrices of several labels get a row each."""
    rows = matrix.flatten(1).tolist()
    names = (
        list(map(str, class_names))
        if class_names and len(class_names) == len(rows)
        else [str(i) for i in range(len(rows))]
    )
    header = (
        ["tn", "fp", "fn", "tp"] if matrix.ndim > 2 else names if len(rows[0]) == len(rows) else [""] * len(rows[0])
    )
    return [
        ["", *header],
        *([name, *(f"{x:,}" if isinstance(x, int) else f"{x:.6g}" for x in row)] for name, row in zip(names, rows)),
    ]


def _columns_of(member: str | None, value: Any, class_names: tuple[str, ...] | None) -> dict[str, Any]:
    """The numbers in a value, by the names of their columns. A curve has none."""
    prefix, main = f"{member}/" if member else "", member or "value"
    if isinstance(value, Report):
        return {prefix + key: number for key, number in value.flat().items()}
    if isinstance(value, Differences):
        return {key: x for name, one in value.items() for key, x in _columns_of(f"{main}/{name}", one, None).items()}
    fields = {main: main_value(value)}
    if isinstance(value, Interval | Difference):
        fields |= {prefix + name: getattr(value, name) for name in ("low", "high", "p_value") if hasattr(value, name)}
    columns: dict[str, Any] = {}
    for name, numbers in fields.items():
        if isinstance(numbers, Tensor | float | int) or isinstance(value, Interval):
            array = np.array(numbers.tolist() if isinstance(numbers, Tensor) else numbers)
            axes = [class_names if class_names and len(class_names) == n else range(n) for n in array.shape]
            keys = ("/".join(map(str, (name, *place))) for place in itertools.product(*axes))
            columns.update(zip(keys, array.ravel().tolist()))
    return columns


def main_value(value: Any) -> Any:
    """An operating point without its threshold, and an interval or a difference without its ends."""
    if isinstance(value, Difference):
        return value.difference
    if type(value) is tuple and len(value) == 2:
        return value[0]
    return value.value if isinstance(value, Interval) else value


def _shown(value: Any) -> str:
    if isinstance(value, Difference):
        return f"{value:+.4f}, p = {value.p_value:.3g}" if not math.isnan(value.difference) else "nan"
    if isinstance(value, Differences):
        return "; ".join(map(_shown, value.values()))
    if isinstance(value, Interval):
        return f"{value:.4f}"
    value = main_value(value)
    if isinstance(value, float) or (isinstance(value, Tensor) and value.ndim <= 1 and value.numel() <= 10):
        return ", ".join(f"{number:.4f}" for number in torch.as_tensor(value).reshape(-1).tolist())
    return "..."
