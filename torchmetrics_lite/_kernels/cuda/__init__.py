"""The Triton backend: turns a batch's layout into a launch once, then repeats it with new addresses."""

import functools
import math
from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor

from ..job import COUNTS, HISTOGRAM, MATRIX, TALLY, THRESHOLD, Job
from ..layout import Strides, batch_strides, example_strides, layout_key, remember, table_strides
from .entries import MOST_BLOCKS, count_entries
from .rows import count_rows

_INTERPRETED = not isinstance(count_rows, triton.JITFunction)
# Left alone, ptxas may spill a few registers to reach a round number. Given a limit, it takes more than it needs.
REGISTER_LIMITS = (None, 255)
_MOST_LOCAL_BINS = 1024  # A block's histogram costs in proportion to its bins.


class Launch(NamedTuple):
    kernel: Any
    programs: int
    arguments: dict[str, Any]  # all but the batch and the output
    warps: int


def accepts(tensor: Tensor) -> bool:
    return tensor.is_cuda or (_INTERPRETED and tensor.is_cpu)


@functools.cache
def _processors(device: torch.device) -> int:
    return int(torch.cuda.get_device_properties(device).multi_processor_count) if device.type == "cuda" else 1


def _block(size: int, most: int) -> int:
    return min(most, 1 << (size - 1).bit_length())


def _local_bins(cells: int) -> int:
    return max(32, _block(cells, _MOST_LOCAL_BINS)) if cells <= _MOST_LOCAL_BINS else 0


def _join_samples(sizes: Strides, steps: list[Strides]) -> tuple[Strides, list[Strides]]:
    """Folds N into M if every operand allows it."""
    n, c, m = sizes
    if m == 1:
        return (1, c, n), [(0, step[1], step[0]) for step in steps]
    if all(step[0] == m * step[2] for step in steps):
        return (1, c, n * m), steps
    return sizes, steps


def _plan_entries(job: Job, sizes: Strides, steps: list[Strides], per_label: bool, processors: int) -> Launch:
    examples = sizes[0] * sizes[2]
    steps = [*steps, (0, int(per_label), 0), example_strides(sizes), table_strides(job)]
    sizes, steps = _join_samples(sizes, steps)

    def stride(axis: int) -> float:
        return steps[0][axis] if sizes[axis] > 1 else float("inf")

    # Cells must not change along. Of such axes, take a long one that lies densely in memory.
    still = (0, 2) if job.examples else [axis for axis in range(3) if not steps[-1][axis] or sizes[axis] == 1]
    along = min(still, key=lambda axis: (stride(axis), 0) if sizes[axis] >= 256 else (float("inf"), -sizes[axis]))
    across, outer = (1, 2 - along) if job.examples else sorted({0, 1, 2} - {along}, key=stride)
    if job.examples or stride(across) < stride(along):
        block_across = _block(sizes[across], 16)
    else:
        block_across = _block(sizes[across], 1024 // _block(sizes[along], 1024))
    block_along = 1024 // block_across
    strips = sizes[outer] * triton.cdiv(sizes[across], block_across)
    blocks = triton.cdiv(sizes[along], block_along)
    splits = max(triton.cdiv(blocks, MOST_BLOCKS), min(blocks, triton.cdiv(16 * processors, strips)))
    binned = job.mode != THRESHOLD or job.groups
    names = ("pred_steps", "target_steps", "group_steps", "cut_steps", "example_steps", "cell_steps")
    arguments: dict[str, Any] = {name: (step[outer], step[across], step[along]) for name, step in zip(names, steps)}
    arguments |= {"width": sizes[across], "length": sizes[along], "splits": splits, "logit_offset": job.classes}
    arguments |= {"GROUPS": job.groups, "ACROSS": block_across, "ALONG": block_along}
    arguments["LOCAL_BINS"] = _local_bins(job.cells * (job.groups or 1)) if binned and block_across == 1 else 0
    if job.examples:
        arguments |= {"examples": examples, "table_size": job.table_size}
    else:
        arguments |= dict.fromkeys(("examples", "table_size", "example_steps"))
    if not per_label:
        arguments["cut_steps"] = None
    return Launch(count_entries, strips * splits, arguments, 4)


def _plan_rows(job: Job, sizes: Strides, steps: list[Strides], score_bytes: int, processors: int) -> Launch:
    """`score_bytes` is 0 for predicted labels."""
    scored = score_bytes > 0
    (n, classes, m), steps = _join_samples(sizes, [*steps[:2], table_strides(job)])
    if m < 32 <= n:
        n, m, steps = m, n, [step[::-1] for step in steps]
    binned = job.mode not in (COUNTS, MATRIX)
    # Reducing across threads is dear, and across warps dearer, so a row gets no more of them than it can keep busy.
    if classes <= 32 or (steps[0][2] < steps[0][1] and m >= 32):
        along, wide, warps = 128 if binned else 512, 1, 4
    elif binned:
        along, wide, warps = 512 // _block(classes, 512), _block(classes, 512), 4
    elif classes < 192:
        along, wide, warps = 32, 16, 1
    elif classes < 8192:
        along, wide, warps = 1, 256, 1
    else:
        along, wide, warps = 1, 8192 // score_bytes if job.top_k == 1 and not job.evidence else 1024, 4
    local = 0 if binned or job.per_sample or along < 128 else _local_bins(job.table_size)
    tiles = n * triton.cdiv(m, along)
    # Triton notices only multiples of 16. Steps in a smaller unit show it that rows of 1,000 scores allow wide loads.
    outer_step, class_step, row_step = steps[0]
    unit = math.gcd(outer_step, row_step, 8) if wide > 1 else 1
    steps = [(outer_step // unit, class_step, row_step // unit), *steps[1:]]
    arguments: dict[str, Any] = dict(zip(("pred_steps", "target_steps", "cell_steps"), steps))
    arguments |= {"classes": classes, "limit": job.limit(classes if scored else None), "length": m, "tiles": tiles}
    arguments["raw_table"] = None if job.from_logits else TALLY
    arguments["odds_table"] = None if job.from_logits is False else TALLY + job.two_tables * job.table_size
    arguments |= {"SCORED": scored, "EVIDENCE": job.evidence, "TOP_K": job.top_k, "LOCAL_BINS": local}
    arguments |= {"CROWDS": int(along >= 32), "ALONG": along, "WIDE": wide, "UNIT": unit}
    return Launch(count_rows, min(tiles, (16 if local else 64) * processors), arguments, warps)


def plan(job: Job, preds: Tensor, target: Tensor, groups: Tensor | None, processors: int) -> Launch | None:
    """None if an input has to be copied first."""
    steps = batch_strides(job, preds, target, groups)
    if steps is None:
        return None
    sizes = job.extent(preds, target)
    shared: dict[str, Any] = {"cuts": None, "guide": None, "origin": 0.0, "scale": 1.0, "SEARCH": (0, 0, job.shift)}
    per_label = False
    if job.mode in (THRESHOLD, HISTOGRAM):
        cuts = job.cuts(preds.dtype)
        per_label = job.mode == THRESHOLD and cuts.values.shape[1] > 1
        shared = {"cuts": cuts.values, "guide": cuts.guide, "origin": cuts.origin, "scale": cuts.scale}
        shared["SEARCH"] = (len(cuts.guide), cuts.steps, 0)
    if job.multiclass:
        launch = _plan_rows(job, sizes, steps, preds.element_size() * job.has_scores(preds, target), processors)
    else:
        launch = _plan_entries(job, sizes, steps, per_label, processors)
    launch.arguments.update(
        shared, bins=job.bins, MODE=job.mode, IGNORE=job.ignore_index, STRICT=job.from_logits is False
    )
    return launch


def _first_launch(job: Job, key: Any, preds: Tensor, target: Tensor, groups: Tensor | None, out: Tensor) -> None:
    launch = plan(job, preds, target, groups, _processors(preds.device))
    if launch is None:
        count(job, preds.contiguous(), target.contiguous(), None if groups is None else groups.contiguous(), out)
        return
    kernel, programs, arguments, warps = launch
    if _INTERPRETED:
        kernel[(programs,)](preds, target, groups, out, **arguments)
        return
    for limit in REGISTER_LIMITS:
        compiled = kernel.warmup(preds, target, groups, out, **arguments, grid=(1,), num_warps=warps, maxnreg=limit)
        run = compiled[programs, 1, 1]  # This loads it, after which its spills are known.
        if not compiled.n_spills:
            break
    # Triton's own dispatch would work out the same variant again, at several times the cost of the launch.
    rest = [x.data_ptr() if isinstance(x, Tensor) else x for x in map(arguments.get, kernel.arg_names[4:])]
    remember(job, key, (run, rest))
    count(job, preds, target, groups, out)


def count(
    job: Job, preds: Tensor, target: Tensor, groups: Tensor | None, out: Tensor, if_known: bool = False
) -> tuple[int, int] | None:
    """Returns zeros for the bad and the NaN rows. With `if_known`, a new layout is not counted, and gives None."""
    if preds.is_cuda and preds.get_device() != torch.cuda.current_device():
        with torch.cuda.device(preds.device):
            return count(job, preds, target, groups, out, if_known)
    scores, labels, table = preds.data_ptr(), target.data_ptr(), out.data_ptr()
    members = None if groups is None else groups.data_ptr()
    # A compiled variant relies on the alignment of its pointers.
    key = layout_key(preds, target, groups), scores & 15, labels & 15, table & 15, members and members & 15
    if (known := job.plans.get(key)) is not None:
        known[0](scores, labels, members, table, *known[1])
    elif if_known:
        return None
    else:
        _first_launch(job, key, preds, target, groups, out)
    return 0, 0
