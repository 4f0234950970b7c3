"""Plain values in torch operations that keep a graph."""

import functools

import torch
from torch import Tensor

from ..batch import ROWS, TABLE, Batch, Staged, State, left_out
from ..terms import judge, place
from .options import NO_LIMITS, ValueOptions, ValueSpec


def _by_sample(rows: Tensor | None) -> Tensor | None:
    return None if rows is None else rows.reshape(len(rows), -1)


def with_nan_replaced(options: ValueOptions, values: Tensor) -> Tensor:
    """In float64."""
    values = values.double()
    return values if options.nan_value is None else values.where(values == values, options.nan_value)


def summarise(spec: ValueSpec, batch: Batch) -> dict[str, Tensor]:
    options, placement = spec.options, place(spec, _by_sample(batch.weight), batch.groups)
    values = with_nan_replaced(options, batch.preds.reshape(len(batch.preds), -1))
    factors = None if (given := _by_sample(batch.target)) is None else with_nan_replaced(options, given)
    if options.nan_value is not None:
        is_nan = torch.zeros_like(values, dtype=torch.bool)
    else:
        is_nan = values.isnan() if factors is None else values.isnan() | factors.isnan()
    is_bad = None if options.limits == NO_LIMITS else (values < options.limits[0]) | (values > options.limits[1])
    evidence = [(values != 0) & (values != 1)]
    if weights := [x for x in (factors, placement.weights) if x is not None]:
        evidence.append(functools.reduce(torch.mul, weights) != 1)
    counts, tally = judge(placement, _by_sample(batch.mask), is_bad, is_nan, *evidence)

    if options.reduction == "max":
        totals = [placement.highest(values, counts)]
    elif options.reduction == "min":
        totals = [-placement.highest(-values, counts)]
    elif factors is None:
        totals = [placement.total(values, counts), placement.total(counts.double())]
    else:  # Zeros go in first, as a NaN that is only left out afterwards would reach the gradient.
        factors = factors.where(counts, 0)
        totals = [placement.total(values.where(factors != 0, 0) * factors), placement.total(factors)]
    rows = {} if batch.groups is None else {ROWS: placement.unweighted_total(counts.long())}
    return {TABLE: tally, **dict(zip(options.states, totals)), **rows}


def stage(spec: ValueSpec, batch: Batch, state: State) -> Staged:
    own, options = summarise(spec, batch), spec.options

    def commit() -> None:
        for name, added in own.items():
            if options.reduction == "sum" or name not in options.states:
                state[name].add_(added)
            else:
                state[name].clamp_(*((added, None) if options.reduction == "max" else (None, added)))

    return *left_out(own[TABLE]), (commit,), None
