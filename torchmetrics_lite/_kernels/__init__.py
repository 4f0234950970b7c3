"""The kernels, three times over, and the choice between them."""

import contextlib
import functools
import importlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

import torch
from torch import Tensor

from .._common.devices import CaptureError
from . import reference, warm_up
from .addresses import NotPlainError, was_freed
from .ratios import RatioPlan
from .reference import label_sets, losses, weighted
from .spec import BAD, COUNTS, MATRIX, NAN, THRESHOLD, KernelSpec

Operands: TypeAlias = tuple[Any, ...]  # preds, target, then whatever else a kernel reads; None for what is absent
# Adds a batch, and says whether it has. On the CPU, `only_if_clean` makes it add nothing if any row is bad or NaN.
Launcher: TypeAlias = Callable[[bool], bool]
Result = TypeVar("Result")

_MODULES = {"torch": "reference", "numba": "cpu", "triton": "cuda"}
_NUMBA_BACKEND = f"{__name__}.cpu"
_REFERENCES: dict[str, Callable[[KernelSpec, Operands, tuple[Tensor, ...]], None]] = {
    "label_sets": label_sets.add,
    "losses": losses.add,
    "weighted": weighted.add,
}
_forced: ContextVar[str | None] = ContextVar("backend", default=os.environ.get("TORCHMETRICS_LITE_BACKEND") or None)
_failed: set[str] = set()
_compiled: dict[str, Callable[..., Tensor]] = {}  # kernels that have run, and have no spec to remember them
# torch's CPU allocator, the CUDA driver and the system's loader raise no error of a type of their own.
_LACK_OF_MEMORY = ("allocate memory", "not enough memory", "out of memory", "bad_alloc", "failed to map segment")


def require_recent_triton() -> None:
    """Triton comes with torch, which pins its version, so this package cannot ask for a newer one."""
    version = importlib.import_module("triton").__version__
    if tuple(map(int, version.split(".")[:2])) < (3, 4):
        raise ImportError(f"it needs Triton 3.4 or later, which comes with torch 2.8, but found {version}.")


@functools.cache
def _load(name: str) -> Any:
    if name not in _MODULES:
        raise ValueError(f"Unknown backend {name!r}: choose 'numba', 'triton' or 'torch'.")
    try:
        if name == "triton":
            require_recent_triton()
        return importlib.import_module(f"{__name__}.{_MODULES[name]}")
    except Exception as error:
        raise RuntimeError(f"The {name} backend cannot be imported: {error}") from error


def _is_passing(error: BaseException) -> bool:
    """Whether an error speaks of this call's circumstances, and not of the backend."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError | CaptureError):
        return True
    if any(words in str(error).lower() for words in _LACK_OF_MEMORY):
        return True
    return error.__cause__ is not None and _is_passing(error.__cause__)


def _fall_back(name: str, error: Exception) -> None:
    """Gives up on a backend for this process, unless it was asked for or may work next time."""
    if _forced.get() or _is_passing(error):
        raise error
    _failed.add(name)
    reason = str(error).strip().split("\n")[0]
    warnings.warn(f"torchmetrics_lite counts with torch, which is slower, as {name} failed. {reason}", stacklevel=2)


def _tuned_backend(tensor: Tensor) -> str:
    return "numba" if tensor.is_cpu else "triton" if tensor.is_cuda else "torch"


def backend_for(tensor: Tensor) -> str:
    """Names the backend for this tensor: "triton", "numba" or "torch".

    On the CPU, torch stands in for a Numba kernel until enough work has been done to pay for compiling it.

    Args:
        tensor: Of any shape. Its device decides.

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
    """Forces "triton", "numba" or "torch" in this thread. Kernels then compile at once, and raise if they cannot run.

    Args:
        name: The backend for the `with` block.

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


def _are_plainly_on(device: torch.device, tensors: Operands) -> bool:
    return all(tensor is None or (type(tensor) is Tensor and tensor.device == device) for tensor in tensors)


def _work_left_to_torch(tensor: Tensor, cost: int, exact: bool) -> int | None:
    """The work of a call that torch may do while its Numba kernel is not compiled. None if it may not."""
    if not tensor.is_cpu or _forced.get() or (not exact and torch.are_deterministic_algorithms_enabled()):
        return None
    return warm_up.work_of(tensor.numel(), cost)


def _try_tuned(run: Callable[[str], Result], tensor: Tensor, cost: int, exact: bool = False) -> Result | None:
    """Calls `run` with the name of the tensor's tuned backend. None leaves the job to torch.

    `cost` is one of `warm_up`'s. `exact` says that both routes give the same bits.
    """
    if torch.compiler.is_compiling():
        return None
    work = _work_left_to_torch(tensor, cost, exact)
    if work is not None and _NUMBA_BACKEND not in sys.modules and not warm_up.pays_for_loading(work):
        return None
    if (name := backend_for(tensor)) == "torch":
        return None
    token = warm_up.pending.set(work)
    try:
        return run(name)
    except (NotPlainError, warm_up.NotWorthCompilingError):
        pass
    except Exception as error:
        _fall_back(name, error)
    finally:
        warm_up.pending.reset(token)
    return None


def _require_table(spec: KernelSpec, preds: Tensor, target: Tensor, out: Tensor) -> None:
    cells = spec.size(preds, target)
    if out.dtype != torch.int64 or out.shape != (cells,):
        found = f"has dtype {out.dtype} and shape {tuple(out.shape)}"
        raise RuntimeError(f"The metric's table of counts must be {cells} int64 numbers, but {found}.")
    if type(out) is Tensor and was_freed(out):
        raise RuntimeError("The memory of the metric's table of counts was freed.")


def _count_with(
    name: str, spec: KernelSpec, preds: Tensor, target: Tensor, groups: Tensor | None, out: Tensor
) -> tuple[int, int]:
    if name == "triton" and out.is_cpu:  # Its kernels return nothing, but here the host can look.
        before = out[BAD : NAN + 1].tolist()
        _load(name).count(spec, preds, target, groups, out)
        bad, nan = out[BAD : NAN + 1].tolist()
        return bad - before[0], nan - before[1]
    left_out: tuple[int, int] = _load(name).count(spec, preds, target, groups, out)
    return left_out


def count(spec: KernelSpec, preds: Tensor, target: Tensor, groups: Tensor | None, out: Tensor) -> tuple[int, int]:
    """Adds a batch to `out`. Returns its bad and its NaN rows if the host knows them without waiting, else zeros.

    `out` changes in one step, the last, so an Exception leaves it as it was. Python delivers a Ctrl-C that comes during
    that step after it: `out` then holds the whole batch, never a part.
    """
    if torch.compiler.is_compiling():
        reference.add_batch(spec, preds, target, groups, out)
        return 0, 0
    if _are_plainly_on(spec.device, (preds, target, groups, out)):
        exact = spec.mode in (THRESHOLD, COUNTS, MATRIX)  # A softmax may round either way at the edge of a bin.
        cost = warm_up.COUNTING if exact else warm_up.BINNING
        left_out = _try_tuned(lambda name: _count_with(name, spec, preds, target, groups, out), preds, cost, exact)
        if left_out is not None:
            return left_out
    _require_table(spec, preds, target, out)
    return reference.count(spec, preds, target, groups, out)


def count_known_layout(
    spec: KernelSpec, preds: Any, target: Any, out: Tensor, groups: Tensor | None = None
) -> tuple[int, int] | None:
    """As `count`, for a batch that is laid out like an earlier one, and so needs no checks. None if it was not counted.

    For a small batch those checks cost more than the kernel.
    """
    if not spec.launches or _forced.get() or type(preds) is not Tensor or type(target) is not Tensor:
        return None
    if preds.is_cpu and target.is_cpu and out.is_cpu:
        name = "numba"
    elif preds.is_cuda and preds.device == target.device == out.device == spec.device:
        name = "triton"
    else:
        return None
    if name in _failed or not (groups is None or groups.device == spec.device):
        return None
    try:
        left_out: tuple[int, int] | None = _load(name).count(spec, preds, target, groups, out, True)
    except RuntimeError:  # It has no strides, or is not plain.
        return None
    return left_out


def take_back(spec: KernelSpec, preds: Tensor, target: Tensor, groups: Tensor | None, out: Tensor) -> None:
    """Undoes `count`, in one step."""
    if spec.mode == MATRIX:  # A second table might not fit.
        reference.count(spec, preds, target, groups, out, sign=-1)
        return
    scratch = torch.zeros_like(out)
    count(spec, preds, target, groups, scratch)
    out.sub_(scratch)


# The summing kernels add floats, which cannot be taken back. Each is a module of one name in `reference`, `cpu` and
# `cuda`. The first has `add(spec, operands, outs)`. The others have `launcher(spec, operands, outs, if_known)`, which
# does all that can fail, changes nothing, and returns None if the batch is not for it.


@functools.cache
def _kernel_module(backend: str, kernel: str) -> Any:
    return importlib.import_module(f"{_load(backend).__name__}.{kernel}")


def add(kernel: str, spec: KernelSpec, operands: Operands, outs: tuple[Tensor, ...]) -> None:
    """Adds a batch to `outs` by a summing kernel. A failure may leave them half-written, so they must be scratch."""
    if torch.compiler.is_compiling():
        return _REFERENCES[kernel](spec, operands, outs)
    if _are_plainly_on(spec.device, (*operands, *outs)):
        launch = _try_tuned(
            lambda name: _kernel_module(name, kernel).launcher(spec, operands, outs, False),
            operands[0],
            warm_up.SUMMING,
        )
        if launch is not None:
            launch(False)
            return None
    return _REFERENCES[kernel](spec, operands, outs)


def known_launcher(kernel: str, spec: KernelSpec, operands: Operands, outs: tuple[Tensor, ...]) -> Launcher | None:
    """For unchecked operands that are laid out like those of an earlier `add`. It may add to a running state."""
    if not spec.launches or _forced.get() or not _are_plainly_on(spec.device, (*operands, *outs)):
        return None
    if (name := _tuned_backend(outs[0])) == "torch" or name in _failed:
        return None
    try:
        launch: Launcher | None = _kernel_module(name, kernel).launcher(spec, operands, outs, True)
    except RuntimeError:  # An operand has no strides, or is not plain.
        return None
    return launch


def keep(spec: KernelSpec, preds: Any, target: Any, tally: Tensor) -> tuple[Tensor, Tensor] | None:
    """Tallies an unchecked batch on the CPU, and copies its scores and its labels, as int8.

    For a batch that is large, of another form, or has rows to leave out, it changes nothing and gives None.
    """
    if type(preds) is not Tensor or type(target) is not Tensor or not (preds.is_cpu and target.is_cpu and tally.is_cpu):
        return None

    def run(name: str) -> Any:
        return _kernel_module(name, "keeping").keep(spec, preds, target, tally) if name == "numba" else None

    return _try_tuned(run, preds, warm_up.COUNTING, exact=True)


def hash_into_buckets(ids: Any, offset: int, factor: int, buckets: int) -> Tensor | None:
    """See `cpu.hashing`. None leaves the job to torch, as for any `ids` but a contiguous int64 vector on the CPU."""
    if torch.compiler.is_compiling() or type(ids) is not Tensor or not ids.is_cpu or ids.dtype is not torch.int64:
        return None
    if ids.layout is not torch.strided or ids.is_nested or ids.ndim != 1 or not ids.is_contiguous():
        return None
    if "hashing" in _compiled and not _forced.get():  # For a small batch, choosing a backend costs more than the hash.
        try:
            return _compiled["hashing"](ids, offset, factor, buckets)
        except NotPlainError:
            return None

    def run(name: str) -> Tensor | None:
        if name != "numba":
            return None
        kernel = _kernel_module(name, "hashing").buckets_of
        found: Tensor = kernel(ids, offset, factor, buckets)
        _compiled["hashing"] = kernel
        return found

    return _try_tuned(run, ids, warm_up.COUNTING, exact=True)


def score(plan: RatioPlan, table: Tensor, logits: bool | Tensor) -> Tensor | None:
    """An averaged ratio of a table of counts, or None if it is left to the formula.

    `logits` says how scores are read. A tensor holds the number of scores outside the probability range.
    """
    if type(table) is not Tensor:
        return None
    if table.is_cpu and "numba" in plan.launches and not _forced.get():  # Choosing would cost more than the kernel.
        try:
            return _kernel_module("numba", "ratios").score(plan, table, logits)  # type: ignore[no-any-return]
        except NotPlainError:
            return None
    return _try_tuned(lambda name: _kernel_module(name, "ratios").score(plan, table, logits), table, warm_up.COUNTING)


def _sort_with(kernel: str, scores: Tensor, labels: Tensor, *weights: Tensor | None) -> Any:
    def sort(name: str) -> Any:
        return getattr(_load(name), kernel)(scores, labels, *weights) if name == "numba" else None

    if scores.is_cpu and labels.is_cpu:
        exact = all(weight is None for weight in weights)
        if (result := _try_tuned(sort, scores, warm_up.SORTING, exact)) is not None:
            return result
    return getattr(reference, kernel)(scores, labels, *weights)


def rank(scores: Tensor, labels: Tensor, weights: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    """See `reference.rank`."""
    curve: tuple[Tensor, Tensor, Tensor] = _sort_with("rank", scores, labels, weights)
    return curve


def ordered_pairs(scores: Tensor, labels: Tensor) -> Tensor:
    """See `reference.ordered_pairs`."""
    pairs: Tensor = _sort_with("ordered_pairs", scores, labels)
    return pairs


def weighted_share(scores: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """See `reference.weighted_share`."""
    share: Tensor = _sort_with("weighted_share", scores, labels, weights)
    return share
