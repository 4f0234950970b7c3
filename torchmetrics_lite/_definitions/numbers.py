"""The definitions of the aggregators and of the regression metrics."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from .._common.settings import Settings
from .._formulas import aggregates, regression
from .._presentation.description import SAMPLES
from .._statistics import values
from .._statistics.regression import KeptPairs, PairMoments
from . import bindings, uncertainty
from .definition import Definition

_ANY_NUMBER = (-math.inf, math.inf)
_of_numbers = partial(Definition, any_classes=True, lacking=("class_names", "from_logits"), limits=_ANY_NUMBER)

# Aggregators


def _limits_of_a_mean(tally: Any, settings: Settings) -> tuple[float, float]:
    return (0, 1) if aggregates.is_share(tally, settings) else settings.limits or _ANY_NUMBER


_aggregator = partial(
    _of_numbers, higher_is_better=None, bind=bindings.value_alone, needs_rows=False, later_keywords=("validate_args",)
)
SUM = _aggregator(values.Sum.of, aggregates.as_it_is, why_nan="there are infinite values of both signs.")
MAX = _aggregator(values.Highest.of, aggregates.as_it_is)
MIN = _aggregator(values.Lowest.of, aggregates.as_it_is)
CAT = _aggregator(values.AllValues.of, aggregates.as_it_is, last_axis=SAMPLES, survives_nan_rows=True)
MEAN = _aggregator(
    values.Mean.of,
    aggregates.mean,
    bind=bindings.value_and_weight,
    later_keywords=("limits", "validate_args"),
    limits_of=_limits_of_a_mean,
    why_nan="no value has a weight, or there are infinite values of both signs.",
    interval=uncertainty.of_a_share,
)

# Regression

_of_outputs = partial(
    _of_numbers,
    per_class=lambda settings: settings.num_outputs != 1,
    axis_kind="output",
    why_nan="it has no rows with a weight, or a prediction is infinite.",
)
_of_moments = partial(_of_outputs, lambda _: PairMoments(), differentiable=True)

MEAN_SQUARED_ERROR = _of_moments(regression.mean_squared_error, False, limits=(0, math.inf))
MEAN_ABSOLUTE_ERROR = replace(MEAN_SQUARED_ERROR, formula=regression.mean_absolute_error)
R2 = _of_moments(
    regression.r2,
    limits=(-math.inf, 1),
    per_class=lambda settings: settings.multioutput == "raw_values",
    warning=regression.without_r2,
    flaw=regression.mixed_outputs,
)
PEARSON = _of_moments(regression.pearson, None, direction=True, limits=(-1, 1), warning=regression.without_correlation)
SPEARMAN = _of_outputs(
    lambda settings: KeptPairs(settings.num_outputs or 1),
    regression.spearman,
    limits=(-1, 1),
    warning=regression.without_correlation,
)
