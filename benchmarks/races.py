"""Workloads against the fastest peer, and against a plain read of their input."""

import functools

import torch

from . import contenders
from .timing import duration, header, least_read_bytes, plain_read, race, row


def _call(contender, work, inputs):
    def epoch():
        contender.reset()
        contender.update(*inputs)
        return contender.compute()

    calls = {"update": contender.update, "forward": contender.forward}
    return (
        functools.partial(calls[work.call], *inputs)
        if work.call in calls
        else epoch
        if work.call == "epoch"
        else contender.compute
    )


def _answer(contender, inputs):
    contender.update(*inputs)
    return torch.as_tensor(contender.answer(contender.compute())).double().cpu()


def measure(work, device, **timing):
    """Our time, the fastest peer's name and time, a plain read's time if it is a limit, and the peers that fail."""
    inputs = work.inputs(device)
    entrants, failed = {"ours": contenders.ours(work, device)}, []
    want = _answer(entrants["ours"], inputs)
    for name, peer in contenders.peers(work, device).items():
        try:
            got = _answer(peer, inputs)
        except (RuntimeError, TypeError, ValueError):  # It lacks the dtype, or the memory.
            failed.append(name)
            continue
        # Peers break ties and round 16-bit scores in their own ways, and ignite has no mean over the classes seen.
        if name != "ignite" or work.shape[0] >= 3 * work.classes:
            apart = (got - want).abs().sum() / want.abs().sum().clamp(min=1)
            assert got.shape == want.shape and apart < 0.01, f"{name} is {apart:.1%} off our answer on {work}"
        entrants[name] = peer
    calls = {name: _call(one, work, inputs) for name, one in entrants.items()}
    if work.call != "compute" and sum(x.nbytes for x in inputs) >= least_read_bytes(device):
        calls["read"], reads = plain_read(inputs)
    times = race(calls, device, **timing)
    ours = times.pop("ours")
    read_time = times.pop("read") / reads if "read" in times else None
    fastest = min(times, key=times.get, default=None)
    return ours, fastest, times.get(fastest), read_time, failed


def table(title, workloads, device, goals=False, **timing):
    limit = "Share of copy bandwidth" if device.type == "cuda" else "Plain reads"
    header(title, "Workload", "Ours", "Fastest peer", "Times faster", *["Target"] * goals, limit)
    for work in workloads:
        try:
            ours, name, theirs, read, failed = measure(work, device, **timing)
        except torch.OutOfMemoryError:
            row(work, "out of memory", "", "", *[""] * goals, "")
            continue
        peer = (f"{duration(theirs)} ({name})" if name else "none") + "".join(f"; {one} fails" for one in failed)
        share = ""
        if read:
            share = f"{read / ours:.0%}" if device.type == "cuda" else f"{ours / read:.1f}"
        row(work, duration(ours), peer, f"{theirs / ours:.1f}" if name else "", *[work.goal] * goals, share)
        if device.type == "cuda":
            torch.cuda.empty_cache()
