"""Plans the Numba loops for weighted counts."""

from collections.abc import Callable

from ..batch import Batch, Staged, State
from ..counts.cpu import plan_batch
from ..dispatch import on_copies
from ..modes import COUNTS, MATRIX
from ..numba_runtime.launcher import ELEMENTS_PER_THREAD, Launcher, Loop
from ..numba_runtime.records import LANES, TILE
from ..numba_runtime.views import precision_for, readable
from ..spec import KernelSpec
from ..tally import TALLY
from . import KERNEL


def plan(spec: KernelSpec, batch: Batch, _: State) -> Callable[..., Staged]:
    """The scratch is a list of the cells that the batch adds to, or copies of the table if those are smaller."""
    if (record := plan_batch(spec, batch)) is None:
        return on_copies(KERNEL, readable)
    preds, target = batch.preds, batch.target
    kernel = "weigh_rows" if spec.mode in (COUNTS, MATRIX) else "weigh_binned_rows"
    rows, size, additions = target.numel(), spec.size(preds, target), spec.additions(preds, target)
    listed_per_item = additions // rows if spec.adds_to_few_cells(preds, target) else 0
    lanes = LANES if LANES * size <= min(4 * TILE, additions) else 1
    record["lists"], record["lane_step"] = listed_per_item > 0, size if lanes > 1 else 0
    most_threads = min(rows, preds.numel() // max(ELEMENTS_PER_THREAD, 0 if listed_per_item else 16 * size))
    loop = Loop(
        kernel if spec.multiclass else "weigh_entries",
        record,
        rows,
        most_threads,
        TALLY,
        weighted_cells=size,
        copies=lanes,
        listed_per_item=listed_per_item,
    )
    return Launcher(loop, batch, precision_for(spec, batch))
