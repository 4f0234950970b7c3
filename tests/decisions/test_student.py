"""Student's t distribution against SciPy's."""

import math

import pytest
from scipy import stats

from torchmetrics_lite._formulas.student import t_p_value, t_quantile

DEGREES = [1, 1.3, 2, 4.7, 29, 63, 4095, 1e6, 1e9, math.inf]


@pytest.mark.parametrize("degrees", DEGREES)
def test_p_values_equal_scipys(degrees):
    for t in (0, 1e-9, -0.3, 1, 1.7, 1.75, 2, -3.5, 12, 1e4, math.inf):
        assert t_p_value(t, degrees) == pytest.approx(2 * stats.t.sf(abs(t), degrees), rel=1e-5, abs=1e-300)


@pytest.mark.parametrize("degrees", DEGREES)
def test_quantiles_equal_scipys(degrees):
    for level in (0.01, 0.5, 0.9, 0.95, 0.999, 1 - 1e-6):
        assert t_quantile(level, degrees) == pytest.approx(stats.t.ppf((1 + level) / 2, degrees), rel=1e-6)


def test_no_degrees_of_freedom_give_nan():
    assert all(map(math.isnan, (t_quantile(0.95, 0), t_p_value(1, 0), t_p_value(math.nan, 5), t_p_value(1, math.nan))))
