"""Paired tests of two models on the same rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._common.settings import Settings
from .._common.text import html_table, show_as_printed, text_table
from .curves import Curve
from .distributions import normal_quantile, sign_test
from .intervals import placements
from .margins import unseen_rows

_Z = normal_quantile(0.95)
DEPENDENT_ROWS = (
    "its tests take rows for independent, but each sample holds several, such as pixels or tokens. "
    "Wrap each model's metric in Resampled, and pass both to compare."
)


class Paired(NamedTuple):
    right: list[list[int]]  # rows, by whether a is right and whether b is
    scored: list[tuple[Tensor, Curve]]  # each model's binary scores with their curve
    labels: Tensor | None


@dataclass(frozen=True)
class Difference:
    """Two models' values, a - b with its interval (by default of 95%), and the test of whether that is 0.

    >>> print(Difference(0.9, 0.8, 0.1, 0.05, 0.15, 3.92, 8.9e-05, "DeLong"))
    0.9000 vs 0.8000: difference +0.1000 [+0.0500, +0.1500], p = 8.9e-05 (DeLong)
    """

    a: float
    b: float
    difference: float
    low: float
    high: float
    statistic: float
    p_value: float
    method: str

    def __format__(self, spec: str) -> str:
        """A format such as "+.3f" gives the difference and its interval alone."""
        return f"{self.difference:{spec}} [{self.low:{spec}}, {self.high:{spec}}]" if spec else str(self)

    def __str__(self) -> str:
        return f"{self.a:.4f} vs {self.b:.4f}: difference {self:+.4f}, p = {self.p_value:.3g} ({self.method})"

    def _repr_html_(self) -> str:
        return html_table(_cells({self.method: self}))

    _repr_pretty_ = show_as_printed


class Differences(dict[Any, Any]):
    """A dict of each member's or each class's `Difference`, which prints as a table."""

    def __str__(self) -> str:
        return text_table(_cells(self))

    def _repr_html_(self) -> str:
        return html_table(_cells(self))

    _repr_pretty_ = show_as_printed


def _cells(differences: dict[Any, Any]) -> list[list[str]]:
    named = []
    for key, found in differences.items():
        name = key if isinstance(key, str) else f"class {key}"
        if isinstance(found, Difference):
            named.append((name, found))
        else:
            named += [(f"{name}, class {index}", one) for index, one in found.items()]
    rows = [[name, f"{one.a:.4f}", f"{one.b:.4f}", f"{one:+.4f}", f"{one.p_value:.3g}"] for name, one in named]
    return [["", "a", "b", "a - b", "p"], *rows]


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that a level bounds the chance of any false alarm among them. NaN stays, and is no test."""
    order = sorted((index for index, p in enumerate(p_values) if not math.isnan(p)), key=lambda index: p_values[index])
    adjusted, highest = list(p_values), 0.0
    for rank, index in enumerate(order):
        highest = max(highest, (len(order) - rank) * p_values[index])
        adjusted[index] = min(highest, 1.0)
    return adjusted


@dataclass(frozen=True)
class Comparison:
    """The difference in accuracy and, for binary scores, in AUROC.

    >>> print(Comparison(Difference(0.9, 0.9, 0.0, -0.1, 0.1, 2, 1.0, "exact McNemar")))
    accuracy  0.9000 vs 0.9000: difference +0.0000 [-0.1000, +0.1000], p = 1 (exact McNemar)
    """

    accuracy: Difference
    auroc: Difference | None = None

    def flat(self) -> dict[str, float]:
        """For loggers: "accuracy/difference" and "accuracy/p_value", and the same for "auroc" if it was compared."""
        tests = {"accuracy": self.accuracy, "auroc": self.auroc}
        fields = ("difference", "p_value")
        return {f"{name}/{field}": getattr(test, field) for name, test in tests.items() if test for field in fields}

    def __str__(self) -> str:
        return f"accuracy  {self.accuracy}" + (f"\nAUROC     {self.auroc}" if self.auroc else "")

    def _repr_html_(self) -> str:
        tests = {"accuracy": self.accuracy, "AUROC": self.auroc}
        return html_table(_cells({f"{name} ({test.method})": test for name, test in tests.items() if test}))

    _repr_pretty_ = show_as_printed


def mcnemar(right: list[list[int]]) -> Difference:
    """The statistic is the smaller discordant count. The interval is Bonett and Price's adjusted Wald interval."""
    (neither, only_b), (only_a, both) = right
    rows = neither + only_a + only_b + both
    if not rows:
        nan = math.nan
        return Difference(nan, nan, nan, nan, nan, nan, nan, "exact McNemar")
    share_a, share_b = (only_a + 1) / (rows + 2), (only_b + 1) / (rows + 2)
    margin = _Z * math.sqrt((share_a + share_b - (share_a - share_b) ** 2) / (rows + 2))
    low, high = max(share_a - share_b - margin, -1), min(share_a - share_b + margin, 1)
    a, b, difference = (both + only_a) / rows, (both + only_b) / rows, (only_a - only_b) / rows
    fewer = min(only_a, only_b)
    return Difference(a, b, difference, low, high, fewer, sign_test(fewer, only_a + only_b), "exact McNemar")


def delong(scored: list[tuple[Tensor, Curve]], labels: Tensor) -> Difference:
    """The statistic is z. It and what follows from it are NaN where the rows cannot give a variance."""
    positive = labels == 1
    places = []
    for scores, curve in scored:
        cut = torch.searchsorted(-curve.cuts, -scores)
        of_positives, of_negatives = placements(curve)
        places.append((of_positives[cut[positive]], of_negatives[cut[~positive]]))
    a, b = (float(own[0].mean()) if len(own[1]) else math.nan for own in places)
    gaps = [ours - theirs for ours, theirs in zip(*places)]
    error = math.sqrt(sum(float(gap.var()) / len(gap) if len(gap) > 1 else math.nan for gap in gaps))
    difference = a - b
    if error < 1e-14:
        z = error = 0.0 if abs(difference) < 1e-14 else math.nan
    else:
        z = difference / error
    p_value = math.erfc(abs(z) / math.sqrt(2))
    # Where the models order all pairs alike, a few unseen rows of the rarer class could still part them.
    margin = _Z * error if error != 0 else unseen_rows(0.95) / (min(map(len, gaps)) + 1)
    return Difference(a, b, difference, max(difference - margin, -1), min(difference + margin, 1), z, p_value, "DeLong")


def compare(paired: Paired, _: Settings) -> Comparison:
    return Comparison(mcnemar(paired.right), None if paired.labels is None else delong(paired.scored, paired.labels))


def refuse_dependent_rows(_: Comparison) -> Comparison:
    raise ValueError(f"A comparison cannot be made of this state: {DEPENDENT_ROWS}")


def untestable(paired: Paired, _: Settings) -> str | None:
    if paired.labels is None or not math.isnan(delong(paired.scored, paired.labels).p_value):
        return None
    return "DeLong's test needs two positives, two negatives and some variance among them, so its p-value is NaN."
