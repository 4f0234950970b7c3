"""The benchmark's method, on a pretend GPU with a pretend clock. Nothing here is timed."""

import math
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from benchmarks import (
    __main__ as command,
    contenders,
    experience,
    new_environment,
    parted,
    races,
    start_up,
    timing,
    tokens,
    workloads,
)
from benchmarks.contender import Contender
from benchmarks.workload import Workload
from torchmetrics_lite import aggregation, classification, use_backend
from torchmetrics_lite._definitions import catalog
from torchmetrics_lite._definitions.definition import Definition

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


def test_first_results_are_timed_until_the_device_is_done(gpu, monkeypatch, capsys):
    metric = SimpleNamespace(update=lambda *_: gpu.launch(2), compute=lambda: gpu.launch(1))
    for name in ("randn", "arange"):
        monkeypatch.setattr(torch, name, lambda *_, **__: torch.zeros(1))
    for name in ("MulticlassF1Score", "MulticlassAUROC"):
        monkeypatch.setattr(classification, name, lambda _: metric)
    exec(start_up.first_results_program(CUDA), {})
    assert float(capsys.readouterr().out) == 6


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
    ours = Contender(lambda *_: gpu.launch(0.005), lambda: gpu.launch(0.005), lambda: None)
    monkeypatch.setattr(Workload, "inputs", lambda *_: [SimpleNamespace(nbytes=size * MIB)])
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
    inputs, ours, theirs = work.inputs(CPU), contenders.ours(work, CPU), contenders.peers(work, CPU)["cross_entropy"]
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
    assert started == ["headline", "large", "tokens"]
    skipped = "everyday tasks values training_step start_up families sweep memory billion intervals parted answers"
    assert f"Out of time, and so skipped: {skipped}." in printed
    assert "Not installed, and so skipped: torcheval, ignite." in printed
    assert list(contenders.peers(workloads.BINARY, CPU)) == ["torchmetrics"]


def test_rows_are_chosen_by_a_part_of_their_name(monkeypatch, capsys):
    monkeypatch.setattr(races, "measure", lambda *_, **__: (0.002, "them", 0.007, None, []))
    command.run(["headline", "everyday", "memory"], CPU, math.inf, ["hinge", "a scalar"])
    printed = capsys.readouterr().out
    assert printed.count("###") == 1 and printed.count("| 2 ms | 7 ms (them) | 3.5 |") == 3
    assert "| MulticlassHingeLoss `update`, 4,096 x 1,000, logits | 2 ms | 7 ms (them) | 3.5 |" in printed


def test_every_family_has_a_workload():
    timed = []
    for work in workloads.FAMILIES:
        if work.call == "function":
            timed.append(getattr(catalog, re.sub("(?<=.)(?=[A-Z])", "_", work.metric).upper()))
        else:
            metric = contenders.ours(work, CPU).compute.__self__
            timed.append(metric._built_in_definition if work.task else type(metric))
    timed += [metric._built_in_definition for metric in tokens.all_five(9).values()]
    families = {name: item for name, item in vars(catalog).items() if isinstance(item, Definition)}
    families |= {name: getattr(aggregation, name) for name in aggregation.__all__}
    assert [name for name, family in families.items() if not any(family is one for one in timed)] == []


def _shrunk(work):
    shape = (min(work.shape[0], 300), *(min(length, 10) for length in work.shape[1:])) if work.shape else ()
    return replace(work, shape=shape, batches=min(work.batches, 2))


@pytest.mark.filterwarnings("ignore")
def test_the_wrappers_are_set_against_the_plain_update(monkeypatch, capsys):
    def race(calls, device, **timing):
        return {name: (call(), 0.002 * turn)[1] for turn, (name, call) in enumerate(calls.items(), 1)}

    monkeypatch.setattr(parted, "race", race)
    monkeypatch.setattr(parted, "UPDATES", [_shrunk(work) for work in parted.UPDATES])
    monkeypatch.setattr(parted, "INTERVALS", [_shrunk(work) for work in parted.INTERVALS])
    with use_backend("torch"):
        parted.tables(CPU)
    printed = capsys.readouterr().out
    assert printed.count("| 2 ms | 2.0 | 3.0 | 4.0 |") == len(parted.UPDATES)
    assert "| MulticlassAUROC | 10 | 2 ms |" in printed


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("work", workloads.EVERYDAY + workloads.FAMILIES, ids=str)
def test_a_workload_runs_and_its_opponents_give_our_answer(work, monkeypatch):
    monkeypatch.setattr(torch, "compile", lambda function: function)
    has_opponent, work = work in workloads.EVERYDAY, _shrunk(work)
    batches = [work.inputs(CPU, seed) for seed in range(work.batches)]
    with use_backend("torch"):  # The kernels have their own tests.
        running, failed = races.entrants(work, batches, CPU)
        for contender in running.values():
            contender.timed_call(work.call, batches)()
    assert not failed
    if has_opponent and work.against not in contenders.MISSING:
        assert len(running) > 1


@pytest.mark.filterwarnings("ignore")
def test_whole_runs_are_set_against_torchmetrics(monkeypatch, capsys):
    def in_this_process(package, index):
        run = new_environment.RUNS[index]
        epochs = new_environment.seconds_of_calls(package, run._replace(shape=(4, *run.shape[1:]), epochs=2, steps=1))
        return [[0.002 if package == "torchmetrics_lite" else 0.006] * len(calls) for calls in epochs]

    monkeypatch.setattr(new_environment, "_in_new_process", in_this_process)
    new_environment.table(CPU)
    assert capsys.readouterr().out.count("| 2 ms | 3.0 | 3.0 | 3.0 |") == len(new_environment.RUNS)
