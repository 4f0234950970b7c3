"""What `ByGroup` and `Resampled` cost beside the plain metric."""

from dataclasses import replace
from functools import partial

import torch

from torchmetrics_lite import ByGroup, MeanMetric, Resampled, classification

from .timing import duration, header, race, row
from .workload import Workload
from .workloads import BINARY, BINNED, LABELS, MACRO, PIXELS, M

GROUPS, CLUSTER_SIZE = 50, 6
UPDATES = [replace(BINARY, shape=(256,)), BINARY, replace(MACRO, shape=(256, 10)), MACRO, PIXELS, LABELS, BINNED]
UPDATES += [Workload("", "MeanMetric", (rows,)) for rows in (256, M)]
INTERVALS = [
    Workload("Binary", "F1Score", (10_000,)),
    Workload("Multiclass", "F1Score", (10_000, 10), logits=True),
    Workload("Multiclass", "AUROC", (10_000, 10), logits=True),
]


def _plain(work):
    if work.metric == "MeanMetric":
        return MeanMetric(compute_with_cache=False)
    classes = [] if work.task == "Binary" else [work.classes]
    return getattr(classification, work.task + work.metric)(*classes, **work.arguments, compute_with_cache=False)


def updates(device):
    columns = f"`ByGroup`, {GROUPS} groups", "`Resampled`", "With `cluster`"
    header("By group and resampled, in plain updates", "Workload", "Plain", *columns)
    for work in UPDATES:
        inputs, samples = work.inputs(device), work.shape[0]
        groups = torch.randint(GROUPS, (samples,), generator=torch.Generator().manual_seed(1)).to(device)
        cluster = torch.arange(samples, device=device) // CLUSTER_SIZE
        calls = {
            "plain": partial(_plain(work).update, *inputs),
            "by group": partial(ByGroup(_plain(work), GROUPS).update, *inputs, groups=groups),
            "resampled": partial(Resampled(_plain(work)).update, *inputs),
            "clustered": partial(Resampled(_plain(work)).update, *inputs, cluster=cluster),
        }
        plain, *wrapped = race(calls, device, rounds=15).values()
        row(work, duration(plain), *(f"{seconds / plain:.1f}" for seconds in wrapped))


def intervals(device):
    header("Intervals of `Resampled` on 10,000 rows", "Metric", "Classes", "Time")
    for work in INTERVALS:
        metric = Resampled(_plain(work))
        metric.update(*work.inputs(device))
        (seconds,) = race({"interval": metric.confidence_interval}, device).values()
        row(work.task + work.metric, max(work.classes, 2), duration(seconds))


def tables(device):
    updates(device)
    intervals(device)
