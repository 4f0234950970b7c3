"""Notices that every rank has counted the same rows, as they do after a gather of the predictions."""

import math
from typing import Any

import torch
from torch import Tensor

from .._common.devices import concatenate
from .._common.errors import InvalidInputError
from .._kernels.batch import TABLE
from .._kernels.tally import COUNTED, TALLY
from .metric_state import MetricState
from .ranks import world_size
from .slots import Values, combine

_MANY_ROWS = 100
_MOST_CHANCE = 0.002  # that ranks with rows of their own hold the same counts


def _is_repeated(own: Any, whole: Any, reduction: Any, ranks: int) -> bool:
    if isinstance(own, list):
        own, whole = (concatenate(x) if isinstance(x, list) and x else torch.as_tensor(x) for x in (own, whole))
        reduction = "cat"
    if not isinstance(own, Tensor):
        return False
    repeated = combine(reduction, [own.to(whole.device)] * ranks)
    if repeated.shape != whole.shape or not whole.is_floating_point():
        return torch.equal(repeated, whole)
    return torch.allclose(repeated.double(), whole.double(), rtol=1e-12, atol=0, equal_nan=True)


def _could_be_chance(own: Values, ranks: int) -> bool:
    """Kept rows and sums of fractions are never equal by chance. Of counts, the larger half may be so by design."""
    if any(isinstance(state, list) and state for state in own.values()):
        return False
    states = [state[TALLY:] if name == TABLE else state for name, state in own.items() if isinstance(state, Tensor)]
    numbers = torch.cat([state.flatten().cpu().double() for state in states]).abs()
    if ((numbers * 1024).frac() > 0).any():
        return False
    counts = numbers[numbers.isfinite() & (numbers >= 1)]
    counts = counts.unique() if len(counts.unique()) < 3 else counts.sort().values
    log_chance = -0.5 * (ranks - 1) * (4 * math.pi * counts[: len(counts) // 2]).log().sum()
    return bool(log_chance > math.log(_MOST_CHANCE))


def refuse_rows_of_every_rank(state: MetricState, synced: Values) -> None:
    """`synced` is the state of all ranks. No rank has to be asked: it is then this rank's own, that many times."""
    store, ranks = state.local or state.store, world_size(state.options.process_group)
    if synced is store.values or ranks < 2 or TABLE not in synced or store.values[TABLE][COUNTED] < _MANY_ROWS:
        return
    if not all(
        _is_repeated(store.values.get(name), whole, store.slots[name].reduction, ranks)
        for name, whole in synced.items()
    ):
        return
    if not _could_be_chance(store.values, ranks):
        problem = "every rank holds the same rows, as after a gather, so an interval or a test would be too sure"
        raise InvalidInputError(f"{state.owner}: {problem}. Set sync_on_compute=False, or give each row to one rank.")
