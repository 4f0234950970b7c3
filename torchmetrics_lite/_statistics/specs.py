"""The cache of kernel specs, through which metrics and functions share constants and launch plans."""

import functools

import torch

from .._devices import refuse_during_capture
from .._kernels.spec import KernelSpec
from .base import Statistic


@functools.lru_cache(maxsize=256)
def spec_for(statistic: Statistic, device: torch.device) -> KernelSpec:
    refuse_during_capture(device)
    with torch.inference_mode(False):
        return statistic.spec(device)
