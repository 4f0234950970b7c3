"""Where the built kernels lie, and what they were built from. The build writes this, and `library.py` reads it."""

import json
import zlib
from pathlib import Path
from typing import NamedTuple

KERNELS = Path(__file__).parents[1]
BUILT = Path(__file__).with_name("built")
_MANIFEST = "manifest.json"


class Built(NamedTuple):
    """One kernel in one precision."""

    arguments: int
    sources: dict[str, int]  # checksums, by the path within KERNELS
    objects: dict[str, int]  # checksums, by the processor that each is for


class Manifest(NamedTuple):
    machine: str
    processors: dict[str, list[str]]  # with the features that each must have, the fastest first
    compiler: str  # all else that the object files depend on
    kernels: dict[str, Built]


def symbol_of(name: str, precision: str | None) -> str:
    return f"{name}_{precision}" if precision else name


def object_file(symbol: str, processor: str) -> Path:
    return BUILT / f"{symbol}.{processor}.o"


def source_checksum(source: str) -> int:
    """Whatever the line endings, which a checkout may change."""
    return zlib.crc32((KERNELS / source).read_text("utf-8").encode())


def read_manifest() -> Manifest:
    fields = json.loads((BUILT / _MANIFEST).read_text())
    return Manifest(**fields | {"kernels": {symbol: Built(*built) for symbol, built in fields["kernels"].items()}})


def write_manifest(manifest: Manifest) -> None:
    (BUILT / _MANIFEST).write_text(json.dumps(manifest._asdict()))
