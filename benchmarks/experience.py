"""What a user feels: the cost in a training step, with threads, in memory, and of the answers beyond `compute`."""

import statistics
from dataclasses import replace

import torch
from torch import nn

from torchmetrics_lite import classification as c

from . import contenders, workloads
from .timing import clock, duration, header, race, row
from .workload import Workload


def share_of_step(step, measure, target, device):
    """The share that `measure` takes of one training step. On CUDA neither one's work hides behind the other's."""
    start = clock(device)
    logits = step()
    middle = clock(device)
    measure(logits, target)
    end = clock(device)
    return (end - middle) / (end - start)


def training_step(device, steps=200):
    header("Six metrics in a training step", "Model", "Bare step", "Call", "Ours", "torchmetrics")
    convolutions = [
        nn.Conv2d(1, 16, 3, 2),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, 2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(1152, 10),
    ]
    models = {
        "MLP 784-256-10": [nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10)],
        "two-layer CNN": convolutions,
    }
    images, target = torch.rand(256, 1, 28, 28, device=device), torch.randint(10, (256,), device=device)
    for name, layers in models.items():
        model = nn.Sequential(*layers).to(device)
        optimizer = torch.optim.SGD(model.parameters(), 1e-3)

        def step(model=model, optimizer=optimizer):
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits := model(images), target).backward()
            optimizer.step()
            return logits.detach()

        bare = race({"bare": step}, device)["bare"]
        both = {"ours": contenders.ours(workloads.SIX, device)}
        both |= contenders.peers(replace(workloads.SIX, call="forward"), device)
        for call in ("update", "forward"):
            # Timed within the steps, where the metric's code and state have left the caches.
            shares = {key: [] for key in both}
            for _ in range(steps):
                for key, contender in both.items():
                    measure = getattr(contender, call)
                    shares[key].append(share_of_step(step, measure, target, device))
            medians = [f"{statistics.median(found):.1%}" for found in shares.values()]
            row(f"{name}, batch 256", duration(bare), f"`{call}`", *[*medians, ""][:2])


def threads(device):
    header("Threads", "Workload", "One thread", "Two threads")
    for work in (work for work in workloads.HEADLINE if torch.Size(work.shape).numel() > 100_000):
        inputs, ours = work.inputs(device), contenders.ours(work, device)

        def run(count, inputs=inputs, ours=ours, work=work):
            torch.set_num_threads(count)
            ours.update(*inputs)
            return work.call == "epoch" and (ours.compute(), ours.reset())

        row(
            work, *map(duration, race({count: lambda count=count: run(count) for count in (1, 2)}, device, 15).values())
        )
    torch.set_num_threads(1)


def _state_bytes(metric):
    states = metric.metric_state.values()
    return sum(
        x.untyped_storage().nbytes() for state in states for x in (state if isinstance(state, list) else [state])
    )


def memory(device):
    header("Memory and scaling", "What", "Measured")
    wide = c.MulticlassF1Score(250_000).to(device)
    row("State of macro F1 at 250,000 classes", f"{_state_bytes(wide) / 2**20:.1f} MiB")
    exact, inputs = c.BinaryAUROC(), replace(workloads.BINARY, shape=(4096,)).inputs(device)
    for _ in range(1000):
        exact.update(*inputs)
    row("Exact binary curve, per float32 sample", f"{_state_bytes(exact) / 4096e3:.2f} bytes")
    for metric in ("F1Score", "AUROC"):
        calls = {}
        for rows in (1_000_000, 10_000_000):
            work = Workload("Binary", metric, (rows,))
            ours, inputs = contenders.ours(work, device), work.inputs(device)
            calls[rows] = lambda ours=ours, inputs=inputs: (ours.reset(), ours.update(*inputs), ours.compute())
        few, many = race(calls, device).values()
        row(f"Binary{metric}, `update` and `compute`, 10M samples over 1M", f"{many / few:.1f} times the time")


def billion(device, total=10**9):
    header("Streaming with thresholds='auto'", "Scores", "Time in `update`", "State", "AUROC", "Bounds apart")
    metric, seconds, batch = c.BinaryAUROC(thresholds="auto").set_dtype(torch.float64), 0.0, min(total, 10**7)
    for index in range(-1, total // batch):
        target = torch.rand(batch, device=device) < 0.1
        scores = torch.randn(batch, device=device).add_(target, alpha=1.5)
        start = clock(device)
        metric.update(scores, target)
        seconds += clock(device) - start
        if index < 0:  # That one compiled the kernel.
            metric.reset()
            seconds = 0.0
    low, high = metric.bounds()
    truth = statistics.NormalDist().cdf(1.5 / 2**0.5)
    value = f"{metric.compute():.6f} (population: {truth:.6f})"
    row(f"{total:,}", duration(seconds), f"{_state_bytes(metric) / 2**20:.2f} MiB", value, f"{high - low:.1e}")


def intervals(device):
    header("95% intervals on 10,000 rows", "Metric", "Ours", "torchmetrics' BootStrapper, 1,000 resamples")
    for task, name, shape in (
        ("Binary", "F1Score", ()),
        ("Multiclass", "F1Score", (10,)),
        ("Binary", "AUROC", ()),
        ("Binary", "AveragePrecision", ()),
    ):
        metric, inputs = (getattr(c, task + name)(*shape), Workload(task, name, (10_000, *shape)).inputs(device))
        metric.update(*inputs)
        calls = {"ours": metric.confidence_interval}
        if task + name == "BinaryF1Score" and "torchmetrics" not in contenders.MISSING:
            import torchmetrics

            peer = torchmetrics.BootStrapper(torchmetrics.F1Score("binary", validate_args=False), 1000).to(device)
            calls["peer"] = lambda peer=peer, inputs=inputs: (peer.reset(), peer.update(*inputs), peer.compute())
        times = [*map(duration, race(calls, device).values()), ""]
        row(task + name, *times[:2])
