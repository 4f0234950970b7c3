"""Compiles the CPU's loops into object files within the package. It needs Numba, but neither torch nor a C compiler.

    loops in Python --Numba--> LLVM IR --llvmlite--> an object file for each kernel, precision and processor

It works on several cores, and skips the kernels whose sources have not changed.
"""

import ast
import importlib
import importlib.metadata
import multiprocessing
import os
import platform
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

PACKAGE = Path(__file__).resolve().parent / "torchmetrics_lite"
KERNELS = PACKAGE / "_kernels"

# The `__init__` of the package and of each family imports torch, so empty modules take their place.
for _folder in (PACKAGE, KERNELS, *(path.parent for path in KERNELS.glob("*/__init__.py"))):
    _name = ".".join(_folder.relative_to(PACKAGE.parent).parts)
    sys.modules[_name] = ModuleType(_name)
    sys.modules[_name].__path__ = [str(_folder)]

# Numba only translates, whatever the user has set. Its own optimiser would work on each function again for each caller.
for _name in [name for name in os.environ if name.startswith("NUMBA_")]:
    del os.environ[_name]
os.environ["NUMBA_OPT"] = "0"

from llvmlite import binding  # noqa: E402

from torchmetrics_lite._kernels.numba_runtime import manifest  # noqa: E402

_V3 = ["avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"]
_V4 = [*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"]
IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
PROCESSORS = {"x86-64-v4": _V4, "x86-64-v3": _V3} if IS_X86 else {"generic": []}
C_LIBRARY = {"malloc", "free", "calloc", "exp", "log"}  # all that a kernel may call, beside LLVM's intrinsics
MOST_PROCESSES = 8  # Each translates the shared functions again, so more would gain little.


class Job(NamedTuple):
    source: str  # within KERNELS
    name: str
    precision: str | None


def imported_by(source: Path) -> list[Path]:
    """The files that a module's relative imports name."""
    statements = [node for node in ast.parse(source.read_bytes()).body if isinstance(node, ast.ImportFrom)]
    return [source.parents[x.level - 1] / f"{(x.module or '').replace('.', '/')}.py" for x in statements if x.level]


def sources_of(source: str) -> dict[str, int]:
    found = [KERNELS / source]
    for path in found:
        found += [imported for imported in dict.fromkeys(imported_by(path)) if imported not in found]
    names = sorted(path.relative_to(KERNELS).as_posix() for path in found)
    return {name: manifest.source_checksum(name) for name in names}


def module_of(source: str) -> ModuleType:
    return importlib.import_module("torchmetrics_lite._kernels." + source.removesuffix(".py").replace("/", "."))


def all_jobs() -> dict[str, Job]:
    """By their symbols. Kernels stand in the files `cpu_*.py`."""
    from torchmetrics_lite._kernels.numba_blocks.entry import Kernel

    jobs = [
        Job(source, name, precision)
        for source in sorted(path.relative_to(KERNELS).as_posix() for path in KERNELS.glob("*/cpu_*.py"))
        for name, kernel in vars(module_of(source)).items()
        if isinstance(kernel, Kernel)
        for precision in kernel.precisions
    ]
    return {manifest.symbol_of(job.name, job.precision): job for job in jobs}


def target_machine(processor: str) -> Any:
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(processor, opt=3, jit=True)


def optimise(module: Any, machine: Any, final: bool) -> None:
    """Two rounds give faster loops than one. The first leaves them rolled up and scalar, for the second to work on."""
    tuning = binding.create_pipeline_tuning_options(speed_level=3 if final else 1)
    tuning.loop_vectorization = tuning.loop_interleaving = tuning.loop_unrolling = final
    tuning.slp_vectorization = False
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)


def portable_module(callback: Any, symbol: str) -> Any:
    """With the callback as its only symbol, so that the optimiser drops all that cannot be reached."""
    module = binding.parse_assembly(callback.inspect_llvm())
    for value in (*module.functions, *module.global_variables):
        if value.name == callback.native_name:
            value.name = symbol
        elif not value.is_declaration:
            value.linkage = "internal"
    optimise(module, target_machine(list(PROCESSORS)[-1]), final=False)
    return module


def object_code(module: Any, symbol: str, processor: str) -> bytes:
    machine = target_machine(processor)
    optimise(module, machine, final=True)
    needed = {value.name for value in (*module.functions, *module.global_variables) if value.is_declaration}
    if foreign := sorted(name for name in needed - C_LIBRARY if not name.startswith("llvm.")):
        raise RuntimeError(f"{symbol} needs {', '.join(foreign)}. A kernel can neither make an array nor raise.")
    code: bytes = machine.emit_object(module)
    return code


def build(symbol: str, job: Job) -> manifest.Built:
    sources, kernel = sources_of(job.source), getattr(module_of(job.source), job.name)
    module, objects = portable_module(kernel.compile(job.precision), symbol), {}
    for processor in PROCESSORS:
        code = object_code(module.clone(), symbol, processor)
        manifest.object_file(symbol, processor).write_bytes(code)
        objects[processor] = zlib.crc32(code)
    print("built", symbol, flush=True)
    return manifest.Built(kernel.arguments, sources, objects)


def is_current(symbol: str, job: Job, built: manifest.Built) -> bool:
    files = {manifest.object_file(symbol, processor): checksum for processor, checksum in built.objects.items()}
    is_whole = all(path.is_file() and zlib.crc32(path.read_bytes()) == checksum for path, checksum in files.items())
    return is_whole and built.sources == sources_of(job.source)


def built_before(compiler: str) -> dict[str, manifest.Built]:
    try:
        earlier = manifest.read_manifest()
    except (OSError, ValueError, TypeError, KeyError):
        return {}
    return earlier.kernels if (earlier.machine, earlier.compiler) == (platform.machine(), compiler) else {}


def main() -> None:
    compiler = f"Numba {importlib.metadata.version('numba')}, build {zlib.crc32(Path(__file__).read_bytes()):08x}"
    jobs, earlier = all_jobs(), built_before(compiler)
    kernels = {name: built for name, built in earlier.items() if name in jobs and is_current(name, jobs[name], built)}
    wanted = [symbol for symbol in jobs if symbol not in kernels]
    manifest.BUILT.mkdir(exist_ok=True)
    pool = ProcessPoolExecutor(min(os.cpu_count() or 1, MOST_PROCESSES), multiprocessing.get_context("spawn"))
    try:
        kernels.update(zip(wanted, pool.map(build, wanted, [jobs[symbol] for symbol in wanted])))
    finally:  # What was built before a failure need not be built again.
        pool.shutdown(cancel_futures=True)
        manifest.write_manifest(manifest.Manifest(platform.machine(), PROCESSORS, compiler, kernels))
    listed = {manifest.object_file(symbol, name) for symbol, built in kernels.items() for name in built.objects}
    for path in set(manifest.BUILT.glob("*.o")) - listed:
        path.unlink()


if __name__ == "__main__":
    main()
