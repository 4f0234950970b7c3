"""The benchmark's method, on a pretend GPU with a pretend clock. Nothing here is timed."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from benchmarks import __main__ as command, contenders, experience, races, timing, workloads

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
LARGE = workloads.LARGE + workloads.LARGE_SWEEP
MIB = 2**20


class PretendGpu:
    """Work is queued at no cost to the host, whose clock moves only when it waits for the queue."""

    def __init__(self):
        self.now = self.queued = 0.0
        self.L2_cache_size = 50 * MIB

    def launch(self, seconds):
        self.queued += seconds

    def synchronize(self, device=None):
        self.now, self.queued = self.now + self.queued, 0.0

    def event(self, enable_timing):
        event = SimpleNamespace(synchronize=self.synchronize)
        event.record = lambda: setattr(event, "time", self.now + self.queued)
        event.elapsed_time = lambda end: (end.time - event.time) * 1e3
        return event


@pytest.fixture
def gpu(monkeypatch):
    gpu = PretendGpu()
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: gpu.now))
    monkeypatch.setattr(torch.cuda, "synchronize", gpu.synchronize)
    monkeypatch.setattr(torch.cuda, "Event", gpu.event)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: gpu)
    gpu.launch(100)  # Earlier work, which no timer may count.
    return gpu


def test_a_race_times_the_devices_work(gpu):
    times = timing.race({"quick": lambda: gpu.launch(0.002), "slow": lambda: gpu.launch(0.5)}, CUDA)
    assert times == pytest.approx({"quick": 0.002, "slow": 0.5})


def test_the_share_of_a_step_is_that_of_the_devices_work(gpu):
    assert experience.share_of_step(lambda: gpu.launch(3), lambda *_: gpu.launch(1), None, CUDA) == 0.25


def test_the_training_step_table_reads_the_clock_that_waits(monkeypatch, capsys):
    ticks = iter([0, 9, 10] * 4)
    monkeypatch.setattr(experience, "clock", lambda device: next(ticks))
    monkeypatch.setattr(experience, "race", lambda calls, device: {"bare": 1.0})
    monkeypatch.setattr(contenders, "MISSING", contenders.PEERS)
    monkeypatch.setattr(contenders, "ours", lambda *_: SimpleNamespace(update=lambda *_: 0, forward=lambda *_: 0))
    experience.training_step(CPU, steps=1)
    assert capsys.readouterr().out.count("| 10.0% |  |") == 4


def test_a_first_update_is_timed_until_the_device_is_done(gpu, monkeypatch, capsys):
    monkeypatch.setattr(torch, "rand", lambda *_, **__: None)
    monkeypatch.setattr(torch, "ones", lambda *_, **__: torch.zeros(1))
    metric = SimpleNamespace(update=lambda *_: gpu.launch(2))
    exec(experience.first_update_program("metric", "256", CUDA), {"metric": metric})
    assert float(capsys.readouterr().out) == 2


@pytest.mark.parametrize(
    ("cache", "size", "call", "share"),
    [
        (50, 48, "update", ""),
        (50, 64, "update", ""),
        (4, 64, "update", ""),
        (128, 300, "update", ""),
        (50, 300, "update", "80%"),
        (50, 300, "compute", ""),
    ],
)
def test_only_inputs_far_beyond_the_cache_get_a_share_of_bandwidth(gpu, monkeypatch, capsys, cache, size, call, share):
    gpu.L2_cache_size = cache * MIB
    ours = contenders.Contender(lambda *_: gpu.launch(0.005), lambda: gpu.launch(0.005) or 1.0, None)
    monkeypatch.setattr(workloads.Workload, "inputs", lambda *_: [SimpleNamespace(nbytes=size * MIB)])
    monkeypatch.setattr(contenders, "ours", lambda *_: ours)
    monkeypatch.setattr(contenders, "peers", lambda *_: {})
    monkeypatch.setattr(races, "plain_read", lambda inputs: (lambda: gpu.launch(0.008), 2))
    races.table("", [replace(workloads.BINARY, call=call)], CUDA)
    assert capsys.readouterr().out.endswith(f"| 5 ms | none |  | {share} |\n")


def test_a_workload_too_large_for_the_card_is_named_and_the_rest_run(monkeypatch, capsys):
    def measure(work, device):
        if work is LARGE[0]:
            raise torch.OutOfMemoryError
        return 0.005, None, None, None, []

    monkeypatch.setattr(races, "measure", measure)
    races.table("", LARGE[:2], CUDA)
    printed = capsys.readouterr().out
    assert f"| {LARGE[0]} | out of memory |" in printed
    assert f"| {LARGE[1]} | 5 ms |" in printed


def test_every_large_workload_gets_a_share_on_a_card_with_50_mib_of_cache(gpu):
    for work in LARGE:
        scores = math.prod(work.shape)
        labels = scores // work.classes if work.task == "Multiclass" else scores
        assert scores * work.dtype.itemsize + labels * work.target_dtype.itemsize >= timing.least_read_bytes(CUDA), work


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("work", [work for work in LARGE if work.metric == "LogLoss"], ids=str)
def test_log_loss_agrees_with_the_torch_call_that_it_races(work):
    work = replace(work, shape=(200, *[5] * (len(work.shape) - 1)))
    inputs, ours, theirs = work.inputs(CPU), contenders.ours(work, CPU), contenders.peers(work, CPU)["torch"]
    for contender in (ours, theirs):
        contender.update(*inputs)
        contender.reset()
        contender.update(*inputs)
        contender.update(*inputs)
    assert float(ours.compute()) == pytest.approx(float(theirs.compute()), rel=1e-5)


def test_missing_peers_and_parts_out_of_time_are_skipped_and_named(monkeypatch, capsys):
    started = []
    monkeypatch.setattr(command, "PARTS", {name: lambda _, name=name: started.append(name) for name in command.PARTS})
    monkeypatch.setattr(command, "time", SimpleNamespace(monotonic=lambda: 100 * len(started)))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "A card")
    monkeypatch.setattr(contenders, "MISSING", ["torcheval", "ignite"])
    command.run(command.PARTS, CUDA, deadline=240)
    printed = capsys.readouterr().out
    assert started == ["headline", "large", "training_step"]
    assert "Out of time, and so skipped: sweep label_sets start_up memory billion intervals." in printed
    assert "Not installed, and so skipped: torcheval, ignite." in printed
    assert list(contenders.peers(workloads.BINARY, CPU)) == ["torchmetrics"]
