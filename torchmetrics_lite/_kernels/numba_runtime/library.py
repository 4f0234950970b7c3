"""Loads a built kernel from its object file, at its first use. One that is stale or damaged never runs."""

import ctypes
import functools
import platform
import struct
import zlib
from collections.abc import Callable
from typing import Any

from llvmlite import binding

from .manifest import Manifest, object_file, read_manifest, source_checksum, symbol_of

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64)  # ctypes passes bytes by their address, and sooner if it is not told so.
_engines: list[Any] = []  # They own the machine code.


class UnusableKernelsError(RuntimeError):
    def __init__(self, reason: str) -> None:
        way_out = "Run `make kernels` in a clone, or else install the package again, with pip's --no-cache-dir."
        super().__init__(f"The CPU kernels {reason}. {way_out}")


@functools.cache
def _current_manifest() -> Manifest:
    try:
        manifest = read_manifest()
        sources = {source for built in manifest.kernels.values() for source in built.sources.items()}
        changed = [source for source, checksum in sources if source_checksum(source) != checksum]
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise UnusableKernelsError(f"are missing or damaged ({error})") from error
    if manifest.machine != platform.machine():
        raise UnusableKernelsError(f"were built for {manifest.machine}, not for {platform.machine()}")
    if changed:
        raise UnusableKernelsError(f"are older than their source, {min(changed)}")
    return manifest


@functools.cache
def usable_processor() -> str:
    """The fastest of the build's processors whose code runs here. It raises unless the kernels can be used."""
    processors = _current_manifest().processors
    present = binding.get_host_cpu_features() if any(processors.values()) else {}
    lacking = {name: [x for x in features if not present.get(x)] for name, features in processors.items()}
    if all(lacking.values()):
        needed = ", ".join(list(lacking.values())[-1])
        raise RuntimeError(
            f"The CPU kernels need a processor with {needed}. Set TORCHMETRICS_LITE_BACKEND=torch to do without them."
        )
    return next(name for name, features in lacking.items() if not features)


def _machine_code(symbol: str) -> bytes:
    built, processor = _current_manifest().kernels.get(symbol), usable_processor()
    path = object_file(symbol, processor)
    if built is None or not path.is_file() or zlib.crc32(code := path.read_bytes()) != built.objects[processor]:
        raise UnusableKernelsError(f"are missing or damaged ({path.name})")
    return code


@functools.cache
def load(name: str, precision: str | None = None) -> Callable[..., int]:
    """The kernel as a function of integers. It runs without the GIL."""
    symbol = symbol_of(name, precision)
    code = _machine_code(symbol)
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(jit=True)
    _engines.append(engine := binding.create_mcjit_compiler(binding.parse_assembly(""), machine))
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    function = _SIGNATURE(engine.get_function_address(symbol))
    pack = struct.Struct(f"{_current_manifest().kernels[symbol].arguments}q").pack
    return lambda *arguments: function(pack(*arguments))
