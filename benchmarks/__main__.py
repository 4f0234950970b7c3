"""Prints the benchmark's tables in Markdown."""

import argparse
import contextlib
import logging
import math
import platform
import time
import warnings
from pathlib import Path

import torch

from . import contenders, experience, races, workloads


def headline(device):
    races.table("Headline workloads", workloads.HEADLINE, device, goals=device.type == "cpu", rounds=15)


def large(device):
    races.table("Inputs of 256 MB or more", workloads.LARGE + workloads.LARGE_SWEEP, device, rounds=5)


def sweep(device):
    races.table("Sweep", workloads.SWEEP, device, rounds=5, turn=0.005)


def label_sets(device):
    races.table("Whole multilabel examples", workloads.LABEL_SETS, device, rounds=5, turn=0.005)


# In order of importance, as a run that is out of time drops the last.
PARTS = {part.__name__: part for part in (headline, large, experience.training_step, sweep, label_sets)}
PARTS |= {name: getattr(experience, name) for name in ("start_up", "threads", "memory", "billion", "intervals")}
ONLY_ON = {"large": "cuda", "threads": "cpu"}


def describe(device):
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    with contextlib.suppress(OSError, IndexError):
        return Path("/proc/cpuinfo").read_text().split("model name")[1].split("\n")[0].strip(":\t ") + ", one thread"
    return f"{platform.machine()}, one thread"


def run(parts, device, deadline):
    """Prints the parts' tables. No part starts after `deadline`, a time of `time.monotonic`."""
    print(f"\n## {describe(device)}: torch {torch.__version__}, Python {platform.python_version()}")
    if contenders.MISSING:
        print(f"\nNot installed, and so skipped: {', '.join(contenders.MISSING)}.")
    parts = [part for part in parts if ONLY_ON.get(part, device.type) == device.type]
    for index, part in enumerate(parts):
        if time.monotonic() > deadline:
            print(f"\nOut of time, and so skipped: {' '.join(parts[index:])}.")
            return
        PARTS[part](device)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="by default the CPU, then CUDA if there is a device")
    parser.add_argument(
        "--start-within", type=float, default=math.inf, metavar="SECONDS", help="skip the parts not started by then"
    )
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.start_within
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch finds no CUDA device")
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)!r}")
    warnings.filterwarnings("ignore", module="(?!torchmetrics_lite|benchmarks)")
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    for name in [arguments.device] if arguments.device else ["cpu"] + ["cuda"] * torch.cuda.is_available():
        run(arguments.parts or PARTS, torch.device(name), deadline)


if __name__ == "__main__":
    main()
