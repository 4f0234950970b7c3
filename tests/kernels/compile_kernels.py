"""Runs the CUDA launcher on a stand-in for the driver, and fails if a launched variant spills or loads narrowly.

Everything up to the launch is real: the public class, the plan, Triton's specialisation and its compiler. Nothing
runs, so the self-test of each variant is left out.
Run as `python -m tests.kernels.compile_kernels`, without TRITON_INTERPRET.
"""

import re
import subprocess
import tempfile
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from torchmetrics_lite import classification as c, use_backend
from torchmetrics_lite._kernels.triton_runtime import launcher

N = 1 << 20
# Each with the shape of its scores, their dtype, and whether they lie so that wide loads are possible.
VARIANTS = [
    (c.BinaryF1Score(), (N + 3,), torch.float32, True),
    (c.BinaryF1Score(ignore_index=-100), (N,), torch.bfloat16, True),
    (c.BinaryROC(200), (N,), torch.float32, True),
    (c.BinaryAUROC(thresholds="auto"), (N,), torch.float32, True),
    (c.BinaryGroupStatRates(4), (N,), torch.float64, True),
    (c.MulticlassF1Score(100), (4096, 100), torch.float32, True),
    (c.MultilabelF1Score(80, threshold=[0.5] * 80), (4096, 80), torch.float16, True),
    (c.MultilabelExactMatch(80), (4096, 80), torch.float32, True),
    (c.ClassificationReport("multilabel", num_labels=20, ignore_index=-1), (8, 20, 1024), torch.bfloat16, True),
    (c.MultilabelF1Score(1024, average="samples"), (4096, 1024), torch.float32, True),
    (c.MulticlassExactMatch(10, ignore_index=-100), (256, 10, 20), torch.float32, False),
    (c.MulticlassF1Score(10), (256, 10), torch.float32, False),
    (c.MulticlassF1Score(1000), (4096, 1000), torch.float32, True),
    (c.MulticlassF1Score(128_000), (64, 128_000), torch.bfloat16, True),
    (c.MulticlassAccuracy(1024, top_k=5), (4096, 1024), torch.float16, True),
    (c.MulticlassConfusionMatrix(19, ignore_index=255), (2, 19, 512, 512), torch.float32, True),
    (c.MulticlassAUROC(100, thresholds=200), (4096, 100), torch.float32, False),  # a thread for each class
    (c.BinaryLogLoss(), (N,), torch.float32, True),
    (c.MulticlassLogLoss(128_000, ignore_index=-100), (64, 128_000), torch.bfloat16, True),
    (c.MulticlassLogLoss(19, ignore_index=255), (2, 19, 512, 512), torch.float32, True),
    (c.MulticlassBrierScore(10), (4096, 10), torch.float32, True),
    (c.BinaryCalibrationError(), (N,), torch.float32, True),
    (c.MulticlassHingeLoss(1000, multiclass_mode="one-vs-all"), (4096, 1000), torch.float32, True),
]
WEIGHTED_VARIANTS = [
    (c.BinaryF1Score(), (N + 3,), torch.float32, True),
    (c.BinaryROC(200), (N,), torch.float32, True),
    (c.MultilabelF1Score(80), (4096, 80), torch.float32, True),
    (c.MulticlassF1Score(1000), (4096, 1000), torch.float32, True),
    (c.MulticlassConfusionMatrix(19, ignore_index=255), (2, 19, 512, 512), torch.bfloat16, True),
    (c.MulticlassAUROC(100, thresholds=200), (4096, 100), torch.float32, True),
]


class Driver:
    """Records launches. Each architecture is a device of its own, as Triton caches its kernels by device."""

    def __init__(self, target):
        self.launches, self.utils = [], self
        self.get_current_device = lambda: target.arch
        self.get_current_target = lambda: target
        self.get_active_torch_device = lambda: torch.device("cpu")
        self.get_current_stream = self.unload_module = lambda _: 0
        self.get_device_properties = lambda _: {"max_shared_mem": 160 << 10, "multiprocessor_count": 132}

    def load_binary(self, name, cubin, shared, device):
        if self.get_current_target().backend == "hip":
            return name, cubin, 0, 1, 1024  # A spill, which on CUDA would bring an option that ROCm refuses.
        with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
            file.write(cubin)
            file.flush()
            tool = triton.knobs.nvidia.cuobjdump.path
            usage = subprocess.check_output([tool, "--dump-resource-usage", file.name], text=True)
        registers, spilled = (int(re.search(rf"{name}:(\d+)", usage)[1]) for name in ("REG", "STACK"))
        return name, cubin, registers, spilled, 1024

    def launcher_cls(self, source, metadata):
        def launch(x, y, z, stream, cubin, packed, about, on_enter, on_exit, *arguments):
            (built,) = [k for k in source.fn.device_caches[self.get_current_device()][0].values() if k.src is source]
            named = dict(zip(source.fn.arg_names, arguments, strict=True))
            named = {name: x.data_ptr() if isinstance(x, torch.Tensor) else x for name, x in named.items()}
            self.launches.append(SimpleNamespace(built=built, arguments=named))

        return launch


def launched(metric, shape, dtype, driver):
    """The variant behind two updates, each of which must be one launch on the batch's own memory."""
    weighted = any(metric is variant[0] for variant in WEIGHTED_VARIANTS)
    spec, metric = metric._built_in.spec, metric.clone()
    spec.forget_plans()
    for _ in range(2):
        preds = torch.empty(shape, dtype=dtype)
        target = torch.empty((shape[0], *shape[2:]) if spec.multiclass else shape, dtype=torch.int64)
        driver.launches.clear()
        with use_backend("triton"):
            metric.update(
                preds, target, *[target] * bool(spec.groups), sample_weight=torch.ones(shape[0]) if weighted else None
            )
        (launch,) = driver.launches
        assert (launch.arguments["preds"], launch.arguments["target"]) == (preds.data_ptr(), target.data_ptr())
    return launch.built


def main(variants):
    launcher.adds_rightly = lambda *_: True
    triton.runtime.driver.set_active(driver := Driver(GPUTarget("hip", "gfx942", 64)))
    for metric, shape, dtype, _ in variants[::7]:
        assert launched(metric, shape, dtype, driver).asm["hsaco"]
        print(f"gfx942 {type(metric).__name__} {shape} {dtype}")
    triton.runtime.driver.set_active(driver := Driver(GPUTarget("cuda", 61, 32)))
    try:
        launched(*variants[0][:3], driver)
    except RuntimeError as refusal:
        print(refusal)
    faults = 0
    for architecture in (80, 90):
        triton.runtime.driver.set_active(driver := Driver(GPUTarget("cuda", architecture, 32)))
        for metric, shape, dtype, could_be_wide in variants:
            built = launched(metric, shape, dtype, driver)
            # An int64 target is loaded in 64-bit pairs, so only the scores can be behind 32-bit vectors.
            fills_four_words = len(shape) < 3 and dtype == torch.float32
            words = "v2.b64" if dtype == torch.float64 else "v4.b32" if fills_four_words else "v[24].b32"
            wide = bool(re.search(rf"ld\.global\S*\.{words}", built.asm["ptx"]))
            # A mask that is reshaped on its own may be reordered, and then no longer fits its values.
            unsafe = bool(re.search(r"tt\.reshape .*allow_reorder.*xi1,", built.asm["ttgir"]))
            found = f"{built.n_regs} registers, {built.n_spills} bytes spilled, {wide=}, {unsafe=}"
            print(f"sm_{built.metadata.target.arch} {type(metric).__name__} {shape} {dtype}: {found}")
            faults += built.n_spills > 0 or unsafe or (could_be_wide and not wide)
    return faults


if __name__ == "__main__":
    raise SystemExit(main(VARIANTS + WEIGHTED_VARIANTS))
