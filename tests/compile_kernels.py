"""Compiles the Triton variants that the launchers choose, without a GPU, and fails on a spill or a narrow load.

Run as `python -m tests.compile_kernels`, without TRITON_INTERPRET.
"""

import re
import subprocess
import tempfile

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import create_function_from_signature

from torchmetrics_lite import classification as c
from torchmetrics_lite._kernels import cuda

N = 1 << 20
# Each with the shape of its scores, their dtype, and whether they lie so that wide loads are possible.
VARIANTS = [
    (c.BinaryF1Score(), (N + 3,), torch.float32, True),
    (c.BinaryF1Score(ignore_index=-100), (N,), torch.bfloat16, True),
    (c.BinaryROC(200), (N,), torch.float32, True),
    (c.BinaryAUROC(thresholds="auto"), (N,), torch.float32, True),
    (c.BinaryGroupStatRates(4), (N,), torch.float64, True),
    (c.MulticlassF1Score(100), (4096, 100), torch.float32, False),
    (c.MultilabelF1Score(80, threshold=[0.5] * 80), (4096, 80), torch.float16, True),
    (c.MultilabelExactMatch(80), (4096, 80), torch.float32, True),
    (c.MulticlassF1Score(10), (256, 10), torch.float32, False),
    (c.MulticlassF1Score(1000), (4096, 1000), torch.float32, False),
    (c.MulticlassF1Score(128_000), (64, 128_000), torch.bfloat16, True),
    (c.MulticlassAccuracy(1024, top_k=5), (4096, 1024), torch.float16, True),
    (c.MulticlassConfusionMatrix(19, ignore_index=255), (2, 19, 512, 512), torch.float32, True),
    (c.MulticlassAUROC(100, thresholds=200), (4096, 100), torch.float32, False),
]


def build(metric, shape, dtype, architecture, limit):
    job = metric._job
    preds = torch.empty(shape, dtype=dtype)
    target = torch.empty((shape[0], *shape[2:]) if job.multiclass else shape, dtype=torch.int64)
    groups = target if job.groups else None
    kernel, _, arguments, warps = cuda.plan(job, preds, target, groups, processors=132)
    gpu = GPUTarget("cuda", architecture, 32)
    backend = make_backend(gpu)
    # Triton's own binder, so that alignment and arguments equal to 1 specialise as they do in a launch.
    bind = create_function_from_signature(kernel.signature, kernel.params, backend)
    tuning = {"num_warps": warps, "maxnreg": limit}
    bound, specialization, options = bind(preds, target, groups, target, **arguments, **tuning)
    options, signature, constants, attributes = kernel._pack_args(backend, options, bound, specialization, options)
    return triton.compile(ASTSource(kernel, signature, constants, attributes), target=gpu, options=vars(options))


def resources(built):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(built.asm["cubin"])
        file.flush()
        usage = subprocess.check_output(
            [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name], text=True
        )
    return [int(re.search(rf"{name}:(\d+)", usage)[1]) for name in ("REG", "STACK")]


def main():
    faults = 0
    for metric, shape, dtype, could_be_wide in VARIANTS:
        for architecture in (80, 90):
            for limit in cuda.REGISTER_LIMITS:
                registers, spilled = resources(built := build(metric, shape, dtype, architecture, limit))
                if not spilled:
                    break
            # An int64 target is loaded in 64-bit pairs, so only the scores can be behind 32-bit vectors.
            words = "v2.b64" if dtype == torch.float64 else "v4.b32" if len(shape) < 4 else "v[24].b32"
            wide = bool(re.search(rf"ld\.global\S*\.{words}", built.asm["ptx"]))
            # A mask that is reshaped on its own may be reordered, and then no longer fits its values.
            unsafe = bool(re.search(r"tt\.reshape .*allow_reorder.*xi1,", built.asm["ttgir"]))
            print(
                f"sm_{architecture} {type(metric).__name__} {shape} {dtype}: {registers=} {spilled=} {wide=} {unsafe=}"
            )
            faults += spilled > 0 or unsafe or (could_be_wide and not wide)
    return faults


if __name__ == "__main__":
    raise SystemExit(main())
