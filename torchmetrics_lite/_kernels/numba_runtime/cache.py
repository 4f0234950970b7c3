"""Loads kernels or has them compiled (see `warm_up`), and keeps Numba's disk cache of them sound.

Numba numbers a function's variants in an index file, and trusts what it reads. A lost index or a full disk can then
pair one variant with the code of another, and a damaged file fails in every later process. So here each variant is a
function of its own, named for all that its code depends on, and its files are used only if they match their checksum.
"""

import ast
import contextlib
import functools
import hashlib
import math
import pickle
import sys
import time
import types
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding

from .. import warm_up
from . import background

_PACKAGE = Path(__file__).parents[2]
_FLAGS = {"nogil": True, "error_model": "numpy"}
_NO_CACHE = RuntimeError, OSError  # There is no folder to write to, or its files are not ours to read or remove.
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
def _sources(module: Path) -> tuple[int, float]:
    """A checksum of all that a module's kernels may be compiled from, and the date by which Numba would recompile."""
    found = [module]
    for path in found:
        found += {imported for imported in _imported_by(path) if imported not in (*found, Path(__file__))}
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(found))), module.stat().st_mtime


class _Cached:
    """One variant in Numba's disk cache, with the checksum of its files beside them. It raises without such a cache."""

    def __init__(self, function: Callable[..., Any], signature: tuple[Any, ...]) -> None:
        self._dispatcher, self._signature = numba.njit(function, cache=True, **_FLAGS), signature
        self._folder, self._name = Path(self._dispatcher.stats.cache_path), function.__qualname__
        self.seal = self._folder / f"{self._name}.crc"

    def _paths(self) -> list[Path]:
        return sorted(self._folder.glob(f"*.{self._name}-*.nb[ic]"))

    def _checksum(self) -> bytes:
        return b"%08x" % zlib.crc32(b"".join(path.read_bytes() for path in self._paths()))

    def is_whole(self) -> bool:
        return self.seal.exists() and self.seal.read_bytes() == self._checksum()

    def load_or_compile(self) -> Any:
        if not (was_whole := self.is_whole()):
            for path in self._paths():
                path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # A full disk only costs the next process time.
            self._dispatcher.compile(self._signature)
            if not was_whole:
                self.seal.write_bytes(self._checksum())
        if not self._dispatcher.signatures:
            raise OSError("The cache cannot be read.")
        self._dispatcher.disable_compile()
        return self._dispatcher


def _lock_file() -> Path:
    """The same for all processes that share a cache."""
    return Path(numba.njit(_lock_file, cache=True).stats.cache_path, "compiling.lock")


class Kernel:
    """A function that Python calls and Numba compiles, once for each combination of its arguments' dtypes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._sources = _sources(Path(function.__globals__["__file__"]))  # Read now, as files may change later.
        self._variants: dict[tuple[Any, ...], Any] = {}
        self._missed_at: dict[tuple[Any, ...], float] = {}

    def _named_for(self, signature: tuple[Any, ...]) -> Callable[..., Any]:
        function = self._function
        identity = repr((self._sources, numba.__version__, sys.implementation.cache_tag, _PROCESSOR, signature))
        variant = types.FunctionType(function.__code__, function.__globals__)
        variant.__qualname__ = f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        return variant

    def compile(self, signature: tuple[Any, ...]) -> Any:
        """Numba's dispatcher for this signature alone, however long that takes."""
        try:
            return _Cached(self._named_for(signature), signature).load_or_compile()
        except _NO_CACHE:
            return numba.njit([signature], **_FLAGS)(self._named_for(signature))

    def _load(self, signature: tuple[Any, ...]) -> Any:
        """None if the cache lacks it. Another process then compiles it, provided that there is a cache to fill."""
        try:
            if (cached := _Cached(self._named_for(signature), signature)).is_whole():
                return cached.load_or_compile()
            lock_file = _lock_file()
        except _NO_CACHE:
            return None
        job = self._function.__module__, self._function.__name__, pickle.dumps(signature)
        background.compiler().ask(job, cached.seal, lock_file, numba.config.CACHE_DIR)
        return None

    def variant(self, *arguments: Any) -> Any:
        dtypes = tuple([getattr(argument, "dtype", type(argument)) for argument in arguments])
        if (compiled := self._variants.get(dtypes)) is not None:
            return compiled
        if warm_up.may_wait():
            compiled = self.compile(tuple(map(numba.typeof, arguments)))
        elif time.perf_counter() >= self._missed_at.get(dtypes, -math.inf) + warm_up.PAUSE:
            self._missed_at[dtypes] = time.perf_counter()
            compiled = self._load(tuple(map(numba.typeof, arguments)))
        if compiled is None:
            raise warm_up.NotCompiledError
        return self._variants.setdefault(dtypes, compiled)

    def entry_point(self, *arguments: Any) -> Any:
        """The compiled code for arguments like these. Calling it saves Numba's look at their types."""
        compiled = self.variant(*arguments)
        return compiled.get_overload(compiled.signatures[0])

    def __call__(self, *arguments: Any) -> Any:
        return self.variant(*arguments)(*arguments)
