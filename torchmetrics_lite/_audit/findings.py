"""What the audit has found at each place in the program, and its report."""

import os
import sys
import textwrap
import time
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch
from torch import Tensor

from .._common.text import text_table
from .._metric_state import ranks

_LIBRARIES = ("torchmetrics", "torchmetrics_lite", "torch", "copy")
_MOST_NUMBERS = 4  # of a result, in the report


@dataclass
class Place:
    """All metrics of one class that one line has made, with their copies. Or one line's calls of a function."""

    name: str
    where: str
    batches: int = 0
    their_seconds: float = 0
    our_seconds: float = 0
    compared: int = 0
    differing: int = 0
    difference: str = ""  # the latest, but that of a whole stream before that of a batch
    is_of_a_stream: bool = False
    obstacle: str = ""  # why it has no twin, or why its twin has failed

    def compare(self, theirs: Any, ours: Any, reason: str | None, is_of_a_stream: bool) -> None:
        self.compared += 1
        if _are_alike(theirs, ours):
            return
        self.differing += 1
        if is_of_a_stream or not self.is_of_a_stream:
            why = f'Likely "{reason}"' if reason else "For the reason, see"
            values = f"{_shown(theirs)} would be {_shown(ours)}{'' if is_of_a_stream else ' for one batch'}"
            self.difference, self.is_of_a_stream = f"{values}. {why} in docs/switching.md.", is_of_a_stream

    def verdict(self) -> str:
        if self.differing:
            return f"{self.differing:,} of {self.compared:,} results differ: {self.difference} {self.obstacle}".strip()
        return self.obstacle or ("The same results." if self.compared else "No result could be compared.")


def _tensors_in(result: Any) -> list[Tensor]:
    if isinstance(result, dict | list | tuple):
        return [x for part in (result.values() if isinstance(result, dict) else result) for x in _tensors_in(part)]
    return [torch.as_tensor(result).detach().cpu().double().flatten()]


def _are_alike(theirs: Any, ours: Any) -> bool:
    """But for the rounding of sums in float32."""
    first, second = _tensors_in(theirs), _tensors_in(ours)
    return len(first) == len(second) and all(
        a.shape == b.shape and torch.allclose(a, b, rtol=1e-4, atol=1e-6, equal_nan=True) for a, b in zip(first, second)
    )


def _shown(result: Any) -> str:
    numbers = [number for tensor in _tensors_in(result) for number in tensor[: _MOST_NUMBERS + 1].tolist()]
    text = ", ".join(f"{number:.5g}" for number in numbers[:_MOST_NUMBERS]) + ", ..." * (len(numbers) > _MOST_NUMBERS)
    return text if len(numbers) == 1 else f"[{text}]"


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.1f} ms"


class Findings:
    def __init__(self) -> None:
        self.places: dict[tuple[str, str], Place] = {}
        self.rank = int(os.environ.get("RANK") or os.environ.get("SLURM_PROCID") or 0)
        self.their_seconds = 0.0  # in all their metrics, of which some call others
        self.own_seconds = 0.0  # that the audit has added to the run
        self._start = time.perf_counter()

    def note_rank(self) -> None:
        """The process group may be gone by the end."""
        if ranks.initialized():
            self.rank = ranks.own_rank()

    def place_of_caller(self, name: str) -> Place:
        """The nearest line that is the program's own."""
        frame: FrameType = sys._getframe()
        while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES:
            frame = frame.f_back
        path = os.path.abspath(frame.f_code.co_filename)
        folders = [os.path.abspath(folder) + os.sep for folder in (os.getcwd(), *sys.path)]
        homes = [folder for folder in folders if path.startswith(folder)]
        home = homes[0] if homes and "site-packages" not in path else max(homes, key=len, default="")
        where = f"{path.removeprefix(home)}:{frame.f_lineno}"
        return self.places.setdefault((name, where), Place(name, where))

    def report(self) -> str:
        used = sorted((x for x in self.places.values() if x.batches), key=lambda x: (not x.differing, -x.their_seconds))
        if not used:
            return "\ntorchmetrics_lite.audit: no metric of torchmetrics was given a batch in this process."
        cells = [["metric", "batches", "theirs", "ours"]]
        for place in used:
            ours = "-" if place.obstacle else _duration(place.our_seconds)
            cells.append([f"{place.name}, {place.where}", f"{place.batches:,}", _duration(place.their_seconds), ours])
        header, *rows = text_table(cells).splitlines()
        lines = [f"{row}  {place.verdict()}" for row, place in zip(rows, used)]
        return "\n".join(["", "torchmetrics_lite.audit", "", header, *lines, "", self._summary(used)])

    def _summary(self, used: list[Place]) -> str:
        run, twinned = time.perf_counter() - self._start - self.own_seconds, [x for x in used if not x.obstacle]
        theirs, ours = sum(x.their_seconds for x in twinned), sum(x.our_seconds for x in twinned)
        change = f"save {_duration(theirs - ours)}" if theirs >= ours else f"cost {_duration(ours - theirs)} more"
        return textwrap.fill(
            f"The run took {_duration(run)} without the audit, and its metrics {self.their_seconds / run:.1%} of that. "
            f"Switching the {len(twinned)} of {len(used)} that were timed on both would {change}, "
            f"and change the results of {sum(place.differing > 0 for place in used)}. "
            "Our times include the first call, which loads the kernels.",
            120,
        )
