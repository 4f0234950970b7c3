"""Compiles kernels when they are worth it (see `warm_up`), and keeps Numba's disk cache of them sound.

Numba numbers a function's variants in an index file, and trusts what it reads. A lost index or a full disk can then
pair one variant with the code of another, and a damaged file fails in every later process. So here each variant is a
function of its own, named for all that its code depends on, and its files are used only if they match their checksum.
"""

import ast
import contextlib
import functools
import hashlib
import sys
import types
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding

from ..warm_up import pay_for_compiling

_PACKAGE = Path(__file__).parents[2]
_PROCESSOR = (
    numba.config.CPU_NAME or binding.get_host_cpu_name(),
    numba.config.CPU_FEATURES or binding.get_host_cpu_features().flatten(),
)


@functools.cache
def _imported_by(module: Path) -> list[Path]:
    """The files of this package that a module's top-level `from ... import` statements name."""
    named = []
    for statement in ast.parse(module.read_bytes()).body:
        if isinstance(statement, ast.ImportFrom):
            folder = module.parents[statement.level - 1] if statement.level else _PACKAGE.parent
            source = folder.joinpath(*(statement.module or "").split("."))
            named += [source.with_suffix(".py"), *(source / f"{alias.name}.py" for alias in statement.names)]
    return [path for path in named if path.is_relative_to(_PACKAGE) and path.is_file()]


@functools.cache
def _sources(module: Path) -> int:
    """A checksum of all that a module's kernels may be compiled from. Numba notices a change only in the module."""
    found = [module]
    for path in found:
        found += {imported for imported in _imported_by(path) if imported not in (*found, Path(__file__))}
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(found)))


class _Files:
    """Numba's files of one variant, and their checksum beside them."""

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._name = Path(folder), name
        self._seal = self._folder / f"{name}.crc"

    def _paths(self) -> list[Path]:
        return sorted(self._folder.glob(f"*.{self._name}-*.nb[ic]"))

    def _checksum(self) -> bytes:
        return b"%08x" % zlib.crc32(b"".join(path.read_bytes() for path in self._paths()))

    def discard_if_damaged(self) -> None:
        if not self._seal.exists() or self._seal.read_bytes() != self._checksum():
            for path in self._paths():
                path.unlink(missing_ok=True)

    def serve_this_python(self) -> bool:
        return any(f".py{sys.version_info.major}{sys.version_info.minor}" in path.name for path in self._paths())

    def seal(self) -> None:
        self._seal.write_bytes(self._checksum())


def _compile(function: Callable[..., Any], sources: int, signature: tuple[Any, ...]) -> Any:
    """Numba's dispatcher for this signature alone."""
    identity = repr((sources, numba.__version__, _PROCESSOR, signature))
    variant = types.FunctionType(function.__code__, function.__globals__)
    variant.__qualname__ = f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    try:
        compiled = numba.njit(variant, nogil=True, error_model="numpy", cache=True)
        files = _Files(compiled.stats.cache_path, variant.__qualname__)
        files.discard_if_damaged()
        if not files.serve_this_python():
            pay_for_compiling()
    except (RuntimeError, OSError):  # There is no folder to write to, or its files are not ours to read or remove.
        pay_for_compiling()
        return numba.njit([signature], nogil=True, error_model="numpy")(variant)
    with contextlib.suppress(OSError):  # A full disk only costs the next process time.
        compiled.compile(signature)
        if compiled.stats.cache_misses:
            files.seal()
    if not compiled.signatures:
        return numba.njit([signature], nogil=True, error_model="numpy")(variant)
    compiled.disable_compile()
    return compiled


class Kernel:
    """A function that Python calls and Numba compiles, once for each combination of its arguments' dtypes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._sources = _sources(Path(function.__globals__["__file__"]))  # Read now, as files may change later.
        self._variants: dict[tuple[Any, ...], Any] = {}
        self._sought: set[tuple[Any, ...]] = set()

    def variant(self, *arguments: Any) -> Any:
        dtypes = tuple([getattr(argument, "dtype", type(argument)) for argument in arguments])
        if (compiled := self._variants.get(dtypes)) is None:
            if dtypes in self._sought:  # It was not on the disk, and looking again costs more than a small batch.
                pay_for_compiling()
            self._sought.add(dtypes)
            signature = tuple(map(numba.typeof, arguments))
            compiled = self._variants.setdefault(dtypes, _compile(self._function, self._sources, signature))
        return compiled

    def entry_point(self, *arguments: Any) -> Any:
        """The compiled code for arguments like these. Calling it saves Numba's look at their types."""
        compiled = self.variant(*arguments)
        return compiled.get_overload(compiled.signatures[0])

    def __call__(self, *arguments: Any) -> Any:
        return self.variant(*arguments)(*arguments)
