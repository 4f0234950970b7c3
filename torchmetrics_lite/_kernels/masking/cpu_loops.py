"""The masked target, as int32."""

import numpy as np

from ..numba_blocks.entry import Kernel
from ..numba_blocks.memory import plan_at, pointer, tile
from ..numba_blocks.tiles import BAD_LABEL, IGNORED, load_labels, load_mask
from ..numba_runtime.records import TILE

i32 = np.int32


@Kernel
def mask_labels(plan_address: int, target: int, mask: int, bad_label: int, out_at: int) -> int:
    plan, is_kept = plan_at(plan_address), tile(i32)
    ignored, bad = i32(plan.ignore), i32(bad_label)
    for start in range(0, plan.rows, TILE):
        count, out = min(TILE, plan.rows - start), pointer(out_at, start, i32)
        load_labels(target, plan.target, start, count, (plan.limit, plan.ignore, plan.has_ignore), out)
        load_mask(plan, mask, start, count, is_kept)
        for i in range(count):
            label = bad if out[i] == BAD_LABEL else out[i]
            out[i] = ignored if (out[i] == IGNORED) | (is_kept[i] == 0) else label
    return 0
