"""A small thread pool, which Ctrl-C cannot leave at work.

Numba's own `parallel=True` kills forked children and changes torch's thread count. `ThreadPoolExecutor` takes locks in
Python code, where an interrupt can leave them held, and still runs a task whose `submit` has failed.
"""

import contextlib
import contextvars
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import TypeVar

Result = TypeVar("Result")


class _Pool:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.workers = 0

    def _serve(self) -> None:
        while True:
            self.jobs.get()()

    def hire(self, wanted: int) -> int:
        """How many workers there are, up to `wanted`. None starts at a limit of the system's, or during shutdown."""
        with contextlib.suppress(RuntimeError):
            while self.workers < wanted:
                threading.Thread(target=self._serve, name="torchmetrics_lite", daemon=True).start()
                self.workers += 1
        return min(wanted, self.workers)


_pool = functools.cache(_Pool)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def side_by_side(tasks: Sequence[Callable[[], Result]], threads: int | None = None) -> list[Result]:
    """Shares the tasks between this thread and the pool. However the call ends, none is running or will start.

    By default there is a thread for each.
    """
    waiting = deque(enumerate(tasks))
    results: dict[int, Result] = {}
    errors: list[BaseException] = []

    def work(busy: threading.Lock) -> None:
        with busy:
            while not errors:
                try:
                    index, task = waiting.popleft()
                except IndexError:
                    return
                try:
                    results[index] = task()
                except Exception as error:
                    errors.append(error)

    pool = _pool()
    locks = [threading.Lock() for _ in range(pool.hire((threads or len(tasks)) - 1))]
    try:
        for lock in locks:
            pool.jobs.put(functools.partial(contextvars.copy_context().run, work, lock))
        work(threading.Lock())
    finally:
        while True:
            try:
                waiting.clear()
                for lock in locks:
                    with lock:  # It is free once its worker has finished, or if that has yet to begin.
                        pass
                break
            except BaseException as interrupt:  # It is raised once the workers are done.
                errors.insert(0, interrupt)
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(tasks))]
