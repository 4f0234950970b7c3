"""Compiles, proves and launches the summing kernels. The module of such a kernel ends in:

    def _plan(spec, operands, outs, programs):
        tiling = ...  # all that the compiler is told
        return Plan(_launch(spec, operands, outs, tiling, programs), lambda: _probe(spec, operands, outs, tiling))

    launcher = SummingKernel(_plan, reference.add).launcher

The Triton function's first parameters are the operands and then the outs, in their order, each planned as an
`address`. An absent operand is None. The outs are contiguous, but not known to be aligned. All later arguments must
follow from the spec and from the tensors' shapes, strides, dtypes and alignment, as they are remembered under those.

`_probe` makes a small batch (see the functions of `proof`) and zeroed outs, and plans their launch with the same tiling
and `PROBE_PROGRAMS`. That has to give the same variant, so sizes must be `Varying` or the same as the user's.
"""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..addresses import NotPlainError, address_of, require_plain, span
from ..layout import remember
from ..spec import KernelSpec
from .compiler import INTERPRETED, programs_to_fill, proven_kernel
from .proof import Probe, sums_agree, sums_rightly
from .variants import ALIGNMENT, Launch, Runner

Tensors = tuple[Any, ...]  # None for what is absent


class Plan(NamedTuple):
    launch: Launch
    probe: Callable[[], Probe]  # called only for a variant that is new


class _Known(NamedTuple):
    """What is left to do for a layout that has been seen."""

    run: Callable[..., None]
    constants: list[Any]  # the arguments after the operands and outs
    owners: tuple[Any, ...]  # keeps alive the tensors whose addresses are among the constants


def _layout_of(tensor: Tensor | None) -> Hashable:
    return None if tensor is None else (tensor.shape, tensor.stride(), tensor.dtype)


def _run_on(device: torch.device, run: Callable[..., None], arguments: Tensors, only_if_clean: bool) -> bool:
    """A device cannot tell the host of bad rows without a wait, so the batch is added whether it is clean or not."""
    if device.type == "cuda" and device.index != torch.cuda.current_device():
        with torch.cuda.device(device):
            run(*arguments)
    else:
        run(*arguments)
    return True


@dataclass(frozen=True, eq=False)
class SummingKernel:
    """`plan(spec, operands, outs, programs)` returns None to leave a batch to torch. `programs` fill the device."""

    plan: Callable[[KernelSpec, Tensors, tuple[Tensor, ...], int], Plan | None]
    reference: Callable[[KernelSpec, Tensors, tuple[Tensor, ...]], None]
    agree: Callable[[tuple[Tensor, ...], tuple[Tensor, ...]], bool] = sums_agree  # a probe's outs, then the reference's

    def launcher(
        self, spec: KernelSpec, operands: Tensors, outs: tuple[Tensor, ...], if_known: bool
    ) -> Callable[[bool], bool] | None:
        """A function that adds the batch, or None if torch has to. With `if_known`, a new layout gives None too."""
        if torch.are_deterministic_algorithms_enabled() and any(out.is_floating_point() for out in outs):
            return None  # Atomic sums of floats depend on their order.
        tensors = (*operands, *outs)
        addresses = [None if tensor is None else address_of(tensor, span(tensor)) for tensor in tensors]
        remainders = [start and start % ALIGNMENT for start in addresses[: len(operands)]]
        key = self, *map(_layout_of, tensors), *remainders
        if (known := spec.launches.get(key)) is None:
            if if_known or (known := self._prepare(spec, operands, outs)) is None:
                return None
            if INTERPRETED:  # The interpreter wants tensors, not addresses.
                return functools.partial(_run_on, outs[0].device, known.run, (*tensors, *known.owners))
            remember(spec, key, known)
        return functools.partial(_run_on, outs[0].device, known.run, (*addresses, *known.constants))

    def _prepare(self, spec: KernelSpec, operands: Tensors, outs: tuple[Tensor, ...]) -> _Known | None:
        device = outs[0].device
        require_plain(*operands, *outs, *spec.constants())
        if not all(out.is_contiguous() for out in outs):
            raise NotPlainError
        if not operands[0].numel() or (plan := self.plan(spec, operands, outs, programs_to_fill(device))) is None:
            return None
        with torch.cuda.device(device if device.type == "cuda" else -1):
            run = proven_kernel(plan.launch, device, functools.partial(self._prove, plan))
        rest = plan.launch.values()[len(operands) + len(outs) :]
        return _Known(run, [value.data_ptr() if isinstance(value, Tensor) else value for value in rest], rest)

    def _prove(self, plan: Plan, run: Runner) -> bool:
        probe = plan.probe()
        if probe.launch.variant() != plan.launch.variant():
            raise RuntimeError(f"The test batch for {plan.launch.kernel.fn.__name__} was planned for another variant.")
        return sums_rightly(probe, self.reference, self.agree, run)
