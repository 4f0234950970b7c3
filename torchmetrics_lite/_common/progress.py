"""A progress bar for work that turns out to be long. It shows in a terminal or a notebook, and not in a log file."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import torch.distributed as dist

Step = TypeVar("Step")
PATIENCE = 2.0  # seconds


def with_progress(steps: Iterable[Step], total: int, what: str) -> Iterator[Step]:
    """Until the bar is due it costs nothing, not even the import."""
    steps, due = iter(steps), time.monotonic() + PATIENCE
    is_first_rank = not (dist.is_available() and dist.is_initialized() and dist.get_rank())
    for done, step in enumerate(steps, 1):
        yield step
        if is_first_rank and done < total and time.monotonic() > due:
            from tqdm.auto import tqdm

            yield from tqdm(steps, what, total, initial=done, leave=False, disable=None)
