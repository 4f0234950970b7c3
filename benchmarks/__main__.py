"""Prints the benchmark's tables in Markdown."""

import argparse
import contextlib
import logging
import platform
import warnings
from pathlib import Path

import torch

from . import contenders, experience, races, workloads


def headline(device):
    on_cuda = device.type == "cuda"
    races.table(
        "Headline workloads", workloads.HEADLINE + workloads.LARGE * on_cuda, device, goals=not on_cuda, rounds=15
    )


def sweep(device):
    races.table(
        "Sweep", workloads.SWEEP + workloads.LARGE_SWEEP * (device.type == "cuda"), device, rounds=5, turn=0.005
    )


def label_sets(device):
    races.table("Whole multilabel examples", workloads.LABEL_SETS, device, rounds=5, turn=0.005)


PARTS = {part.__name__: part for part in (headline, sweep, label_sets)}
PARTS |= {
    name: getattr(experience, name)
    for name in ("training_step", "start_up", "threads", "memory", "billion", "intervals")
}


def describe(device):
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    with contextlib.suppress(OSError, IndexError):
        return Path("/proc/cpuinfo").read_text().split("model name")[1].split("\n")[0].strip(":\t ") + ", one thread"
    return f"{platform.machine()}, one thread"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="by default the CPU, then CUDA if there is a device")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)!r}")
    warnings.filterwarnings("ignore", module="(?!torchmetrics_lite|benchmarks)")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    for name in [arguments.device] if arguments.device else ["cpu"] + ["cuda"] * torch.cuda.is_available():
        device = torch.device(name)
        print(f"\n## {describe(device)}: torch {torch.__version__}, Python {platform.python_version()}")
        if contenders.MISSING:
            print(f"\nNot installed, and so skipped: {', '.join(contenders.MISSING)}.")
        for part in arguments.parts or PARTS:
            if part != "threads" or name == "cpu":
                PARTS[part](device)


if __name__ == "__main__":
    main()
