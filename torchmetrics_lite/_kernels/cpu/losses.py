"""Plans and launches the loss kernels. See `reference.losses` for what they sum."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..addresses import address_of, require_plain, span, table_address
from ..layout import Strides, layout_key, remember, strides
from ..reference.losses import BRIER, HINGE, LOG, readings, wants_distributions, width
from ..spec import TALLY, KernelSpec
from . import plain_copy, precision, view_record
from .loss_entries import sum_entries
from .loss_rows import sum_planes, sum_rows
from .loss_sums import LOSS_PLAN, ROWS, add_totals
from .memory import KINDS
from .threads import side_by_side

_SCORES_PER_THREAD = 1 << 17
_FEW_CLASSES = 64  # Shorter rows do not fill the vector loops.
_FEW_PIXELS = 16
_KEPT_ROWS = 128  # so that the copy of their scores stays in the nearest cache
_MOST_BINS = 1 << 22  # Beyond, float32 cannot tell neighbouring edges apart.
_BY_ROW, _BY_PLANE = (0, 2, 1), (1, 0, 2)


class Launch(NamedTuple):
    kernel: Any
    address: int  # of the plan
    rows: int
    spans: tuple[int, int, int]  # of preds, target and weight
    cells: int  # of the sums
    most_threads: int
    plan: np.ndarray  # keeps `address` alive


def _describe_sums(spec: KernelSpec, plan: Any) -> None:
    options, cells = spec.options, width(spec.options, spec.classes)
    plan["log"], plan["brier"], plan["hinge"] = (options.measure == measure for measure in (LOG, BRIER, HINGE))
    plan["squared"], plan["one_vs_all"], plan["bins"] = options.squared, options.one_vs_all, options.bins
    plan["halved"], plan["distributions"] = spec.classes == 2, wants_distributions(spec)
    plan["probabilities"], plan["logits"] = False in readings(spec), True in readings(spec)
    plan["cells"] = cells * len(readings(spec))
    plan["logit_start"] = plan["cells"] - cells


def _kernel_for(spec: KernelSpec, sizes: Strides, steps: Strides) -> Any:
    if not spec.multiclass:
        return sum_entries
    n, c, m = sizes
    pixel_step, pixels = (steps[2], m) if m > 1 else (steps[0], n)
    by_plane = c < _FEW_CLASSES or (pixel_step < steps[1] and pixels >= _FEW_PIXELS)
    return sum_planes if by_plane and not spec.options.one_vs_all else sum_rows


def _plan(spec: KernelSpec, preds: Tensor, target: Tensor, weight: Tensor | None) -> Launch | None:
    """None if an input has to be copied first."""
    require_plain(preds, target, weight)
    sizes = n, c, m = spec.extent(preds, target)
    if (steps := strides(preds, spec.multiclass)) is None or preds.dtype not in KINDS:
        return None
    record = np.zeros(1, LOSS_PLAN)
    plan = record[0]
    plan["preds"] = view_record(KINDS[preds.dtype], sizes, steps, _BY_ROW)
    plan["planes"] = view_record(KINDS[preds.dtype], sizes, steps, _BY_PLANE)
    for name, tensor in (("target", target), ("weight", weight)):
        if tensor is not None:
            if (row_steps := strides(tensor, False)) is None or tensor.dtype not in KINDS:
                return None
            plan[name] = view_record(KINDS[tensor.dtype], (n, 1, m), row_steps, _BY_ROW)
    like = precision(spec, preds, target)
    plan["classes"], plan["rows"], plan["limit"], plan["epsilon"] = c, n * m, spec.limit(c), np.finfo(like).eps
    plan["ignore"], plan["has_ignore"] = spec.ignore_index or 0, spec.ignore_index is not None
    plan["strict"] = spec.from_logits is False
    is_copied = plan["planes"]["inner_step"] != 1 or preds.itemsize < 4
    plan["keeps"] = is_copied and c < _FEW_CLASSES
    plan["tile"] = _KEPT_ROWS if plan["keeps"] and c > 8 else ROWS
    _describe_sums(spec, plan)
    cells = int(plan["cells"])
    kernel = _kernel_for(spec, sizes, steps).entry_point(
        0, 0, 0, None if weight is None else 0, 0, 0, 0, 0, False, like
    )
    spans = span(preds), span(target), 0 if weight is None else span(weight)
    # Each further thread fills sums of its own, which must be few beside its share of the input.
    most_threads = min(n * m, preds.numel() // max(_SCORES_PER_THREAD, 16 * cells))
    return Launch(kernel, record.ctypes.data, n * m, spans, cells, most_threads, record)


def _in_threads(
    launch: Launch, inputs: tuple[Any, ...], outs: tuple[int, int], threads: int, owners: object
) -> Callable[[bool], bool]:
    """Each thread has a fixed share and sums of its own, which are added in a fixed order."""
    tallies, sums = np.zeros((threads, TALLY), np.int64), np.zeros((threads, launch.cells))
    finish = add_totals.entry_point(tallies[0], sums[0], *outs, False)

    def sum_share(share: int, _owners: object) -> None:
        """A task holds on to all the memory that it touches."""
        begin, end = launch.rows * share // threads, launch.rows * (share + 1) // threads
        own = tallies[share].ctypes.data, sums[share].ctypes.data
        launch.kernel(launch.address, *inputs, *own, begin, end, False, 0.0)

    def run(only_if_clean: bool) -> bool:
        side_by_side([functools.partial(sum_share, share, owners) for share in range(threads)])
        added: bool = finish(tallies.sum(0), sums.sum(0), *outs, only_if_clean)
        return added

    return run


def _is_for_torch(spec: KernelSpec, preds: Tensor) -> bool:
    return spec.options.bins > _MOST_BINS or (spec.multiclass and preds.shape[1] < 2) or not preds.numel()


def launcher(
    spec: KernelSpec, operands: tuple[Any, ...], outs: tuple[Tensor, ...], if_known: bool
) -> Callable[[bool], bool] | None:
    preds, target, weight = operands
    weight_layout = None if weight is None else (weight.shape, weight.stride(), weight.dtype)
    key = "losses", layout_key(preds, target, None), weight_layout
    if (launch := spec.launches.get(key)) is None:
        if if_known or _is_for_torch(spec, preds):
            return None
        if (launch := remember(spec, key, _plan(spec, preds, target, weight))) is None:
            return launcher(spec, tuple(x if x is None else plain_copy(x) for x in operands), outs, False)
    kernel, plan, rows, spans, cells, most_threads, _ = launch
    weights = None if weight is None else address_of(weight, spans[2])
    inputs = address_of(preds, spans[0]), address_of(target, spans[1]), weights
    addresses = table_address(outs[0], TALLY), table_address(outs[1], cells, torch.float64)
    owners = launch, operands, outs
    if most_threads > 1 and (threads := min(most_threads, torch.get_num_threads())) > 1:
        return _in_threads(launch, inputs, addresses, threads, owners)

    def run(only_if_clean: bool, _owners: object = owners) -> bool:
        """It holds on to the memory behind the addresses, which may be that of copies."""
        added: bool = kernel(plan, *inputs, *addresses, 0, rows, only_if_clean, 0.0)
        return added

    return run
