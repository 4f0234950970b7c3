"""The program that `background.py` starts. Its arguments are a lock file, and then where to import from.

It imports the package only once it holds the lock and a kernel is still missing. So of several ranks' processes, one
does the work.
"""

import importlib
import os
import pickle
import queue
import sys
import threading
from typing import Any

_IDLE_SECONDS = 3


def _read_jobs(jobs: "queue.SimpleQueue[Any]") -> None:
    """The pipe closes however the parent ends, and this process ends with it."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def main() -> None:
    lock_file, *sys.path[:] = sys.argv[1:]
    jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read_jobs, args=(jobs,), daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)
    with importlib.import_module("filelock").FileLock(lock_file):
        while True:
            module, name, signature, seal, asked_at = jobs.get(timeout=_IDLE_SECONDS)
            if not (seal.exists() and seal.stat().st_mtime >= asked_at):
                getattr(importlib.import_module(module), name).compile(pickle.loads(signature))


if __name__ == "__main__":
    try:
        main()
    finally:
        os._exit(0)  # Without waiting for the reader, which holds the pipe's lock.
