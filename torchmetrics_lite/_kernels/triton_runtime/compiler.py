"""Compiles each variant once per device, and hands it out only after it has passed its self-test."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import torch
import triton

from ..._common.devices import refuse_during_capture
from .blocks import load
from .variants import Launch, Runner

INTERPRETED = not isinstance(load, triton.JITFunction)
_OLDEST_CARD = 70  # for atomics with relaxed ordering
_ALL_REGISTERS = 255
_PROGRAMS_PER_PROCESSOR = 16

_passed: dict[Hashable, Any] = {}


class MiscountError(RuntimeError):
    """A compiled kernel disagrees with the torch reference."""


def _compile(launch: Launch) -> Any:
    """The launch's variant, loaded. Indexed by a grid, it gives a function of the kernel's arguments."""
    if INTERPRETED:
        return launch.kernel
    target = triton.runtime.driver.active.get_current_target()
    if target.backend == "cuda" and target.arch < _OLDEST_CARD:  # The compiler would fail, at great length.
        raise RuntimeError(f"It needs a card of sm_{_OLDEST_CARD} or later, but this one is sm_{target.arch}.")
    build = functools.partial(launch.kernel.warmup, *launch.stand_ins(), grid=(1,), num_warps=launch.warps)
    compiled = build()
    compiled[1, 1, 1]  # This loads it, after which its spills are known.
    # Left alone, ptxas may spill a few registers to reach a round number. Given a limit, it takes more than it needs.
    # Triton for ROCm refuses the option, whatever its value.
    if compiled.n_spills and compiled.metadata.target.backend == "cuda":
        return build(maxnreg=_ALL_REGISTERS)
    return compiled


@contextlib.contextmanager
def _waiting_allowed(device: torch.device) -> Iterator[None]:
    """A user who hunts for syncs with `set_sync_debug_mode` should not lose the kernels over the self-test."""
    mode = torch.cuda.get_sync_debug_mode() if device.type == "cuda" else 0
    if mode:
        torch.cuda.set_sync_debug_mode(0)
    try:
        yield
    finally:
        if mode:
            torch.cuda.set_sync_debug_mode(mode)


def _card(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return "the interpreter" if INTERPRETED else str(triton.runtime.driver.active.get_current_target())


def programs_to_fill(device: torch.device) -> int:
    """About as many programs as keep the device busy."""
    if device.type == "cuda":
        processors = torch.cuda.get_device_properties(device).multi_processor_count
    elif INTERPRETED:
        processors = 1
    else:
        driver = triton.runtime.driver.active
        processors = driver.utils.get_device_properties(driver.get_current_device())["multiprocessor_count"]
    return _PROGRAMS_PER_PROCESSOR * int(processors)


def self_tested_kernel(
    launch: Launch, device: torch.device, self_test: Callable[[Runner], bool]
) -> Callable[..., None]:
    """The function that runs `launch`. The first request for a variant waits for the compiler and for the device.

    `self_test` is given a function that runs other launches of the variant, and says whether their results are right.
    """
    key = None if INTERPRETED else triton.runtime.driver.active.get_current_device(), launch.variant()
    if key not in _passed:
        refuse_during_capture(device)
        compiled = _compile(launch)
        with _waiting_allowed(device):
            right = self_test(lambda probe: compiled[probe.programs, 1, 1](*probe.values()))
        if not right:
            raise MiscountError(
                f"Triton {triton.__version__} compiled {launch.kernel.fn.__name__} for {_card(device)} into a kernel "
                "that miscounts a test batch. It has not touched any metric. Another version of Triton may help."
            )
        _passed[key] = compiled
    run: Callable[..., None] = _passed[key][launch.programs, 1, 1]
    return run
