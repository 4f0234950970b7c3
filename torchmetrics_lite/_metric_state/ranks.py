"""This process's place among the ranks of torch.distributed. Without any, it is rank 0 of 1."""

from typing import Any

import torch.distributed as dist


def initialized() -> bool:
    return dist.is_available() and dist.is_initialized()


def world_size(group: Any = None) -> int:
    return dist.get_world_size(group) if initialized() else 1


def own_rank(group: Any = None) -> int:
    """Within the group."""
    return dist.get_rank(group) if initialized() else 0


def first_rank(group: Any) -> int:
    """The group's lowest, among all ranks."""
    return dist.get_global_rank(group, 0) if group is not None and initialized() else 0
