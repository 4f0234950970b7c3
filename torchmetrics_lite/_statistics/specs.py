"""The cache of kernel specs, through which metrics and functions share constants and launch plans."""

import torch

from .._common.devices import refuse_during_capture
from .._kernels.addresses import is_plain
from .._kernels.spec import KernelSpec
from .base import Statistic

_MOST_BYTES = 16 << 20
_PLAN_BYTES = 64 << 10  # allowed for each spec's launch plans

_specs: dict[tuple[Statistic, torch.device], tuple[KernelSpec, int]] = {}  # with their sizes, the oldest first


def spec_for(statistic: Statistic, device: torch.device) -> KernelSpec:
    if torch.compiler.is_compiling():
        return statistic.spec(device)
    if (known := _specs.get((statistic, device))) is not None:
        return known[0]
    refuse_during_capture(device)
    with torch.inference_mode(False):
        spec = statistic.spec(device)
    # Constants that were made under a fake mode or within `torch.func` are of no use to a later caller.
    if all(map(is_plain, spec.constants())):
        # The statistic holds its thresholds once more, as Python floats.
        size = _PLAN_BYTES + 2 * sum(constant.nbytes for constant in spec.constants())
        if size <= _MOST_BYTES:
            _make_room(size)
            _specs[statistic, device] = spec, size
    return spec


def _make_room(size: int) -> None:
    kept = list(_specs.items())  # Another thread may change the cache meanwhile.
    excess = size + sum(taken for _, (_, taken) in kept) - _MOST_BYTES
    for key, (_, taken) in kept:
        if excess <= 0:
            break
        _specs.pop(key, None)
        excess -= taken


def forget_specs() -> None:
    _specs.clear()
