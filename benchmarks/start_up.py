"""The wait before a first result, each time in a new process."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile

import torchmetrics_lite

from .timing import duration, header, row

_IMPORTS = """
from time import perf_counter
start = perf_counter()
import torch
middle = perf_counter()
import torchmetrics_lite
print(middle - start, perf_counter() - middle)
"""


def _in_new_process(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, check=True, capture_output=True)
    return [float(word) for word in done.stdout.split()]


def first_results_program(device):
    """A program that prints the seconds from its first metric to the results of macro F1 and AUROC."""
    return f"""
import torch
from benchmarks.timing import clock
from torchmetrics_lite import classification

device = torch.device("{device}")
logits, target = torch.randn(256, 10, device=device), torch.arange(256, device=device) % 10
start = clock(device)
for metric in (classification.MulticlassF1Score(10), classification.MulticlassAUROC(10)):
    metric.update(logits, target)
    metric.compute()
print(clock(device) - start)
"""


def start_up(device):
    header("Start-up", "What", "Time")
    # An installed package has its bytecode, as torch does here.
    compileall.compile_dir(os.path.dirname(torchmetrics_lite.__file__), quiet=2)
    theirs, ours = map(statistics.median, zip(*(_in_new_process(_IMPORTS) for _ in range(5))))
    row("`import torchmetrics_lite`", f"{duration(ours)}, {ours / theirs:.1%} on top of importing torch")
    program, name = first_results_program(device), "First results of macro F1 and AUROC, 256 x 10"
    with tempfile.TemporaryDirectory() as cache:
        first, again = (duration(_in_new_process(program, TRITON_CACHE_DIR=cache)[0]) for _ in range(2))
    row(name, first if device.type == "cpu" else f"{first} with an empty kernel cache, {again} with a full one")
