"""Torch does the CPU's work until Numba is worth the wait."""

import sys
from types import SimpleNamespace

import pytest
import torch

from torchmetrics_lite import backend_for, classification as c, use_backend
from torchmetrics_lite._kernels import warm_up
from torchmetrics_lite._kernels.counts import cpu
from torchmetrics_lite._kernels.dispatch import Family
from torchmetrics_lite._kernels.numba_runtime.cache import Kernel
from torchmetrics_lite._kernels.options import Options

from ..helpers import assert_same, fed, kernel_launches, python
from ..registry import every_statistic

SCORES = torch.zeros(100)
CALLS_TO_COMPILE = 5


@pytest.fixture(autouse=True)
def warming_up(monkeypatch):
    monkeypatch.setattr(warm_up, "_skipped", False)
    monkeypatch.setattr(warm_up, "_unpaid", 0)
    monkeypatch.setattr(warm_up, "_PRICE_OF_COMPILING", CALLS_TO_COMPILE * warm_up.work_of(len(SCORES), 1))


def answer():
    return 42


@pytest.fixture
def new_kernel(monkeypatch, tmp_path):
    """Makes a kernel as a new process would, with a cache that starts empty."""
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    return lambda: Kernel(answer)


def attempt(kernel, scores=SCORES, exact=True):
    """Runs it as the tuned backend of a family that keeps no plans."""
    family = Family("made_up", None, lambda _: None, lambda _: warm_up.Effort(warm_up.COUNTING, exact))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "made_up.cpu", SimpleNamespace(plan=lambda *_: lambda *_: kernel()))
        return family.run_tuned(Options(), scores)


def test_a_kernel_compiles_once_the_work_has_paid_for_it_and_a_cached_one_runs_at_once(new_kernel):
    kernel = new_kernel()
    assert [attempt(kernel) for _ in range(CALLS_TO_COMPILE + 1)] == [None] * (CALLS_TO_COMPILE - 1) + [42, 42]
    assert attempt(new_kernel()) == 42


def test_one_large_batch_pays_for_it(new_kernel):
    assert attempt(new_kernel(), torch.zeros(100_000)) == 42


def test_a_batch_too_large_for_torchs_scratch_does_not_wait(new_kernel, monkeypatch):
    monkeypatch.setattr(warm_up, "_PRICE_OF_COMPILING", 1 << 60)
    assert attempt(new_kernel(), torch.zeros(1).expand(1 << 25)) == 42


def test_a_forced_backend_compiles_at_once(new_kernel):
    kernel = new_kernel()
    assert attempt(kernel) is None and backend_for(SCORES) == "numba"
    with use_backend("numba"):
        assert attempt(kernel) == 42


def test_deterministic_mode_keeps_float_sums_on_one_route(new_kernel, monkeypatch):
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    kernel = new_kernel()
    assert [attempt(kernel), attempt(kernel, exact=False)] == [None, 42]


def test_a_stream_changes_route_midway_and_counts_the_same(monkeypatch):
    plan = cpu.plan
    monkeypatch.setattr(cpu, "plan", lambda *operands: warm_up.pay_for_compiling() or plan(*operands))
    metric, launches_so_far = c.BinaryStatScores(threshold=0.4321), []
    with kernel_launches() as launches:
        for _ in range(8):
            metric.update(torch.arange(100) / 100, torch.arange(100) % 2)
            launches_so_far.append(len(launches))
    assert launches_so_far == [0, 0, 0, 0, 1, 2, 3, 4]
    assert metric.compute().tolist() == [8 * 28, 8 * 28, 8 * 22, 8 * 22, 8 * 50]


@every_statistic
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_torch_takes_over_from_any_kernel_that_is_not_compiled(case, monkeypatch):
    monkeypatch.setattr(warm_up, "_PRICE_OF_COMPILING", 1 << 60)
    monkeypatch.setattr(Kernel, "variant", lambda *_: warm_up.pay_for_compiling() or pytest.fail("It would compile."))
    inputs = case.inputs(rows=53)  # No other test leaves a plan for this size.
    weights = {"sample_weight": torch.linspace(0, 2, 53)} if case.weighs and not case.samplewise else {}

    def results():
        weighted = case.make()
        weighted.update(*inputs, **weights)
        return [case.view(metric.compute()) for metric in (fed(case.make(), *inputs), weighted)]

    got = results()
    with use_backend("torch"):
        assert_same(got, results())


def test_a_short_script_never_imports_numba_and_a_longer_one_compiles_nothing(tmp_path):
    code = """if True:
        import sys, torch
        from torchmetrics_lite import classification as c
        logits, target = torch.randn(256, 10), torch.arange(256) % 10
        for rounds in (1, 20):
            for kind in (c.MulticlassF1Score, c.MulticlassAUROC, c.MulticlassLogLoss) * rounds:
                metric = kind(10)
                metric(logits, target), metric.update(logits, target), metric.compute()
            print("numba" in sys.modules)
    """
    assert python("-W", "error", "-c", code, NUMBA_CACHE_DIR=tmp_path).stdout.split() == ["False", "True"]
    assert not list(tmp_path.rglob("*.nbc"))
