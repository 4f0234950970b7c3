"""A small thread pool. Numba's own `parallel=True` kills forked children and changes torch's thread count."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


@functools.cache
def _pool() -> ThreadPoolExecutor:
    # Threads start on demand, so no more run than torch.get_num_threads() has ever asked for.
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="torchmetrics_lite")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def side_by_side(tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """Runs the first task in this thread and the others in the pool."""
    try:
        futures = [_pool().submit(task) for task in tasks[1:]]
    except RuntimeError:  # The interpreter is shutting down, and starts no more threads.
        return [task() for task in tasks]
    try:
        first = tasks[0]()
    finally:
        # The tasks read their inputs by address, so none may outlive this call.
        others = [future.result() for future in futures]
    return [first, *others]
