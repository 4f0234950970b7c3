"""Whether bins are fine enough for a result. Only the order of the rows within each bin is in doubt."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from .._common.nan_results import Flaw
from .._common.settings import Settings
from .areas import average_precision_bounds
from .curves import Ranking

_Formula = Callable[[Ranking, Settings], Any]
_MOST_ERROR_OF_AN_AREA, _MOST_ERROR_OF_A_RATE = 0.005, 0.02
_EXACT = "Pass thresholds=None for the exact value."


def _number(result: Any) -> Tensor:
    """An operating point without its threshold."""
    number: Tensor = result[0] if isinstance(result, tuple) else result
    return number


def _too_far(value: Tensor, bounds: Iterable[Tensor], most_error: float) -> Flaw:
    is_too_far = torch.stack([(bound - value).abs() > most_error for bound in bounds]).any(0)
    return Flaw(is_too_far, f"the bins of thresholds='auto' are too coarse for these scores. {_EXACT}")


def _by_extreme_orders(most_error: float, formula: _Formula, ranking: Ranking, settings: Settings) -> Flaw | None:
    if (extremes := ranking.in_extreme_orders()) is None:
        return None
    value, *bounds = (_number(formula(each, settings)) for each in (ranking, *extremes))
    return _too_far(value, bounds, most_error)


of_an_area = functools.partial(_by_extreme_orders, _MOST_ERROR_OF_AN_AREA)
of_a_rate = functools.partial(_by_extreme_orders, _MOST_ERROR_OF_A_RATE)


def of_average_precision(formula: _Formula, ranking: Ranking, settings: Settings) -> Flaw | None:
    """Positives that come one by one score less than tied ones. Weights do not say how many there are."""
    if ranking.weighted or settings.thresholds != "auto":
        return of_an_area(formula, ranking, settings)
    return _too_far(formula(ranking, settings), average_precision_bounds(ranking, settings), _MOST_ERROR_OF_AN_AREA)


def of_aurc(formula: _Formula, ranking: Ranking, settings: Settings) -> Flaw | None:
    """Confidences may lie anywhere, and so beyond all of the user's steps."""
    if settings.thresholds in (None, "auto"):
        return of_an_area(formula, ranking, settings)
    curve = ranking.curve()
    answered, rows = curve.tp + curve.fp, ranking.positives + ranking.negatives
    is_mostly_beyond = 2 * (answered[-1] - answered[0]) < rows
    return Flaw(is_mostly_beyond, f"most confidences lie beyond the lowest or the highest of the thresholds. {_EXACT}")
