"""A twin of ours for each metric of theirs. Nothing that a twin does or raises reaches the program."""

import contextlib
import copy
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from .. import aggregation, classification, functional, regression, text
from .._common.errors import GroupWarnings
from .._interop.torchmetrics_compat import HOOKS, PACKAGE
from ..collections import MetricCollection
from .findings import Findings, Place
from .reasons import Clues, likely_reason

_DOMAINS = {"aggregation": aggregation, "classification": classification, "regression": regression, "text": text}
_OF_RANKS = ("sync_on_compute", "dist_sync_on_step", "process_group", "dist_sync_fn", "distributed_available_fn")
OTHER_DOMAIN = "It stays on torchmetrics, as this library does not have it."


class Call(NamedTuple):
    method: str
    args: Sequence[Any]
    kwargs: Mapping[str, Any]


def counterpart(theirs: Any) -> Any:
    """Our class or function of the same name in the same domain, or None."""
    package, *path = theirs.__module__.split(".")
    if package != PACKAGE or not _DOMAINS.keys() & path:
        return None
    homes = [functional] if "functional" in path else [_DOMAINS[name] for name in path if name in _DOMAINS]
    return getattr(homes[0], theirs.__name__.lstrip("_"), None)


def _obstacle_of(cls: type) -> str:
    """For a class without a counterpart."""
    users = [base for base in cls.__mro__ if not base.__module__.startswith((PACKAGE, "torch.", "abc", "builtins"))]
    base = next(base for base in cls.__mro__ if base.__module__.startswith(PACKAGE))
    if hooks := [hook for hook in HOOKS if any(hook in vars(own) for own in users)]:
        return f"It stays on torchmetrics, as it overrides the private {hooks[0]}."
    if base.__name__ != "Metric" and counterpart(base) is None:
        return OTHER_DOMAIN
    return "It is the program's own class, which has no twin. It can move, unless it reads raw states."


def seconds_now() -> float:
    """Once the device has done what it was given."""
    if torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing():
        torch.cuda.synchronize()
    return time.perf_counter()


@contextlib.contextmanager
def aside(findings: Findings, places: Sequence[Place]) -> Iterator[GroupWarnings]:
    """For the audit's own work. An error becomes a line in the report."""
    start, warned = time.perf_counter(), GroupWarnings()
    try:
        with warned.about(None), torch.no_grad():
            yield warned
    except Exception as error:
        for place in places:
            place.obstacle = (
                place.obstacle or f"Ours raised {type(error).__name__}: {' '.join(str(error).split()):.300}"
            )
    finally:
        findings.own_seconds += time.perf_counter() - start


def timed(function: Callable[..., Any], call: Call, places: Sequence[Place]) -> Any:
    """Metrics that share a pass share its time."""
    start = seconds_now()
    result = function(*call.args, **call.kwargs)
    seconds = seconds_now() - start
    for place in places:
        place.our_seconds += seconds / len(places)
    return result


class Twin:
    """It has no `metric` if there is no counterpart. It never syncs, so that it can make no rank wait."""

    def __init__(self, findings: Findings, cls: type, made: Call) -> None:
        self.findings, self.module, self.place = findings, cls.__module__, findings.place_of_caller(cls.__name__)
        self.metric: Any = None
        self.clues, self.batches = Clues(), 0  # since the last reset
        self.is_busy = self.is_in_collection = self.was_loaded = False
        with aside(findings, [self.place]):
            if (ours := counterpart(cls)) is None:
                self.place.obstacle = _obstacle_of(cls)
            else:
                keywords = {name: value for name, value in made.kwargs.items() if name not in _OF_RANKS}
                self.metric = ours(*made.args, **keywords, sync_on_compute=False)

    @property
    def is_alive(self) -> bool:
        return self.metric is not None and not self.place.obstacle

    def copied(self) -> "Twin":
        twin = copy.copy(self)
        twin.is_busy = twin.is_in_collection = False
        with aside(self.findings, [self.place]):
            twin.metric, twin.clues = copy.deepcopy((self.metric, self.clues))
        return twin

    def note_batch(self, call: Call) -> None:
        self.batches, self.place.batches = self.batches + 1, self.place.batches + 1
        if self.is_alive:
            self.clues.note((*call.args, *call.kwargs.values()))

    def compare(self, theirs: Any, ours: Any, warned: GroupWarnings, is_of_a_stream: bool) -> None:
        said = " ".join(warned.groups_by_message)
        reason = likely_reason(self.place.name, self.module, self.metric, self.clues, said)
        self.place.compare(theirs, ours, reason, is_of_a_stream)

    def follow(self, theirs: Any, call: Call, result: Any) -> None:
        """Does what their metric has just done."""
        with aside(self.findings, [self.place]) as warned:
            if call.method == "reset":
                self.clues, self.batches, self.was_loaded = Clues(), 0, False
            elif call.method != "compute":
                self.note_batch(call)
            if not self.is_alive:
                return
            ours = timed(getattr(self.metric, call.method), call, [self.place])
            if call.method == "forward" and not theirs.dist_sync_on_step:
                self.compare(result, ours, warned, False)
            if call.method == "compute" and self._has_seen_all_of(theirs):
                self.compare(_of_this_rank(theirs, result), ours, warned, True)

    def _has_seen_all_of(self, theirs: Any) -> bool:
        """Not if its state was loaded, merged or set in any other way than by batches."""
        return bool(theirs._update_count == self.batches and not (self.was_loaded or theirs._is_synced))


def _of_this_rank(theirs: Any, result: Any) -> Any:
    """The class's own `compute` neither syncs nor keeps its result."""
    is_shared = torch.distributed.is_available() and torch.distributed.is_initialized() and theirs._update_count
    return type(theirs).compute(theirs) if is_shared else result


class TwinCollection:
    """Ours, of the twins of one collection's members. They take each batch together, as they would after a switch."""

    def __init__(self, twins: Mapping[str, Twin]) -> None:
        self.twins = twins
        self._collection: MetricCollection | None = None

    def follow(self, findings: Findings, call: Call, results: Mapping[int, Any]) -> None:
        """`results` has those of their members' `forward`, by the id of each one's twin."""
        alive = {name: twin for name, twin in self.twins.items() if twin.is_alive}
        places = [twin.place for twin in alive.values()]
        with aside(findings, places) as warned:
            for twin in self.twins.values():
                twin.note_batch(call)
            if not alive:
                return
            if self._collection is None or len(self._collection) != len(alive):
                self._collection = MetricCollection({name: twin.metric for name, twin in alive.items()})
            ours = timed(getattr(self._collection, call.method), call, places)
            for name, twin in alive.items():
                if call.method == "forward" and name in ours and id(twin) in results:
                    twin.compare(results[id(twin)], ours[name], warned, False)
