"""How far an interval reaches below and above its value, where a standard error alone would be too hopeful.

Two things make it so. Near a limit the estimate is skewed. And a data set may hold few rows of a kind that matters,
such as misses of a rare class, or by luck none, and then shows too little spread.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .._common.errors import warn
from .._common.settings import Settings
from .agreement import Matrix
from .counts import Counts

FEW = 10  # rows, from which on a count is about normal
_FADED = 4  # rows of the worst kind
_MOST_TRIED = 32  # classes or cells
MOST_TRIALS = 4 * _MOST_TRIED


class Sides(NamedTuple):
    """Distances from a value. Neither is negative."""

    below: Tensor
    above: Tensor

    def at_least(self, other: "Sides") -> "Sides":
        """The farther one on each side. NaN gives way to a number."""
        return Sides(self.below.fmax(other.below), self.above.fmax(other.above))

    def ends(self, value: Tensor, limits: tuple[float, float]) -> tuple[Tensor, Tensor]:
        low, high = (value - self.below).clamp(min=limits[0]), (value + self.above).clamp(max=limits[1])
        return low.minimum(value), high.maximum(value)


def skewed(value: Tensor, margins: Sides, lowest: Tensor | float, highest: Tensor | float) -> Sides:
    """The margins, carried by the delta method to a scale without limits, and back.

    That is the logit between two limits and the logarithm beside one. A value at a limit keeps its margins.
    """

    def towards(margin: Tensor, ahead: Tensor, behind: Tensor) -> Tensor:
        slope = 1 / ahead + 1 / behind
        growth = torch.expm1((margin * slope).clamp(max=100))
        moved = growth / (slope + growth / ahead)
        return moved.where((ahead > 0) & (behind > 0) & (slope > 0), margin)

    down, up = value - lowest, highest - value
    return Sides(towards(margins.below, down, up), towards(margins.above, up, down))


def unseen_rows(level: float) -> float:
    """How many rows of a kind a data set may be expected to hold, if it holds none.

    It is 3.3 for 95%: the rule of three, with a quarter of the misses left to the interval's other end.
    """
    return -math.log(0.75 * (1 - level))


def for_unseen_rows(steps: Sides, level: float) -> Sides:
    """The least margins, given how far one more row can move the value each way."""
    return Sides(steps.below * unseen_rows(level), steps.above * unseen_rows(level))


def for_few_rows(margins: Sides, steps: Sides, level: float) -> Sides:
    """Widens margins as a score interval does: the further the truth is, the more a small count would vary."""
    halves = (least / 2 for least in for_unseen_rows(steps, level))
    return Sides(*(half + half.hypot(margin) for half, margin in zip(halves, margins)))


def absent_share(sizes: Tensor, settings: Settings) -> Tensor:
    """How much of a mean over classes is up to those without rows. `sizes` are those of the classes that it takes."""
    is_mean = settings.task != "binary" and settings.average in ("macro", "harmonic_macro")
    return (sizes == 0).double().mean() * is_mean


def warn_of_absent_classes(subject: str, share: float) -> None:
    """New data may hold them, with any value. So an interval reaches that much further each way."""
    if share:
        problem = f"{share:.0%} of the classes have no rows, and the interval allows for any value of theirs"
        warn(f"{subject}: {problem}. Choose the others with classes= for a narrower one.")


def steps_of_a_mean(value: Tensor, rows: Tensor, share: Tensor | float = 1.0) -> Sides:
    """How far one more row moves a mean of numbers from 0 to 1, which makes up `share` of the value.

    It fades as the rows at hand add up to four of that worst kind, as their own spread then takes over.
    """

    def step(ahead: Tensor, behind: Tensor) -> Tensor:
        return (
            ahead.clamp(min=0).minimum(torch.as_tensor(share, dtype=ahead.dtype))
            / (rows + 1)
            * (1 - rows * behind / _FADED).clamp(0, 1)
        )

    return Sides(step(value, 1 - value), step(1 - value, value))


def _farthest(moves: Tensor) -> Sides:
    moves = moves.nan_to_num(0)
    return Sides((-moves).amax(0).clamp(min=0), moves.amax(0).clamp(min=0))


def steps_of_counts(
    score: Callable[[Counts], Tensor], counts: Counts, multiclass: bool, units: Tensor | float = 1.0
) -> Sides:
    """How far the score moves with one more row in any count that has few.

    `units` is what an independent row or cluster adds to TP, FP, TN and FN, on the first axis.
    """
    table, value = torch.stack(counts[:4]), score(counts)
    added = (units * torch.ones_like(table)).where(table < FEW * units, 0)
    kinds = torch.eye(4, dtype=table.dtype, device=table.device)
    if table.ndim == 1:
        trials = kinds * added
    elif value.ndim:  # Each class has a value of its own, so all can be tried at once.
        trials = kinds[..., None] * added
    else:
        size = counts.tp + counts.fn + counts.fp
        rarest = size.where(size > 0, torch.inf).argsort(stable=True)[:_MOST_TRIED]
        chosen = (torch.arange(len(size), device=size.device) == rarest[:, None]) & (size > 0)
        trials = (kinds[:, None, :, None] * chosen[:, None] * added).flatten(0, 1)
        if multiclass and len(rarest) > 1:  # One class's miss is another's false alarm: that of the next rarest.
            other = rarest[(torch.arange(len(rarest), device=size.device) == 0).long()]
            alarms = (torch.arange(len(size), device=size.device) == other[:, None]) * (chosen * added[3]).sum(1)[
                :, None
            ]
            trials = trials + (kinds[3, :, None, None, None] * kinds[1, :, None] * alarms[:, None]).flatten(0, 1)
    tp, fp, tn, fn = (table + trials).unbind(1)
    return _farthest(score(Counts(tp, fp, tn, fn, counts.weighted)) - value)


def steps_of_a_matrix(score: Callable[[Matrix], Tensor], matrix: Matrix, units: Tensor | float = 1.0) -> Sides:
    """The same for ordered classes. Once there are enough errors to tell, distant cells without any are let be."""
    cells = matrix.cells.double()
    classes = torch.arange(len(cells), device=cells.device)
    distance = (classes[:, None] - classes).abs()
    may_occur = (cells > 0) | (distance <= 1) | ((cells / units)[distance > 0].sum() < 2 * FEW)
    added = (units * torch.ones_like(cells)).where((cells < FEW * units) & may_occur, 0)
    nearest_first = (distance + 1).where(added > 0, 0).flatten().argsort(stable=True)[added.eq(0).sum() :]
    value = score(matrix)
    moves = [torch.zeros_like(value)]
    for cell in [*nearest_first[:1].tolist(), *nearest_first[-_MOST_TRIED // 4 :].tolist()]:
        trial = cells.clone()
        trial.view(-1)[cell] += added.view(-1)[cell]
        moves.append(score(Matrix(trial)) - value)
    return _farthest(torch.stack(moves))
