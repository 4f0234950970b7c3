"""Plans the CPU's loop over plain values."""

from collections.abc import Callable

from ..batch import Batch, Staged, State
from ..dispatch import on_copies
from ..numba_runtime.launcher import ELEMENTS_PER_THREAD, Launcher, Loop, Writing
from ..numba_runtime.records import HIGHEST, LOWEST, SUM
from ..numba_runtime.views import number_plan, readable
from ..tally import TALLY
from . import KERNEL
from .options import NO_LIMITS, ValueSpec

_REDUCTIONS = {"sum": SUM, "max": HIGHEST, "min": LOWEST}


def plan(spec: ValueSpec, batch: Batch, _: State) -> Callable[..., Staged]:
    if (record := number_plan(spec, batch, by_output=False)) is None:
        return on_copies(KERNEL, readable)
    options, rows, parts = spec.options, batch.preds.numel(), spec.groups or 1
    most_threads = rows // max(ELEMENTS_PER_THREAD, 16 * parts)
    has_rules = options.refuses_nan or options.limits != NO_LIMITS
    may_be_refused = has_rules or batch.weight is not None or batch.groups is not None
    writing = Writing.TO_SCRATCH if may_be_refused or most_threads > 1 else Writing.AT_COMMIT
    record["low"], record["high"] = options.limits
    record["replaces_nan"], record["nan_value"] = options.nan_value is not None, options.nan_value or 0
    record["states"], record["reduction"] = len(options.states), _REDUCTIONS[options.reduction]
    record["writes_state"] = writing is Writing.AT_COMMIT
    loop = Loop(
        "add_values",
        record,
        rows,
        most_threads,
        TALLY,
        sums_cells=parts if options.states else 0,
        weighted_cells=parts if len(options.states) > 1 else 0,
        rows_cells=spec.groups,
        names=options.states,
        reduction=_REDUCTIONS[options.reduction],
        writing=writing,
    )
    return Launcher(loop, batch, "float64")
