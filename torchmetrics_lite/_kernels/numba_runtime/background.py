"""Has kernels compiled into the disk cache by a process of their own, which runs `background_main.py`.

It lives while it has work and this process lives. Nothing waits for it, and nothing is lost if it dies.
"""

import atexit
import collections
import contextlib
import functools
import os
import pickle
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

_MAIN = Path(__file__).with_name("background_main.py")
_MOST_ATTEMPTS = 3  # for one kernel
_ONE_CORE = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


class _Compiler:
    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._asked: set[Path] = set()  # of this process
        self._attempts: collections.Counter[Path] = collections.Counter()
        self._lock = threading.Lock()

    def _start(self, lock_file: Path, cache_root: str) -> "subprocess.Popen[bytes]":
        """In a session of its own, so that Ctrl-C in a notebook does not end it."""
        self.stop()
        environment = os.environ | _ONE_CORE | {"CUDA_VISIBLE_DEVICES": "", "NUMBA_CACHE_DIR": cache_root}
        command = [sys.executable, str(_MAIN), str(lock_file), str(_MAIN.parents[3]), *map(str, sys.path)]
        silent: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, 0, stdin=subprocess.PIPE, env=environment, start_new_session=True, **silent)

    def ask(self, job: tuple[str, str, bytes], seal: Path, lock_file: Path, cache_root: str) -> None:
        with self._lock:
            is_running = self.process is not None and self.process.poll() is None
            if is_running and seal in self._asked:
                return
            if getattr(sys, "frozen", False):  # Its executable is the user's program.
                return
            if self._attempts[seal] >= _MOST_ATTEMPTS:
                raise RuntimeError(f"No process could compile the kernel {job[1]}. use_backend('numba') shows why.")
            self._attempts[seal] += 1
            with contextlib.suppress(OSError):  # It has just ended, or none can be started now.
                if not is_running:
                    self.process = self._start(lock_file, cache_root)
                assert self.process is not None and self.process.stdin is not None
                self._asked.add(seal)
                self.process.stdin.write(pickle.dumps((*job, seal, time.time())))

    def hang_up(self) -> None:
        if self.process is not None and self.process.stdin is not None:
            self.process.stdin.close()

    def stop(self) -> None:
        self.hang_up()
        if self.process is not None:
            self.process.kill()
            self.process.wait()
        self.process = None
        self._asked.clear()


compiler = functools.cache(_Compiler)


def _disown() -> None:
    """A forked child must neither keep its parent's compiler alive nor end it."""
    compiler().hang_up()
    if (process := compiler().process) is not None:
        process.returncode = 0
    compiler.cache_clear()


atexit.register(lambda: compiler().stop())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)
