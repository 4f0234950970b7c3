"""Which bucket a cluster, or a sample without one, falls into. Saved states rely on it, so it never changes."""

import functools
import hashlib
from typing import Any

import torch
from torch import Tensor

from .._devices import refuse_during_capture, transfer
from .._errors import InvalidInputError
from . import parted

_PERIOD = 1 << 10  # rounds, after which the buckets of positions repeat


def _signed(bits: int) -> int:
    return (bits + 2**63) % 2**64 - 2**63


def _scrambled(numbers: Tensor, seed: int) -> Tensor:
    """31 well-mixed bits of each int64, by two rounds of multiplying and folding. Products wrap around."""
    mixed = (numbers + _signed((seed + 1) * 0x9E3779B97F4A7C15)) * _signed(0xD6E8FEB86659FD93)
    mixed = (mixed ^ (mixed >> 32 & 0xFFFFFFFF)) * _signed(0xD6E8FEB86659FD93)
    return mixed >> 33 & 0x7FFFFFFF


def of_clusters(owner: str, cluster: Any, buckets: int, seed: int, device: torch.device) -> Tensor:
    if (names := parted.as_text(cluster)) is not None:
        digests = [hashlib.blake2b(str(name).encode(), digest_size=8).digest() for name in names]
        cluster = [int.from_bytes(digest, "little", signed=True) for digest in digests]
    ids = parted.one_per_sample(owner, "cluster", cluster, device)
    if ids.is_floating_point() and ids.numel():
        raise InvalidInputError(f"{owner}: cluster must hold integers or text, but has dtype {ids.dtype}.")
    return _scrambled(ids.long(), seed) * buckets >> 31


@functools.lru_cache(maxsize=16)
def _pattern(buckets: int, seed: int, periods: int, device: torch.device) -> Tensor:
    """Each round of `buckets` positions has one in each bucket, in an order of its own."""
    refuse_during_capture(device)
    with torch.inference_mode(False):
        keys = _scrambled(torch.arange(_PERIOD * buckets, device="cpu"), seed).view(_PERIOD, buckets)
        pattern = keys.argsort(stable=True).flatten().to(torch.uint8 if buckets <= 256 else torch.int32)
        return transfer(pattern.repeat(periods), device)


def of_positions(first: int, samples: int, buckets: int, seed: int, device: torch.device) -> Tensor:
    period = _PERIOD * buckets
    periods = 1 << (samples // period + 1).bit_length()  # enough for a batch that starts anywhere in the first
    return _pattern(buckets, seed, periods, device)[first % period : first % period + samples]
