"""Times contenders side by side, in turns, so that a busy machine slows them alike."""

import statistics
import time

import torch


def clock(device):
    """The time in seconds, once the device has done all that it was given."""
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def _seconds(call, repeats, device):
    """Time per call. On CUDA it includes the host's time to launch, as the queue starts empty."""
    if device.type == "cuda":
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda.synchronize()
        start.record()
        for _ in range(repeats):
            call()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3 / repeats
    start = clock(device)
    for _ in range(repeats):
        call()
    return (clock(device) - start) / repeats


def race(calls, device, rounds=7, turn=0.01):
    """The median time of each call. Each turn repeats a call for about `turn` seconds, after one untimed call."""
    first = {name: (call(), _seconds(call, 1, device))[1] for name, call in calls.items()}
    times = {name: [] for name in calls}
    for index in range(rounds):
        for name, call in calls.items():
            if first[name] < 30 * turn or index < 3:
                if first[name] < turn:
                    call()
                times[name].append(_seconds(call, max(1, int(turn / first[name])), device))
    return {name: statistics.median(found) for name, found in times.items()}


def least_read_bytes(device):
    """The size from which inputs are set against a plain read.

    Timing repeats a call on the same inputs. A GPU serves small ones from its L2 cache, which says nothing about its
    memory's bandwidth. On the CPU, a read of small inputs is mostly the cost of the call.
    """
    if device.type == "cuda":
        return max(256_000_000, 4 * torch.cuda.get_device_properties(device).L2_cache_size)
    return 2 << 20


def plain_read(inputs):
    """A call that reads the inputs' bytes and does next to nothing else, and its cost in reads."""
    stored = [torch.empty(0, dtype=torch.uint8, device=x.device).set_(x.untyped_storage()) for x in inputs]
    words = [raw[: len(raw) // 8 * 8].view(torch.int64) for raw in stored]
    if inputs[0].is_cuda:  # A copy moves each byte twice.
        copies = [torch.empty_like(source) for source in words]
        return lambda: [copy.copy_(source) for copy, source in zip(copies, words)], 2
    return lambda: [source.sum() for source in words], 1


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}".replace("1e+03", "1000")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
