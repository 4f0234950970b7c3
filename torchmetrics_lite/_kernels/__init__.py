"""The kernels, three times over, and the choice between them."""

import contextlib
import functools
import importlib
import os
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from .._devices import CaptureError
from . import reference
from .spec import BAD, NAN, KernelSpec

_MODULES = {"torch": "reference", "numba": "cpu", "triton": "cuda"}
_forced: ContextVar[str | None] = ContextVar("backend", default=os.environ.get("TORCHMETRICS_LITE_BACKEND") or None)
_failed: set[str] = set()


@functools.cache
def _load(name: str) -> Any:
    if name not in _MODULES:
        raise ValueError(f"Unknown backend {name!r}: choose 'numba', 'triton' or 'torch'.")
    try:
        return importlib.import_module(f"{__name__}.{_MODULES[name]}")
    except Exception as error:
        raise RuntimeError(f"The {name} backend cannot be imported: {error}") from error


def _fall_back(name: str, error: Exception) -> None:
    """Gives up on a backend for this process, unless it was asked for."""
    if _forced.get() or isinstance(error, MemoryError | torch.OutOfMemoryError | CaptureError):
        raise error
    _failed.add(name)
    reason = str(error).strip().split("\n")[0]
    warnings.warn(f"torchmetrics_lite counts with torch, which is slower, as {name} failed. {reason}", stacklevel=2)


def _tuned_backend(tensor: Tensor) -> str:
    return "numba" if tensor.is_cpu else "triton" if tensor.is_cuda else "torch"


def backend_for(tensor: Tensor) -> str:
    """Names what would count this tensor: "triton", "numba" or "torch".

    >>> backend_for(torch.empty(4, device="meta"))
    'torch'
    """
    if torch.compiler.is_compiling():
        return "torch"
    if name := _forced.get():
        if _load(name) is not reference and not _load(name).accepts(tensor):
            raise RuntimeError(f"The {name} backend was forced, but cannot count a tensor on {tensor.device}.")
        return name
    name = _tuned_backend(tensor)
    if name not in _failed:
        try:
            _load(name)
            return name
        except RuntimeError as error:
            _fall_back(name, error)
    return "torch"


@contextlib.contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Forces "triton", "numba" or "torch" in this thread. A backend that cannot run then raises.

    >>> with use_backend("torch"):
    ...     backend_for(torch.zeros(4))
    'torch'
    """
    _load(name)
    token = _forced.set(name)
    try:
        yield
    finally:
        _forced.reset(token)


def _readable(preds: Any, target: Any) -> bool:
    """A subclass may have no memory of its own, and that of a lazily negated tensor lacks the sign."""
    return type(preds) is Tensor and type(target) is Tensor and not (preds.is_neg() or target.is_neg())


def count(spec: KernelSpec, preds: Tensor, target: Tensor, groups: Tensor | None, out: Tensor) -> tuple[int, int]:
    """Adds a batch to `out`. Returns its bad and its NaN rows if the host knows them without waiting, else zeros."""
    if torch.compiler.is_compiling():
        reference.count(spec, preds, target, groups, out)
        return 0, 0
    name = backend_for(preds) if _readable(preds, target) and (groups is None or _readable(groups, groups)) else "torch"
    before = out[BAD : NAN + 1].clone() if name != "numba" and out.is_cpu else None
    try:
        left_out: tuple[int, int] | None = _load(name).count(spec, preds, target, groups, out)
    except Exception as error:
        if name == "torch":
            raise
        _fall_back(name, error)
        return count(spec, preds, target, groups, out)
    if before is not None:
        bad, nan = (out[BAD : NAN + 1] - before).tolist()
        return bad, nan
    return left_out or (0, 0)


def count_known_layout(spec: KernelSpec, preds: Any, target: Any, out: Tensor) -> tuple[int, int] | None:
    """As `count`, for a batch that is laid out like an earlier one, and so needs no checks. None if it was not counted.

    For a small batch those checks cost more than the kernel.
    """
    if not spec.launches or _forced.get() or not _readable(preds, target):
        return None
    on_cpu = preds.is_cpu and target.is_cpu and out.is_cpu
    name = "numba" if on_cpu else "triton"
    if name in _failed:
        return None
    if not (preds.numel() < 1 << 16 if on_cpu else preds.device == target.device == out.device == spec.device):
        return None
    try:
        left_out: tuple[int, int] | None = _load(name).count(spec, preds, target, None, out, True)
    except RuntimeError:  # It has no strides or no memory of its own.
        return None
    return left_out


def take_back(spec: KernelSpec, preds: Tensor, target: Tensor, groups: Tensor | None, out: Tensor) -> None:
    """Undoes `count`. Counting again into the negated table needs no second table."""
    count(spec, preds, target, groups, out.neg_())
    out.neg_()


def _sort_with(kernel: str, scores: Tensor, labels: Tensor) -> Any:
    if scores.is_cpu and backend_for(scores) == "numba":
        try:
            return getattr(_load("numba"), kernel)(scores, labels)
        except Exception as error:
            _fall_back("numba", error)
    return getattr(reference, kernel)(scores, labels)


def rank(scores: Tensor, labels: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    """See `reference.rank`."""
    return _sort_with("rank", scores, labels) if weights is None else reference.rank(scores, labels, weights)


def ordered_pairs(scores: Tensor, labels: Tensor) -> Tensor:
    """See `reference.ordered_pairs`."""
    pairs: Tensor = _sort_with("ordered_pairs", scores, labels)
    return pairs
