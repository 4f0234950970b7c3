"""Which bucket a cluster, or a sample without one, falls into. Saved states rely on it, so it never changes."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .._common.devices import refuse_during_capture, transfer
from .._common.errors import InvalidInputError
from .._kernels import hashing
from .._kernels.hashing.options import Hash, offset_of
from .._kernels.hashing.reference import scrambled
from .._partitions.samples import one_per_sample
from .._statistics.columns import hashed, is_integer, items_of, with_column

_PERIOD = 1 << 10  # rounds, after which the buckets of positions repeat


@functools.lru_cache(maxsize=16)
def _kept_hash(buckets: int, seed: int) -> Hash:
    return Hash(buckets, offset_of(seed))


def _as_int64(owner: str, cluster: Any) -> Any:
    """Ids that may hold text, or integers beyond int64. Each is taken alike, whatever else its batch holds."""
    if isinstance(cluster, Tensor):
        return cluster.view(torch.int64) if cluster.dtype == torch.uint64 else cluster
    if isinstance(cluster, np.ndarray) and cluster.dtype.kind in "biu":
        return cluster.astype(np.int64, copy=False)
    ids = []
    for item in items_of(cluster):
        if isinstance(item, str):
            ids.append(hashed(item))
        elif is_integer(item) or (isinstance(item, Tensor) and not item.is_floating_point()):
            ids.append(int(item) % 2**64)
        else:
            subject = f"{owner}: {with_column('cluster', cluster)}"
            raise InvalidInputError(f"{subject} must hold integers or text, but holds {item!r:.40}.")
    return np.array(ids, np.uint64).view(np.int64).reshape(np.shape(cluster) if ids else 0)


def of_clusters(owner: str, cluster: Any, buckets: int, seed: int, device: torch.device) -> Tensor:
    ids = one_per_sample(owner, "cluster", _as_int64(owner, cluster), device)
    if ids.dtype is not torch.int64:
        if ids.is_floating_point() and ids.numel():
            raise InvalidInputError(f"{owner}: cluster must hold integers or text, but has dtype {ids.dtype}.")
        ids = ids.long()
    options = Hash(buckets, offset_of(seed)) if is_dynamo_compiling() else _kept_hash(buckets, seed)
    return hashing.KERNEL.run(options, ids.contiguous())


def _in_rounds(rounds: Tensor, buckets: int, seed: int) -> Tensor:
    """Each round of `buckets` positions has one in each bucket, in an order of its own."""
    positions = rounds[:, None] % _PERIOD * buckets + torch.arange(buckets, device=rounds.device)
    return scrambled(positions, offset_of(seed)).argsort(stable=True).flatten()


@functools.lru_cache(maxsize=16)
def _pattern(buckets: int, seed: int, periods: int, device: torch.device) -> Tensor:
    refuse_during_capture(device)
    with torch.inference_mode(False):
        pattern = _in_rounds(torch.arange(_PERIOD, device="cpu"), buckets, seed)
        return transfer(pattern.to(torch.uint8 if buckets <= 256 else torch.int32).repeat(periods), device)


def of_positions(first: int | Tensor, samples: int, buckets: int, seed: int, device: torch.device) -> Tensor:
    """For the positions from `first` on. A compiled step leaves that in a tensor, which is not waited for."""
    if torch.compiler.is_compiling() or (isinstance(first, Tensor) and not first.is_cpu):
        first = transfer(first, device) if isinstance(first, Tensor) else first
        rounds = first // buckets + torch.arange(samples // buckets + 2, device=device)
        return _in_rounds(rounds, buckets, seed)[first % buckets + torch.arange(samples, device=device)]
    period = _PERIOD * buckets
    periods = 1 << (samples // period + 1).bit_length()  # enough for a batch that starts anywhere in the first
    start = int(first) % period
    return _pattern(buckets, seed, periods, device)[start : start + samples]
