"""Which bucket a cluster, or a sample without one, falls into. Saved states rely on it, so it never changes."""

import functools
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .._common.devices import refuse_during_capture, transfer
from .._common.errors import InvalidInputError
from .._common.names import is_missing, key_of_name
from .._kernels import hashing
from .._kernels.hashing.options import Hash, offset_of
from .._kernels.hashing.reference import scrambled
from .._partitions.samples import names_in, one_per_sample
from .._statistics.columns import hashed, with_column
from .._statistics.name_index import as_int64

_PERIOD = 1 << 10  # rounds, after which the buckets of positions repeat


@functools.lru_cache(maxsize=16)
def _kept_hash(buckets: int, seed: int) -> Hash:
    return Hash(buckets, offset_of(seed))


def _as_int64(owner: str, cluster: Any) -> Any:
    """Ids that may hold text, or integers beyond int64. Each is taken alike, whatever else its batch holds."""
    if isinstance(cluster, Tensor):
        return cluster.view(torch.int64) if cluster.dtype == torch.uint64 else cluster
    names = names_in(owner, "cluster", cluster)
    if names.dtype.kind in "biu":
        return names.astype(np.int64, copy=False)
    items = names.ravel().tolist()
    for odd in (item for item in items if not isinstance(item, str | int) and is_missing(item)):
        problem = f"{with_column('cluster', cluster)} holds {odd!r}, a missing value"
        raise InvalidInputError(f"{owner}: {problem}. Drop such rows, or fill in an id.")
    ids = [as_int64(key if isinstance(key, int) else hashed(str(key))) for key in map(key_of_name, items)]
    return np.array(ids, np.int64).reshape(names.shape)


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
