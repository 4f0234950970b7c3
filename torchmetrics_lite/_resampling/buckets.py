"""Which bucket a cluster, or a sample without one, falls into. Saved states rely on it, so it never changes."""

import functools
import hashlib
from typing import Any

import torch
from torch import Tensor

from .._common.devices import refuse_during_capture, transfer
from .._common.errors import InvalidInputError
from .._kernels import hashing
from .._kernels.hashing.options import Hash, offset_of
from .._kernels.hashing.reference import scrambled
from ..wrappers import _partitioned as parted

_PERIOD = 1 << 10  # rounds, after which the buckets of positions repeat


@functools.lru_cache(maxsize=16)
def _kept_hash(buckets: int, seed: int) -> Hash:
    return Hash(buckets, offset_of(seed))


def of_clusters(owner: str, cluster: Any, buckets: int, seed: int, device: torch.device) -> Tensor:
    if (names := parted.as_text(cluster)) is not None:
        digests = [hashlib.blake2b(str(name).encode(), digest_size=8).digest() for name in names]
        cluster = [int.from_bytes(digest, "little", signed=True) for digest in digests]
    ids = parted.one_per_sample(owner, "cluster", cluster, device)
    if ids.is_floating_point() and ids.numel():
        raise InvalidInputError(f"{owner}: cluster must hold integers or text, but has dtype {ids.dtype}.")
    options = Hash(buckets, offset_of(seed)) if torch.compiler.is_compiling() else _kept_hash(buckets, seed)
    return hashing.KERNEL.run(options, ids.long().contiguous())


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
