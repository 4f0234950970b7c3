"""Plans the CPU's loop for moments."""

from collections.abc import Callable

from ..batch import Batch, Staged, State
from ..dispatch import on_copies
from ..numba_runtime.launcher import ELEMENTS_PER_THREAD, Launcher, Loop
from ..numba_runtime.records import MERGED
from ..numba_runtime.views import number_plan, readable
from ..spec import KernelSpec
from ..tally import TALLY
from . import KERNEL
from .columns import COLUMNS
from .reference import outputs_of, state_for


def plan(spec: KernelSpec, batch: Batch, _: State) -> Callable[..., Staged]:
    outputs, entries = outputs_of(batch.target), batch.target.numel()
    if (record := number_plan(spec, batch, by_output=outputs > 1)) is None:
        return on_copies(KERNEL, readable)
    cells = (spec.groups or 1) * outputs * COLUMNS
    loop = Loop(
        "add_moments",
        record,
        entries // outputs,
        entries // max(ELEMENTS_PER_THREAD, 16 * cells),
        TALLY,
        sums_cells=cells,
        rows_cells=spec.groups,
        names=(state_for(batch.target),),
        reduction=MERGED,
    )
    return Launcher(loop, batch, "float64")
