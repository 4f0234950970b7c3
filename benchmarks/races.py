"""Workloads against the fastest opponent, and against a plain read of their input."""

import torch

from . import contenders
from .timing import duration, header, least_read_bytes, plain_read, race, row


def _answer(contender, work, batches):
    if work.weighted:  # Not every opponent takes weights.
        batches = [(preds, target, torch.ones_like(weights)) for preds, target, weights in batches]
    result = contender.function(*batches[0]) if work.call == "function" else contender.epoch(batches)
    return torch.as_tensor(contender.answer(result)).double().cpu()


def entrants(work, batches, device):
    """We and the opponents, once they have given our answer, and the names of those that cannot run."""
    ours, opponents, failed = contenders.ours(work, device), contenders.peers(work, device), []
    want = _answer(ours, work, batches) if opponents else None
    for name, opponent in opponents.items():
        try:
            got = _answer(opponent, work, batches)
        except (RuntimeError, TypeError, ValueError):  # It lacks the dtype, the memory, or a C++ compiler.
            failed.append(name)
            continue
        # Peers break ties and round 16-bit scores in their own ways, and ignite has no mean over the classes seen.
        if name != "ignite" or not work.task or work.shape[0] >= 3 * work.classes:
            apart = (got - want).abs().sum() / want.abs().sum().clamp(min=1)
            assert got.shape == want.shape and apart < 0.01, f"{name} is {apart:.1%} off our answer on {work}"
    return {"ours": ours} | {name: one for name, one in opponents.items() if name not in failed}, failed


def measure(work, device, **timing):
    """Our time, the fastest opponent's name and time, a plain read's time if it is a limit, and those that fail."""
    batches = [work.inputs(device, seed) for seed in range(work.batches)]
    running, failed = entrants(work, batches, device)
    calls = {name: one.timed_call(work.call, batches) for name, one in running.items()}
    inputs = [tensor for batch in batches for tensor in batch]
    if work.call != "compute" and sum(x.nbytes for x in inputs) >= least_read_bytes(device):
        calls["read"], reads = plain_read(inputs)
    times = race(calls, device, **timing)
    ours = times.pop("ours")
    read_time = times.pop("read") / reads if "read" in times else None
    fastest = min(times, key=times.get, default=None)
    return ours, fastest, times.get(fastest), read_time, failed


def table(title, workloads, device, **timing):
    limit = "Share of copy bandwidth" if device.type == "cuda" else "Plain reads"
    header(title, "Workload", "Ours", "Opponent", "Times faster", limit)
    for work in workloads:
        try:
            ours, name, theirs, read, failed = measure(work, device, **timing)
        except torch.OutOfMemoryError:
            row(work, "out of memory", "", "", "")
            continue
        peer = (f"{duration(theirs)} ({name})" if name else "none") + "".join(f"; {one} fails" for one in failed)
        share = ""
        if read:
            share = f"{read / ours:.0%}" if device.type == "cuda" else f"{ours / read:.1f}"
        row(work, duration(ours), peer, f"{theirs / ours:.1f}" if name else "", share)
        if device.type == "cuda":
            torch.cuda.empty_cache()
