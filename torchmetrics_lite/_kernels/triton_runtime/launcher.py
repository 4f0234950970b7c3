"""Launches a self-tested variant by address. Triton's own dispatch would cost several times as much as the launch.

A family's `Launch` names each tensor that changes from call to call as an `address`. Its other arguments must follow
from the options and the layout, as they are kept. States are contiguous, but not known to be aligned.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
import triton
from torch import Tensor

from ..addresses import LeftToTorchError, address_of, require_plain, span, table_address
from ..batch import ROWS, TABLE, Batch, Staged, State
from ..dispatch import AddressLaunch
from ..spec import KernelSpec
from .compiler import INTERPRETED, self_tested_kernel
from .self_test import Probe, adds_rightly, sums_agree
from .variants import Launch, Runner

_INPUTS = ("preds", "target", "groups", "weight", "mask")  # as a `Batch` and the kernels name them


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


class SelfTested:
    """A launch whose variant is compiled and self-tested, and whose arguments of these `names` come with each call."""

    def __init__(
        self, launch: Launch, names: Sequence[str], device: torch.device, self_test: Callable[[Runner], bool]
    ) -> None:
        with torch.cuda.device(device if device.type == "cuda" else -1):
            self._run = self_tested_kernel(launch, device, self_test)
        self._places, self._device = [launch.kernel.arg_names.index(name) for name in names], device
        # The constants' tensors are kept, for their addresses to stay valid. The batch's must not be.
        self._constants = [None if place in self._places else x for place, x in enumerate(launch.values())]
        self._by_address = [x.data_ptr() if isinstance(x, Tensor) else x for x in self._constants]

    def run(self, tensors: Sequence[Tensor], addresses: Sequence[int]) -> None:
        """The interpreter wants the tensors, and a compiled kernel their addresses."""
        arguments = list(self._constants if INTERPRETED else self._by_address)
        for place, value in zip(self._places, [x.detach() for x in tensors] if INTERPRETED else addresses):
            arguments[place] = value
        if self._device.type == "cuda" and self._device.index != torch.cuda.current_device():
            with torch.cuda.device(self._device):
                self._run(*arguments)
        else:
            self._run(*arguments)


class Plan(NamedTuple):
    """How a family adds one layout to a state."""

    launch: Launch
    outs: Mapping[str, tuple[str, int]]  # for each state: the kernel's name for it, and the cells that it adds to
    # For a variant that is new: a small batch, planned with the same tiling and `PROBE_PROGRAMS`. That has to give the
    # same variant, so sizes must be `Varying` or the same as the user's.
    probe: Callable[[], Probe]
    reference: Callable[..., Staged]
    agree: Callable[[State, State], bool] = sums_agree  # the probe's state, then the reference's
    loose: tuple[str, ...] = ()  # arguments for which the user's variant serves the probe too

    def passes_self_test(self, run: Runner) -> bool:
        probe = self.probe()
        probe.launch.arguments.update({name: self.launch.arguments[name] for name in self.loose})
        if probe.launch.variant() != self.launch.variant():
            raise RuntimeError(f"The test batch for {self.launch.kernel.fn.__name__} was planned for another variant.")
        return adds_rightly(probe, self.reference, self.agree, run)


class Launcher(AddressLaunch):
    """The host cannot see a device's bad rows without a wait, so the launch itself is the commit."""

    def __init__(self, plan: Plan, spec: KernelSpec, batch: Batch) -> None:
        require_plain(*batch, *spec.constants())
        self._spans = {name: span(x) for name in _INPUTS if (x := getattr(batch, name)) is not None}
        self._outs = {
            name: (cells, torch.int64 if name in (TABLE, ROWS) else torch.float64)
            for name, (_, cells) in plan.outs.items()
        }
        self._adds_floats = any(name != TABLE for name in plan.outs)
        self._require_free_order()
        names = [*self._spans, *(name for name, _ in plan.outs.values())]
        self._kernel = SelfTested(plan.launch, names, batch.preds.device, plan.passes_self_test)

    def _require_free_order(self) -> None:
        """Atomic sums of floats depend on their order."""
        if self._adds_floats and torch.are_deterministic_algorithms_enabled():
            raise LeftToTorchError

    def __call__(self, spec: KernelSpec, batch: Batch, state: State) -> Staged:
        self._require_free_order()
        tensors, addresses = [], []
        for name, nbytes in self._spans.items():
            tensors.append(tensor := getattr(batch, name))
            addresses.append(address_of(tensor, nbytes))
        for name, (cells, dtype) in self._outs.items():
            tensors.append(tensor := state[name])
            addresses.append(table_address(tensor, cells, dtype))
        return 0, 0, (self._kernel.run, tensors, addresses), None
