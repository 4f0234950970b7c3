"""The Triton backend: turns a batch's layout into a launch once, then repeats it with new addresses."""

import functools
from collections.abc import Hashable

import torch
import triton
from torch import Tensor

from ..addresses import address_of, require_plain, span, table_address
from ..layout import layout_key, remember
from ..spec import KernelSpec
from .compiler import INTERPRETED, programs_to_fill, proven_kernel
from .planning import choose_tiling, describe, plan
from .proof import counts_rightly

_ADDRESSES = 6  # Every kernel's first arguments are preds, target, groups, weight, out and sums.


def accepts(tensor: Tensor) -> bool:
    """Triton runs on CPU tensors in its interpreter, and under a driver whose device is the CPU."""
    if not tensor.is_cpu:
        return tensor.is_cuda
    if INTERPRETED:
        return True
    try:
        return bool(triton.runtime.driver.active.get_active_torch_device().type == "cpu")
    except RuntimeError:  # There is no driver.
        return False


def _first_launch(
    spec: KernelSpec, key: Hashable, preds: Tensor, target: Tensor, groups: Tensor | None, out: Tensor
) -> None:
    require_plain(preds, target, groups, *spec.constants())
    table_address(out, cells := spec.size(preds, target))
    layout = describe(spec, preds, target, groups)
    if layout is None:
        count(spec, preds.contiguous(), target.contiguous(), None if groups is None else groups.contiguous(), out)
        return
    tiling = choose_tiling(spec, layout)
    launch = plan(spec, layout, tiling, out, programs_to_fill(preds.device))
    run = proven_kernel(launch, preds.device, functools.partial(counts_rightly, spec, layout, tiling))
    values = launch.values()
    if not INTERPRETED:  # The interpreter wants tensors, not addresses.
        # Triton's own dispatch would work out the same variant again, at several times the cost of the launch.
        constants = [value.data_ptr() if isinstance(value, Tensor) else value for value in values[_ADDRESSES:]]
        remember(spec, key, (run, constants, cells))
    run(*values)


def count(
    spec: KernelSpec, preds: Tensor, target: Tensor, groups: Tensor | None, out: Tensor, if_known: bool = False
) -> tuple[int, int] | None:
    """Returns zeros for the bad and the NaN rows. With `if_known`, a new layout is not counted, and gives None."""
    if preds.is_cuda and preds.get_device() != torch.cuda.current_device():
        with torch.cuda.device(preds.device):
            return count(spec, preds, target, groups, out, if_known)
    scores, labels = address_of(preds, span(preds)), address_of(target, span(target))
    members = None if groups is None else address_of(groups, span(groups))
    # A compiled variant relies on the alignment of the batch.
    key = layout_key(preds, target, groups), scores & 15, labels & 15, members and members & 15
    if (known := spec.launches.get(key)) is not None:
        run, constants, cells = known
        run(scores, labels, members, None, table_address(out, cells), None, *constants)
    elif if_known:
        return None
    else:
        _first_launch(spec, key, preds, target, groups, out)
    return 0, 0
