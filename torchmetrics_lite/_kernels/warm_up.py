"""When Numba is worth the wait. Until then torch does the CPU's work, so a short script never meets the compiler.

Work is counted, in scores, and never timed: a program takes the same route on a busy machine as on an idle one.
"""

from contextvars import ContextVar
from typing import NamedTuple

# What torch spends on any call, and on each score, in units of the time that it takes to count one.
_CALL = 1 << 14
COUNTING, SUMMING, BINNING, SORTING = 1, 2, 4, 8
# Importing Numba and loading its first kernel take most of a second, so even a cached kernel waits for some 64 calls.
_PRICE_OF_LOADING = 1 << 20
_PRICE_OF_COMPILING = 1 << 27
_LARGEST_BATCH = 1 << 24  # for torch, whose scratch memory grows with the batch

# The work of the call in progress, if torch may do it instead. With None, a kernel compiles at once.
pending: ContextVar[int | None] = ContextVar("pending", default=None)
_unpaid = 0  # what torch has done since the last compilation
_skipped = False


class Effort(NamedTuple):
    """What it means to leave a kernel's work to torch."""

    cost: int  # for each score
    exact: bool = False  # whether both give the same bits


class NotWorthCompilingError(Exception):
    """Leaves a call to torch."""


def skip() -> None:
    """Makes this process compile each kernel at its first use, with no backend forced. For tests and benchmarks."""
    global _skipped
    _skipped = True


def work_of(scores: int, cost: int) -> int | None:
    """What a call would take torch, or None if it is not to wait."""
    return None if _skipped or scores > _LARGEST_BATCH else _CALL + cost * scores


def pays_for_loading(work: int) -> bool:
    global _unpaid
    if _unpaid + work >= _PRICE_OF_LOADING:
        return True
    _unpaid += work
    return False


def pay_for_compiling() -> None:
    """Raises until torch has done a compilation's worth of work. Then this call may compile all that it needs."""
    global _unpaid
    if (work := pending.get()) is None:
        return
    _unpaid += work
    if _unpaid < _PRICE_OF_COMPILING:
        raise NotWorthCompilingError
    _unpaid = 0
    pending.set(None)
