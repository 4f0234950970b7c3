"""Quantiles and tails, from SciPy. It is imported at the first interval, as that takes a while."""

from statistics import NormalDist
from typing import Any

import numpy as np


def _special() -> Any:
    from scipy import special

    return special


def normal_quantile(level: float) -> float:
    """The two-sided critical value: `level` of the distribution lies within this distance of 0."""
    return NormalDist().inv_cdf((1 + level) / 2)


def t_quantile(level: float, degrees: Any) -> Any:
    """The same for Student's t, with any positive degrees of freedom, or an array of them."""
    return _special().stdtrit(np.minimum(degrees, 1e10), (1 + level) / 2)


def t_p_value(t: float, degrees: float) -> float:
    """The chance of a statistic at least as far from 0 as `t`, on either side."""
    return float(2 * _special().stdtr(degrees, -abs(t)))


def binomial_bounds(hits: Any, rows: Any, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's, for arrays of counts that need not be whole."""
    tail, misses = (1 - level) / 2, rows - hits
    low, high = _special().betaincinv(hits, misses + 1, tail), _special().betaincinv(hits + 1, misses, 1 - tail)
    return np.where(hits > 0, low, 0), np.where(misses > 0, high, 1)


def poisson_bounds(events: Any, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Garwood's, for the mean behind that many events."""
    tail = (1 - level) / 2
    return _special().gammaincinv(events, tail), _special().gammaincinv(events + 1, 1 - tail)


def sign_test(fewer: int, rows: int) -> float:
    """Twice the chance of `fewer` heads or less in `rows` tosses."""
    return 1.0 if 2 * fewer + 1 >= rows else float(2 * _special().betainc(rows - fewer, fewer + 1, 0.5))
