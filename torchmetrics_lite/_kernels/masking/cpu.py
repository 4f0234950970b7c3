"""Launches the CPU's masking, which writes half as much as torch's and has no branch."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from ..addresses import address_of, require_plain, span
from ..modes import ANY_CLASS
from ..numba_runtime.library import load
from ..numba_runtime.records import PLAN
from ..numba_runtime.views import KINDS, plan_repeated, start_of, view_record
from ..screening import bad_label
from ..strides import strides
from .options import Masking


def plan(options: Masking, target: Tensor, mask: Tensor) -> Callable[..., Tensor] | None:
    require_plain(target, mask)
    if not (target.ndim and target.numel() and target.dtype in KINDS and abs(options.ignored) < 2**31):
        return None
    target_steps, mask_steps = strides(target, target.ndim > 1), strides(mask, target.ndim > 1)
    if target_steps is None or mask_steps is None:
        return None
    second_axis = target.shape[1] if target.ndim > 1 else 1
    sizes, order = (len(target), second_axis, target[0].numel() // second_axis), [0, 1, 2]
    record = np.zeros(1, PLAN)
    record["rows"], record["limit"] = target.numel(), ANY_CLASS
    record["ignore"], record["has_ignore"] = options.ignored, True
    record["target"] = view_record(KINDS[target.dtype], sizes, target_steps, order)
    plan_repeated(record[0], "mask", mask, sizes, mask_steps, order)
    loop, shape, spans = load("mask_labels"), tuple(target.shape), (span(target), span(mask))
    address, bad = start_of(record), bad_label(options.ignored)

    def launch(_: Masking, target: Tensor, mask: Tensor, _kept_alive: np.ndarray = record) -> Tensor:
        out = np.empty(shape, np.int32)
        loop(address, address_of(target, spans[0]), address_of(mask, spans[1]), bad, start_of(out))
        return torch.from_numpy(out)

    return launch
