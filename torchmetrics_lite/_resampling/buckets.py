"""Which bucket a cluster, or a sample without one, falls into. Saved states rely on it, so it never changes."""

import functools
import hashlib
from typing import Any

import torch
from torch import Tensor

from .. import _kernels
from .._common.devices import CPU, refuse_during_capture, transfer
from .._common.errors import InvalidInputError
from ..wrappers import _partitioned as parted

_PERIOD = 1 << 10  # rounds, after which the buckets of positions repeat


def _signed(bits: int) -> int:
    return (bits + 2**63) % 2**64 - 2**63


_FACTOR = _signed(0xD6E8FEB86659FD93)


def _offset(seed: int) -> int:
    return _signed((seed + 1) * 0x9E3779B97F4A7C15)


def _mixed(numbers: Tensor, offset: int) -> Tensor:
    """31 well-mixed bits of each int64, by two rounds of multiplying and folding. Products wrap around."""
    mixed = (numbers + offset) * _FACTOR
    mixed = (mixed ^ (mixed >> 32 & 0xFFFFFFFF)) * _FACTOR
    return mixed >> 33 & 0x7FFFFFFF


# Inductor assumes that integers never wrap around, so a compiled step calls the hash as an operator of its own.
if not hasattr(torch.ops.torchmetrics_lite, "mixed"):
    torch.library.define("torchmetrics_lite::mixed", "(Tensor numbers, int offset) -> Tensor")
    torch.library.impl("torchmetrics_lite::mixed", "default", _mixed)


def _scrambled(numbers: Tensor, seed: int) -> Tensor:
    mix = torch.ops.torchmetrics_lite.mixed if torch.compiler.is_compiling() else _mixed
    scrambled: Tensor = mix(numbers, _offset(seed))
    return scrambled


def of_clusters(owner: str, cluster: Any, buckets: int, seed: int, device: torch.device) -> Tensor:
    offset = _offset(seed)
    if device == CPU and (found := _kernels.hash_into_buckets(cluster, offset, _FACTOR, buckets)) is not None:
        return found  # The ids needed no checks, which for a small batch cost more than the hash.
    if (names := parted.as_text(cluster)) is not None:
        digests = [hashlib.blake2b(str(name).encode(), digest_size=8).digest() for name in names]
        cluster = [int.from_bytes(digest, "little", signed=True) for digest in digests]
    ids = parted.one_per_sample(owner, "cluster", cluster, device)
    if ids.is_floating_point() and ids.numel():
        raise InvalidInputError(f"{owner}: cluster must hold integers or text, but has dtype {ids.dtype}.")
    ids = ids.long().contiguous()
    found = _kernels.hash_into_buckets(ids, offset, _FACTOR, buckets)
    return _scrambled(ids, seed) * buckets >> 31 if found is None else found


def _in_rounds(rounds: Tensor, buckets: int, seed: int) -> Tensor:
    """Each round of `buckets` positions has one in each bucket, in an order of its own."""
    positions = rounds[:, None] % _PERIOD * buckets + torch.arange(buckets, device=rounds.device)
    return _scrambled(positions, seed).argsort(stable=True).flatten()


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
