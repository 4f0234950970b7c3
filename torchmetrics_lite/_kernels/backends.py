"""The choice between Numba, Triton and torch, and what becomes of a backend that fails."""

import contextlib
import functools
import importlib
import os
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from types import ModuleType

import torch
from torch import Tensor

from .._common.devices import CaptureError

_RUNTIMES = {name: f"{__package__}.{name}_runtime.launcher" for name in ("numba", "triton")}
_failed: set[str] = set()
forced: ContextVar[str | None] = ContextVar("backend", default=os.environ.get("TORCHMETRICS_LITE_BACKEND") or None)
# torch's CPU allocator, the CUDA driver and the system's loader raise no error of a type of their own.
_LACK_OF_MEMORY = ("allocate memory", "not enough memory", "out of memory", "bad_alloc", "failed to map segment")


def triton_version() -> tuple[int, ...]:
    return tuple(map(int, importlib.import_module("triton").__version__.split(".")[:2]))


def require_recent_triton() -> None:
    """Triton comes with torch, which pins its version, so this package cannot ask for a newer one."""
    if (version := triton_version()) < (3, 5):
        raise ImportError(
            f"it needs Triton 3.5 or later, which comes with torch 2.9, but found {version[0]}.{version[1]}."
        )


@functools.cache
def _runtime(name: str) -> ModuleType | None:
    """Its launcher's module. torch needs none."""
    if name == "torch":
        return None
    if name not in _RUNTIMES:
        raise ValueError(f"Unknown backend {name!r}: choose 'numba', 'triton' or 'torch'.")
    try:
        if name == "triton":
            require_recent_triton()
        return importlib.import_module(_RUNTIMES[name])
    except Exception as error:
        raise RuntimeError(f"The {name} backend cannot be imported: {error}") from error


def _is_passing(error: BaseException) -> bool:
    """Whether an error speaks of this call's circumstances, and not of the backend."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError | CaptureError):
        return True
    if any(words in str(error).lower() for words in _LACK_OF_MEMORY):
        return True
    return error.__cause__ is not None and _is_passing(error.__cause__)


def fall_back(name: str, error: Exception) -> None:
    """Gives up on a backend for this process, unless it was asked for or may work next time."""
    if forced.get() or _is_passing(error):
        raise error
    _failed.add(name)
    reason = str(error).strip().split("\n")[0]
    warnings.warn(f"torchmetrics_lite counts with torch, which is slower, as {name} failed. {reason}", stacklevel=2)


def tuned_backend(tensor: Tensor) -> str:
    return "numba" if tensor.is_cpu else "triton" if tensor.is_cuda else "torch"


def backend_for(tensor: Tensor) -> str:
    """Names the backend for this tensor: "triton", "numba" or "torch".

    Args:
        tensor: Of any shape. Its device decides.

    >>> backend_for(torch.empty(4, device="meta"))
    'torch'
    """
    if torch.compiler.is_compiling():
        return "torch"
    if name := forced.get():
        if (runtime := _runtime(name)) is not None and not runtime.accepts(tensor):
            raise RuntimeError(f"The {name} backend was forced, but cannot count a tensor on {tensor.device}.")
        return name
    name = tuned_backend(tensor)
    if name not in _failed:
        try:
            _runtime(name)
            return name
        except RuntimeError as error:
            fall_back(name, error)
    return "torch"


@contextlib.contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Forces "triton", "numba" or "torch" in this thread. A forced backend that fails raises.

    Args:
        name: The backend for the `with` block.

    >>> with use_backend("torch"):
    ...     backend_for(torch.zeros(4))
    'torch'
    """
    _runtime(name)
    token = forced.set(name)
    try:
        yield
    finally:
        forced.reset(token)
