"""Everything that is not an `update`, at its usual size and at ten times it."""

import importlib.util
import io
import os
import time
from functools import partial

import torch

import torchmetrics_lite as lite
from torchmetrics_lite import classification as c

from .timing import duration, header, row
from .values import raced


def _binary(rows, device, seed=0):
    target = torch.rand(rows, generator=torch.Generator().manual_seed(100)) < 0.3
    scores = (torch.randn(rows, generator=torch.Generator().manual_seed(seed)) + target).sigmoid()
    return scores.to(device), target.long().to(device)


def _fed(metric, *inputs, **keywords):
    metric.compute_with_cache = False
    metric.to(inputs[0].device).update(*inputs, **keywords)
    return metric


def _grouped(wrap, groups, rows_of_each, device):
    rows = groups * rows_of_each
    group = (torch.randperm(rows, generator=torch.Generator().manual_seed(5)) % groups).to(device)
    return _fed(wrap(groups), *_binary(rows, device), groups=group), group


def _auc_per_user(users, device, average="weighted"):
    return _grouped(lambda n: lite.ByGroup(c.BinaryAUROC(), n, average), users, 40, device)[0].compute


def _by_patient(patients, device):
    patient = torch.arange(4 * patients, device=device) // 4
    metric = lite.Resampled(c.BinaryAveragePrecision(), range(patients))
    return _fed(metric, *_binary(4 * patients, device), cluster=patient).confidence_interval


def _resampled(kind, rows, device, seed=0):
    return _fed(lite.Resampled(kind()), *_binary(rows, device, seed))


def _f1_by_group(groups, device):
    return _grouped(lambda n: lite.Resampled(lite.ByGroup(c.BinaryF1Score(), n)), groups, 100, device)[0]


def _by_class(classes, device, metric):
    target = torch.arange(20 * classes, device=device) % classes
    return _fed(metric, target.where(torch.arange(len(target), device=device) % 7 > 0, 0), target)


def _printing(classes, device):
    models = {name: _by_class(classes, device, c.MulticlassRecall(classes, average=None)) for name in "ab"}
    return lite.table(models).to_markdown


def _leaderboard(rows, device):
    return partial(
        lite.table, {str(seed): _resampled(c.BinaryF1Score, rows, device, seed) for seed in range(10)}, ranks=True
    )


def _drawing(metric):
    import matplotlib.pyplot as plt

    def draw():
        figure = metric.plot()[0]
        figure.savefig(io.BytesIO())
        plt.close(figure)

    return draw


def _saving_and_loading(rows, device):
    (metric := _fed(c.BinaryAUROC(), *_binary(rows, device))).persistent(True)

    def save_and_load():
        torch.save(metric.state_dict(), file := io.BytesIO())
        c.BinaryAUROC().load_state_dict(torch.load(io.BytesIO(file.getvalue())))

    return save_and_load


# What is timed, what grows, its usual size, and a function from a size and a device to the call.
JOBS = [
    ("AUC per user, its mean", "users of 40 rows", 10_000, _auc_per_user),
    ("AUC per user, each value", "users of 40 rows", 10_000, partial(_auc_per_user, average=None)),
    ("Interval of average precision", "listed patients of 4 rows", 10_000, _by_patient),
    ("Interval of AUROC", "rows", 100_000, lambda *x: _resampled(c.BinaryAUROC, *x).confidence_interval),
    (
        "Bootstrap of AUROC, 2,000 resamples",
        "rows",
        100_000,
        lambda *x: partial(_resampled(c.BinaryAUROC, *x).confidence_interval, method="bootstrap"),
    ),
    ("Intervals of F1 by group", "groups of 100 rows", 1000, lambda *x: _f1_by_group(*x).confidence_interval),
    ("`table` of F1 by group", "groups of 100 rows", 300, lambda *x: partial(lite.table, {"a": _f1_by_group(*x)})),
    (
        "`compare` of AUROC",
        "rows",
        100_000,
        lambda *x: partial(lite.compare, *(_resampled(c.BinaryAUROC, *x, i) for i in (0, 1))),
    ),
    ("Ranks of ten models", "rows", 10_000, _leaderboard),
    (
        "A report with intervals",
        "classes",
        100,
        lambda n, device: (
            _by_class(n, device, lite.Resampled(c.ClassificationReport("multiclass", n))).confidence_interval
        ),
    ),
    ("Printing a table", "classes", 1000, _printing),
    ("Picture of a ROC curve with its band", "rows", 10_000, lambda *x: _drawing(_resampled(c.BinaryROC, *x))),
    ("Picture of F1 by group", "groups of 100 rows", 300, lambda *x: _drawing(_f1_by_group(*x))),
    ("Saving and loading an exact curve", "rows", 1_000_000, _saving_and_loading),
]


def _best_time(call, device):
    """Of three, or the first if it is long."""
    times = []
    while len(times) < 3 and sum(times) < 1:
        start = time.perf_counter()
        call()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def growth(device, scale=1):
    header("Answers", "Job", "Usual size", "Time", "At ten times the size", "Growth")
    for name, unit, size, prepare in JOBS:
        prepare(max(size // 100, 10), device)()
        size = max(int(size * scale), 10)
        usual, large = (_best_time(prepare(n, device), device) for n in (size, 10 * size))
        row(name, f"{size:,} {unit}", duration(usual), duration(large), f"{large / usual:.1f}")


def against_polars(device, users=8000, **timing):
    """Polars takes its number of threads from POLARS_MAX_THREADS, when it is imported."""
    import polars as pl

    metric, user = _grouped(lambda n: lite.ByGroup(c.BinaryAUROC(), n, "weighted"), users, 40, device)
    scores, clicks = _binary(40 * users, "cpu")
    frame = pl.DataFrame({"user": user.cpu().numpy(), "score": scores.numpy(), "click": clicks.numpy()})

    def by_ranks():
        clicked, rank_sum = pl.col("click").sum(), (pl.col("score").rank() * pl.col("click")).sum()
        each = frame.group_by("user").agg(
            rows=pl.len(), area=(rank_sum - clicked * (clicked + 1) / 2) / (clicked * (pl.len() - clicked))
        )
        return each.drop_nans().select((pl.col("area") * pl.col("rows")).sum() / pl.col("rows").sum()).item()

    assert abs(metric.compute() - by_ranks()) < 1e-5
    header("AUC per user", "Workload", "Ours", "Opponent", "Times faster")
    raced(
        f"{users:,} users of 40 rows",
        metric.compute,
        f"Polars, {pl.thread_pool_size()} thread(s)",
        by_ranks,
        device,
        **timing,
    )


def table(device):
    if importlib.util.find_spec("polars"):
        os.environ.setdefault("POLARS_MAX_THREADS", "1")
        against_polars(device, rounds=15)
    growth(device)
