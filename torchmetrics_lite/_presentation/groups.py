"""The result of a metric by group."""

import math
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from .._common.text import html_table, show_as_printed, text_table
from .._formulas.comparison import Difference, Differences
from .._formulas.intervals import Interval


@dataclass(frozen=True)
class Groups(Mapping[Any, Any]):
    """A metric over all rows and for each group, with the groups' rows. It also acts as the mapping `groups`.

    For a collection each value is a dict, and `worst` and `gap` take a member's name.

    >>> result = Groups(0.8, {"north": 0.9, "south": 0.7}, {"north": 50, "south": 50}, {None: True})
    >>> result.worst(), round(result.gap(), 4)
    (('south', 0.7), 0.2)
    """

    overall: Any
    groups: dict[Any, Any]
    rows: dict[Any, int]
    higher_is_better: dict[str | None, bool | None] = field(repr=False)  # by member, or under None for a lone value
    undefined: frozenset[tuple[str | None, Any]] = field(default=frozenset(), repr=False)  # members and groups at 0 / 0

    def __getitem__(self, group: Any) -> Any:
        return self.groups[group]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.groups)

    def __len__(self) -> int:
        return len(self.groups)

    def _numbers(self, member: str | None) -> dict[Any, Any]:
        """Of the groups that have one."""
        if member not in self.higher_is_better:
            advice = "Pass no name" if None in self.higher_is_better else f"Pass one of {list(self.higher_is_better)}"
            raise ValueError(f"There is no member {member!r}. {advice}.")
        values = {name: main_value(x if member is None else x[member]) for name, x in self.groups.items()}
        if any(not isinstance(value, float) and getattr(value, "shape", None) != () for value in values.values()):
            raise ValueError("Groups can only be ranked by a metric that gives one number. Choose an average.")
        known = {
            name: x for name, x in values.items() if self.rows[name] and x == x and (member, name) not in self.undefined
        }
        if not known:
            raise ValueError("No group has a value: each lacks rows, or its value is undefined, as for 0 / 0.")
        return known

    def worst(self, member: str | None = None) -> tuple[Any, Any]:
        """The name and the value of the group that does worst. Groups without a value are left out.

        So is a group whose value is 0 / 0, such as the recall of one without positives, whatever `zero_division` shows.
        """
        numbers = self._numbers(member)
        if (higher_is_better := self.higher_is_better[member]) is None:
            raise ValueError("This metric does not say whether higher is better, so no group is the worst.")
        return (min if higher_is_better else max)(numbers.items(), key=operator.itemgetter(1))

    def gap(self, member: str | None = None) -> Any:
        """The highest value of any group, less the lowest. It leaves out the groups that `worst` does."""
        numbers = self._numbers(member).values()
        return max(numbers) - min(numbers)

    def _cells(self) -> list[list[str]]:
        """The header, then a row for each group and one for all."""
        members = list(self.higher_is_better)
        rows = [(name, self.rows[name], value) for name, value in self.groups.items()]
        cells = [["group", "rows", *[member or "value" for member in members]]]
        for name, count, value in [*rows, ("overall", sum(self.rows.values()), self.overall)]:
            shown = [_shown(value if member is None else value[member]) for member in members]
            cells.append([str(name), f"{count:,}", *shown])
        return cells

    def __str__(self) -> str:
        return text_table(self._cells())

    def _repr_html_(self) -> str:
        return html_table(self._cells())

    _repr_pretty_ = show_as_printed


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
