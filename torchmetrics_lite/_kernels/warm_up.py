"""When Numba is worth its price. Until then NumPy does the CPU's work, and no call ever waits for a compiler.

Loading Numba takes most of a second, so a process does that only once NumPy has cost it more. Kernels that are not in
the disk cache are then compiled by another process, and NumPy goes on until they arrive.
"""

import time

from torch import Tensor

from . import backends

PAUSE = 0.5  # seconds between two looks for a kernel, and between the steps of loading
_PRICE = 2.0  # seconds

_spent = 0.0  # on work that Numba could have done
_imported_at: float | None = None
_is_skipped = False


class NotCompiledError(Exception):
    """Leaves a call to NumPy."""


def skip() -> None:
    """Makes this process compile each kernel at its first use, with no backend forced. For tests and benchmarks."""
    global _is_skipped
    _is_skipped = True


def may_wait() -> bool:
    """Whether the user has asked for a backend, and so for its compiler."""
    return _is_skipped or backends.forced.get() is not None


def spend(seconds: float) -> None:
    global _spent
    _spent += seconds


def has_paid() -> bool:
    return _spent >= _PRICE


def is_numba_ready(tensor: Tensor) -> bool:
    """One call imports it, and a later one loads the first kernel, so that neither takes long."""
    global _imported_at
    if _imported_at is None and has_paid():
        backends.backend_for(tensor)
        _imported_at = time.perf_counter()
    return _imported_at is not None and time.perf_counter() >= _imported_at + PAUSE
