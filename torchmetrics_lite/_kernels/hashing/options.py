"""The hash that puts ids into buckets. Saved states rely on it, so it never changes."""

from dataclasses import dataclass

from ..options import Options


def _signed(bits: int) -> int:
    return (bits + 2**63) % 2**64 - 2**63


FACTOR = _signed(0xD6E8FEB86659FD93)


def offset_of(seed: int) -> int:
    return _signed((seed + 1) * 0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Hash(Options):
    buckets: int
    offset: int
