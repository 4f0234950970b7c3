"""A sampler that gives each sample to one rank."""

from collections.abc import Iterator
from typing import Any

from torch.utils.data import DistributedSampler

from ._metric_state.ranks import own_rank, world_size

__all__ = ["EvalSampler"]


class EvalSampler(DistributedSampler[int]):
    """Gives each sample to exactly one rank, in order. `DistributedSampler` pads with repeats, which moves a result.

    Ranks may get different numbers of batches, so a collective in every step (`dist_sync_on_step`, SyncBatchNorm in
    training mode, a DDP forward that broadcasts buffers) would hang. Without a process group it yields every sample.

    Args:
        dataset: Anything with a length. The sampler yields indices into it.
        num_replicas: The number of ranks. By default, that of the process group when the sampler is used.
        rank: This process's rank. By default, that in the process group.

    >>> [list(EvalSampler(range(5), num_replicas=2, rank=rank)) for rank in (0, 1)]
    [[0, 2, 4], [1, 3]]
    """

    def __init__(self, dataset: Any, num_replicas: int | None = None, rank: int | None = None) -> None:
        # The base class would look up the ranks now, and Lightning starts them after the loaders are made.
        self.dataset, self._num_replicas, self._rank = dataset, num_replicas, rank
        self.epoch, self.seed, self.shuffle, self.drop_last = 0, 0, False, False
        if num_replicas is not None and not 0 <= (rank or 0) < num_replicas:
            raise ValueError(f"EvalSampler: rank must lie from 0 to {num_replicas - 1}, but is {rank}.")

    @property
    def num_replicas(self) -> int:  # type: ignore[override]
        """The number of ranks."""
        return world_size() if self._num_replicas is None else self._num_replicas

    @property
    def rank(self) -> int:  # type: ignore[override]
        """This process's rank."""
        return own_rank() if self._rank is None else self._rank

    @property
    def total_size(self) -> int:  # type: ignore[override]
        """The samples of all ranks."""
        return len(self.dataset)  # type: ignore[arg-type]

    @property
    def num_samples(self) -> int:  # type: ignore[override]
        """The samples of this rank."""
        return len(self._indices())

    def _indices(self) -> range:
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(f"EvalSampler: rank must lie from 0 to {self.num_replicas - 1}, but is {self.rank}.")
        return range(self.rank, self.total_size, self.num_replicas)

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices())
