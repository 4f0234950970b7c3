"""Whole runs with default settings, each in a new process, beside torchmetrics' defaults."""

import importlib
import json
import statistics
import subprocess
import sys
import time
import warnings
from typing import NamedTuple

import torch

from .timing import duration, header, row
from .workload import Workload

MODEL_SECONDS = 0.005  # The pause between two calls, in which a model would work.


class Run(NamedTuple):
    name: str
    task: str
    shape: tuple[int, ...]
    metrics: tuple[str, ...]
    epochs: int
    steps: int


_FIVE = ("Accuracy", "F1Score", "ConfusionMatrix", "binned AUROC", "CalibrationError")
RUNS = [
    Run("Accuracy, F1, matrix, binned AUROC and calibration", "Multiclass", (256, 100), _FIVE, 20, 300),
    Run("The same", "Multiclass", (256, 100), _FIVE, 2, 100),
    Run(
        "Multilabel F1, exact match and mAP",
        "Multilabel",
        (256, 20),
        ("F1Score", "ExactMatch", "AveragePrecision"),
        10,
        200,
    ),
    Run("Binary F1 and AUROC", "Binary", (256,), ("F1Score", "AUROC"), 10, 200),
    Run("Macro F1", "Multiclass", (256, 10), ("F1Score",), 10, 200),
    Run("Calibration error", "Binary", (256,), ("CalibrationError",), 10, 200),
    Run("Jaccard index", "Multiclass", (2, 19, 256, 256), ("JaccardIndex",), 4, 50),
    Run("Binary F1", "Binary", (30_000_000,), ("F1Score",), 1, 1),
]


def _collection(package, run):
    classes = importlib.import_module(f"{package}.classification")
    sizes = run.shape[1:2]
    members = [
        getattr(classes, run.task + name.removeprefix("binned "))(*sizes, **{"thresholds": 50} if " " in name else {})
        for name in run.metrics
    ]
    return importlib.import_module(package).MetricCollection(members)


def seconds_of_calls(package, run):
    """For each epoch, those of its updates, then of `compute` and `reset`."""
    metrics, epochs = _collection(package, run), []
    work = Workload(run.task, "", run.shape, logits=True)
    batches = [work.inputs(torch.device("cpu"), seed) for seed in range(min(run.steps, 8))]
    for _ in range(run.epochs):
        calls = [(metrics.update, batches[step % len(batches)]) for step in range(run.steps)]
        epochs.append([])
        for call, arguments in [*calls, (metrics.compute, ()), (metrics.reset, ())]:
            time.sleep(MODEL_SECONDS)
            start = time.perf_counter()
            call(*arguments)
            epochs[-1].append(time.perf_counter() - start)
    return epochs


def _in_new_process(package, index):
    return json.loads(subprocess.check_output([sys.executable, "-m", __name__, package, str(index)]))


def table(_device):
    ratios = "Times faster: worst epoch's step", "Last epoch's", "Whole run"
    header("In a new environment", "Metrics", "Batch", "Steps", "Longest call", *ratios)
    for index, run in enumerate(RUNS):
        ours, theirs = (_in_new_process(package, index) for package in ("torchmetrics_lite", "torchmetrics"))
        steps = [statistics.median(their[:-2]) / statistics.median(our[:-2]) for our, their in zip(ours, theirs)]
        whole = sum(map(sum, theirs)) / sum(map(sum, ours))
        sizes = " x ".join(f"{size:,}" for size in run.shape), f"{run.epochs * run.steps:,}"
        row(run.name, *sizes, duration(max(map(max, ours))), *(f"{x:.1f}" for x in (min(steps), steps[-1], whole)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    print(json.dumps(seconds_of_calls(sys.argv[1], RUNS[int(sys.argv[2])])))
