"""Student's t distribution, for any positive degrees of freedom."""

import math
from statistics import NormalDist

_AS_GOOD_AS_NORMAL = 1e8  # degrees of freedom


def _incomplete_beta(a: float, b: float, x: float, rest: float) -> float:
    """The regularised function, by its continued fraction. `rest` is 1 - x, given apart to keep its digits."""
    if x == 0:
        return 0.0
    if x > (a + 1) / (a + b + 2):  # The fraction converges quickly only below this point.
        return 1 - _incomplete_beta(b, a, rest, x)
    tail = 1.0
    for m in range(100, -1, -1):
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        tail = 1 + odd / (1 + even / tail)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log(rest) - log_beta) / (a * tail)


def t_p_value(t: float, degrees: float) -> float:
    """The chance of a statistic at least as far from 0 as `t`, on either side."""
    if math.isnan(t) or not degrees > 0:
        return math.nan
    square = t * t
    if degrees >= _AS_GOOD_AS_NORMAL or math.isinf(square):
        return math.erfc(abs(t) / math.sqrt(2))
    return _incomplete_beta(degrees / 2, 0.5, degrees / (degrees + square), square / (degrees + square))


def t_quantile(level: float, degrees: float) -> float:
    """The two-sided critical value: `level` of the distribution lies within this distance of 0.

    >>> round(t_quantile(0.95, 10), 3)
    2.228
    """
    if not degrees > 0:
        return math.nan
    t = NormalDist().inv_cdf((1 + level) / 2)
    if degrees >= _AS_GOOD_AS_NORMAL:
        return t
    log_peak = math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2) - math.log(degrees * math.pi) / 2
    for _ in range(200):  # Newton's steps, which approach from below, as the tail is convex.
        density = math.exp(log_peak - (degrees + 1) / 2 * math.log1p(t * t / degrees))
        step = (t_p_value(t, degrees) - (1 - level)) / (2 * density)
        t += step
        if step <= 1e-10 * t:
            break
    return t
