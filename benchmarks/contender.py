"""The one interface through which every library is timed."""

import functools
from collections.abc import Callable
from typing import NamedTuple


class Contender(NamedTuple):
    update: Callable | None = None
    compute: Callable | None = None
    reset: Callable | None = None
    answer: Callable = lambda result: result  # the part of the result that all must agree on
    forward: Callable | None = None
    function: Callable | None = None

    def offers(self, call):
        return getattr(self, "update" if call == "epoch" else call) is not None

    def epoch(self, batches):
        self.reset()
        for batch in batches:
            self.update(*batch)
        return self.compute()

    def timed_call(self, call, batches):
        """A function of no arguments that makes a workload's call."""
        if call == "epoch":
            return functools.partial(self.epoch, batches)
        if call == "compute":
            self.epoch(batches)
            return self.compute
        return functools.partial(getattr(self, call), *batches[0])
