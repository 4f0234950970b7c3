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
        num_replicas: The number of ranks. By default, that of the process group.
        rank: This process's rank. By default, that in the process group.

    >>> [list(EvalSampler(range(5), num_replicas=2, rank=rank)) for rank in (0, 1)]
    [[0, 2, 4], [1, 3]]
    """

    def __init__(self, dataset: Any, num_replicas: int | None = None, rank: int | None = None) -> None:
        replicas = world_size() if num_replicas is None else num_replicas
        super().__init__(dataset, replicas, own_rank() if rank is None else rank, shuffle=False)
        self.total_size = len(dataset)
        self.num_samples = len(range(self.rank, self.total_size, replicas))

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.rank, self.total_size, self.num_replicas))
