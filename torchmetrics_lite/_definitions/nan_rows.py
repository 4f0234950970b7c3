"""Which values rest on too few rows beside those that were NaN.

A state counts its NaN rows, but mostly cannot tell whose they were. So the worst is assumed: with 10 or more, a value
that rests on fewer rows than that is NaN.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._common.settings import Settings
from .._formulas.agreement import Matrix
from .._formulas.counts import Counts, take_classes
from .._formulas.curves import Ranking
from .._kernels.tally import FEW_NANS, ROWS_PER_NAN, too_many_nans

POSITIVES, NEGATIVES = "positives", "negatives"
WITH_IGNORE = "With nan_strategy='ignore' it is that of the others."
REASON = f"the rows that are NaN may be too many of a group's, a label's or a class's. {WITH_IGNORE}"


class RowsBehind(NamedTuple):
    """What the host knows of the rows behind a read-out."""

    counted: Any  # an int, or a tensor where many groups are judged at once
    nan: int  # of the whole stream
    is_whole: bool = True  # False for one group's rows


def _sides_of(readout: Any) -> tuple[Tensor, Tensor] | None:
    """The positives and the negatives of each class, if the read-out keeps them."""
    if isinstance(readout, Counts):
        sides = readout.tp + readout.fn, readout.fp + readout.tn
    elif isinstance(readout, Ranking):
        sides = readout.positives, readout.negatives
    elif isinstance(readout, Matrix):
        sides = readout.cells.sum(-1), readout.cells.sum() - readout.cells.sum(-1)
    else:
        return None
    return torch.as_tensor(sides[0]).cpu().double(), torch.as_tensor(sides[1]).cpu().double()


def _outnumbered(rows: Tensor, nan: int) -> Tensor:
    return (rows < nan - 0.5) & (nan >= FEW_NANS)


def _labels_in_doubt(rows: Tensor, nan: int, can_tell: Tensor) -> Tensor:
    """Unless some were ignored, the rows that a label has fewer than others were NaN."""
    fewer = rows.max() - rows
    are_too_many = too_many_nans(fewer + (nan - fewer.sum()) / len(rows), rows)
    return torch.where(can_tell & (fewer.sum() <= nan), are_too_many, _outnumbered(rows, nan))


def _could_spoil_a_mean(positives: Tensor, nan: int) -> Tensor:
    """Whether they could be most of the rows of over 5% of the classes."""
    sizes = positives.where(positives > 0, torch.inf).sort().values
    return ROWS_PER_NAN * _outnumbered(sizes.cumsum(0), nan).sum() > (positives > 0).sum()


def in_doubt(
    readout: Any, behind: RowsBehind, settings: Settings, rests_on: tuple[str, ...], per_class: bool
) -> Tensor | bool:
    """For the whole result, or with `per_class` for each class. `rests_on` is for a binary value."""
    rows, nan, is_whole = behind
    rows = rows.cpu() if isinstance(rows, Tensor) else rows
    is_outnumbered: Tensor | bool = not is_whole and nan >= FEW_NANS and rows < nan
    if is_outnumbered is True or settings.tags or (sides := _sides_of(readout)) is None:
        return is_outnumbered
    doubts = _sides_in_doubt(sides, RowsBehind(rows, nan, is_whole), settings, rests_on, per_class)
    return doubts.logical_or(torch.as_tensor(is_outnumbered)) if isinstance(doubts, Tensor) else is_outnumbered


def _sides_in_doubt(
    sides: tuple[Tensor, Tensor], behind: RowsBehind, settings: Settings, rests_on: tuple[str, ...], per_class: bool
) -> Tensor | bool:
    rows, nan, is_whole = behind
    all_rows = sides[0].sum() if settings.task == "multiclass" else (sides[0] + sides[1]).sum()
    positives, negatives = (side * rows / all_rows for side in sides)  # Weights become rows.
    if settings.task == "binary" and positives.ndim:  # by group
        return torch.any(_outnumbered(positives + negatives, nan) & (positives + negatives > 0))
    if settings.task == "binary":
        needed = [{POSITIVES: positives, NEGATIVES: negatives}[side] for side in rests_on]
        return bool(needed) and _outnumbered(torch.stack(needed), nan).any()
    if settings.task == "multilabel":
        doubts = _labels_in_doubt(positives + negatives, nan, (all_rows == rows) & is_whole)
    else:
        doubts = _outnumbered(positives, nan)
    if settings.chosen_classes is not None:
        doubts, positives = (take_classes(x, settings.chosen_classes) for x in (doubts, positives))
    if per_class:
        return doubts
    if settings.average in ("micro", "weighted"):
        return False
    return doubts.any() if settings.task == "multilabel" else _could_spoil_a_mean(positives, nan)
