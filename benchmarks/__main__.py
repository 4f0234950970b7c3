"""Prints the benchmark's tables in Markdown."""

import argparse
import contextlib
import logging
import math
import platform
import time
import warnings
from functools import partial
from pathlib import Path

import torch

from . import (
    answers,
    contenders,
    experience,
    new_environment,
    parted,
    races,
    start_up,
    tasks,
    tokens,
    values,
    workloads,
)

# The tables of workloads: a title, the rows, and how they are timed.
TABLES = {
    "headline": ("Headline workloads", workloads.HEADLINE, {"rounds": 15}),
    "everyday": ("Everyday calls", workloads.EVERYDAY, {"rounds": 15}),
    "large": ("Inputs of 256 MB or more", workloads.LARGE + workloads.LARGE_SWEEP, {"rounds": 5}),
    "families": ("Every family", workloads.FAMILIES, {"rounds": 5, "turn": 0.005}),
    "sweep": ("Sweep", workloads.SWEEP, {"rounds": 5, "turn": 0.005}),
}


def table(part, device, texts=("",)):
    """Prints the rows of a table whose names hold one of `texts`."""
    title, rows, timing = TABLES[part]
    if chosen := [work for work in rows if any(text.lower() in str(work).lower() for text in texts)]:
        races.table(title, chosen, device, **timing)


# In order of importance, as a run that is out of time drops the last.
PARTS = {
    "new_environment": new_environment.table,
    "headline": partial(table, "headline"),
    "large": partial(table, "large"),
    "tokens": tokens.table,
    "everyday": partial(table, "everyday"),
    "tasks": tasks.table,
    "values": values.table,
    "training_step": experience.training_step,
    "start_up": start_up.start_up,
    "families": partial(table, "families"),
    "sweep": partial(table, "sweep"),
    "threads": experience.threads,
    "memory": experience.memory,
    "billion": experience.billion,
    "intervals": experience.intervals,
    "parted": parted.tables,
    "answers": answers.table,
}
ONLY_ON = {"large": "cuda", "threads": "cpu", "new_environment": "cpu"}


def describe(device):
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    with contextlib.suppress(OSError, IndexError):
        return Path("/proc/cpuinfo").read_text().split("model name")[1].split("\n")[0].strip(":\t ") + ", one thread"
    return f"{platform.machine()}, one thread"


def run(parts, device, deadline, texts=None):
    """Prints the parts' tables. No part starts after `deadline`, a time of `time.monotonic`."""
    print(f"\n## {describe(device)}: torch {torch.__version__}, Python {platform.python_version()}")
    if contenders.MISSING:
        print(f"\nNot installed, and so skipped: {', '.join(contenders.MISSING)}.")
    parts = [part for part in parts if ONLY_ON.get(part, device.type) == device.type]
    for index, part in enumerate(parts):
        if time.monotonic() > deadline:
            print(f"\nOut of time, and so skipped: {' '.join(parts[index:])}.")
            return
        if texts is None:
            PARTS[part](device)
        elif part in TABLES:
            table(part, device, texts)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--only", action="append", metavar="TEXT", help="the workloads whose names hold it; repeatable")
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
    available = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    for name in [arguments.device] if arguments.device else available:
        run(arguments.parts or PARTS, torch.device(name), deadline, arguments.only)


if __name__ == "__main__":
    main()
