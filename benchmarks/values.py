"""Masks, scores of examples and regression."""

from dataclasses import replace
from functools import partial

import torch

import torchmetrics_lite as lite

from . import contenders
from .timing import duration, header, race, row
from .workload import Workload
from .workloads import BINARY, BINNED, LABELS, MACRO, PIXELS, M

MASKED = [replace(BINARY, shape=(256,)), BINARY, replace(MACRO, shape=(256, 10)), MACRO, PIXELS, LABELS, BINNED]
MASKED += [replace(MACRO, metric="LogLoss"), Workload("", "MeanMetric", (256,)), Workload("", "MeanMetric", (M,))]
FOUR = "MeanSquaredError", "MeanAbsoluteError", "R2Score", "PearsonCorrCoef"


def raced(name, ours, opponent, theirs, device, **timing):
    times = race({"ours": ours, "theirs": theirs}, device, **timing)
    peer = f"{duration(times['theirs'])} ({opponent})"
    row(name, duration(times["ours"]), peer, f"{times['theirs'] / times['ours']:.1f}")


def _update_selected(update, inputs, mask):
    if inputs[0].ndim > mask.ndim > 1:  # The classes of pixels have to come last.
        inputs = inputs[0].movedim(1, -1), inputs[1]
    update(*(tensor[mask] for tensor in inputs))


def masks(device, workloads=MASKED, **timing):
    for work in workloads:
        inputs = work.inputs(device)
        shape = inputs[-1].shape[:1] if work.task == "Multilabel" else inputs[-1].shape
        mask = (torch.rand(shape, generator=torch.Generator().manual_seed(1)) < 0.8).to(device)
        masked = partial(contenders.ours(work, device).update, *inputs, mask=mask)
        selected = partial(_update_selected, contenders.ours(work, device).update, inputs, mask)
        raced(f"{work}, `mask=`", masked, "ours on `preds[mask]`", selected, device, **timing)


def _pairs(shape, device):
    target = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    return (target + torch.randn(shape, generator=torch.Generator().manual_seed(1))).to(device), target.to(device)


def _four(package, shape, device):
    outputs = {"num_outputs": shape[1]} if len(shape) == 2 else {}
    metrics = {name: getattr(package, name)(**({} if name == "R2Score" else outputs)) for name in FOUR}
    return package.MetricCollection(metrics).to(device)


def regression(device, shapes=((256,), (4 * M,), (4096, 8)), **timing):
    import torchmetrics

    for shape in shapes:
        inputs, size = _pairs(shape, device), " x ".join(f"{length:,}" for length in shape)
        for call in ("update", "forward"):
            ours, theirs = (_four(package, shape, device) for package in (lite, torchmetrics))
            torch.testing.assert_close(ours(*inputs), theirs(*inputs), atol=1e-3, rtol=1e-3)
            ours, theirs = (partial(getattr(metrics, call), *inputs) for metrics in (ours, theirs))
            raced(f"four regression metrics `{call}`, {size}", ours, "torchmetrics", theirs, device, **timing)


def rank_correlation(device, rows=12_800, **timing):
    from scipy.stats import spearmanr

    inputs, metric = _pairs((rows,), device), lite.Resampled(lite.SpearmanCorrCoef(compute_with_cache=False))
    metric.update(*inputs)
    arrays = [tensor.cpu().numpy() for tensor in inputs]

    def thirty_values():
        return [spearmanr(*arrays) for _ in range(30)]

    name = f"SpearmanCorrCoef, an interval of {rows:,} rows"
    raced(name, metric.confidence_interval, "30 of SciPy's `spearmanr`", thirty_values, device, **timing)


def table(device):
    header("Masks and regression", "Workload", "Ours", "Opponent", "Times faster")
    masks(device, rounds=15)
    if "torchmetrics" not in contenders.MISSING:
        regression(device, rounds=15)
    rank_correlation(device)
