"""NumPy does the CPU's work until Numba is worth its price, and another process compiles."""

import os
import subprocess
import sys
import textwrap
import time

import psutil
import pytest
import torch

from torchmetrics_lite import classification as c, use_backend
from torchmetrics_lite._kernels import warm_up
from torchmetrics_lite._kernels.numba_runtime.cache import Kernel
from torchmetrics_lite._statistics.specs import forget_specs

from ..helpers import ROOT, assert_same, fed, kernel_launches, python
from ..registry import every_statistic

BATCH = torch.arange(100) / 100, torch.arange(100) % 2


@pytest.fixture
def warming_up(monkeypatch):
    """As in a new process that has done no work, with no pauses."""
    with use_backend("numba"):
        c.BinaryStatScores()(*BATCH)
    for name, value in {"_is_skipped": False, "_spent": 0.0, "_imported_at": None, "PAUSE": 0, "_PRICE": 1e6}.items():
        monkeypatch.setattr(warm_up, name, value)
    forget_specs()
    yield
    forget_specs()


def not_compiled(*_):
    raise warm_up.NotCompiledError


def test_a_stream_changes_backend_midway_and_counts_the_same(warming_up):
    metric, launches_so_far = c.BinaryStatScores(threshold=0.4321), []
    with kernel_launches() as launches:
        for step in range(8):
            warm_up.spend(1e6 * (step == 3))
            metric.update(*BATCH)
            launches_so_far.append(len(launches))
    assert launches_so_far == [0, 0, 0, 0, 1, 2, 3, 4]
    assert metric.compute().tolist() == [8 * 28, 8 * 28, 8 * 22, 8 * 22, 8 * 50]


def test_deterministic_mode_keeps_float_sums_on_one_backend(warming_up, monkeypatch):
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    warm_up.spend(1e6)
    with kernel_launches() as launches:
        fed(c.BinaryStatScores(), *BATCH)
        monkeypatch.setattr(Kernel, "variant", lambda *_: pytest.fail("It would switch."))
        fed(c.BinaryLogLoss(), *BATCH)
    assert len(launches) == 1


@every_statistic
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_numpy_takes_over_from_any_kernel_that_is_not_compiled(case, warming_up, monkeypatch):
    warm_up.spend(1e6)
    monkeypatch.setattr(Kernel, "variant", not_compiled)
    weights = {"sample_weight": torch.linspace(0, 2, 53)} if case.weighs and not case.samplewise else {}

    def results():
        metrics = (fed(case.make(), *case.inputs(rows=53), **keywords) for keywords in ({}, weights))
        return [case.view(metric.compute()) for metric in metrics]

    got = results()
    with use_backend("torch"):
        assert_same(got, results())


def test_a_short_script_neither_imports_numba_nor_starts_a_process():
    code = """if True:
        import subprocess, sys, torch
        from torchmetrics_lite import classification as c
        subprocess.Popen = None
        logits, target = torch.randn(256, 10), torch.arange(256) % 10
        for kind in (c.MulticlassF1Score, c.MulticlassAUROC, c.MulticlassLogLoss) * 20:
            metric = kind(10)
            metric(logits, target), metric.update(logits, target), metric.compute()
        print("numba" in sys.modules)
    """
    assert python("-W", "error", "-c", code).stdout == "False\n"


# A run that has paid for Numba. `until` goes on counting while it waits, and checks the counts.
RUN = """
import os, signal, sys, time, torch
from torchmetrics_lite import classification as c
from torchmetrics_lite._kernels import warm_up
from torchmetrics_lite._kernels.kept_scores.cpu import _keep
from torchmetrics_lite._kernels.numba_runtime.background import compiler

with open("starts", "a") as starts:
    starts.write("main\\n")
warm_up.spend(100)
warm_up.PAUSE = 0.05
metric, steps = c.BinaryROC(), 0

def until(condition):
    global steps
    deadline = time.monotonic() + 200
    while not condition():
        metric.update(torch.tensor([0.1, 0.9]), torch.tensor([0, 1]))
        steps += 1
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert metric.metric_state["_table"][0] == 2 * steps

is_compiling = lambda: compiler().process is not None and compiler().process.poll() is None
is_loaded = lambda: bool(_keep._variants)
"""


def started(tmp_path, ending, **environment):
    (tmp_path / "run.py").write_text(RUN + textwrap.dedent(ending))
    own = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(ROOT), **environment}
    command = [sys.executable, "-W", "error::UserWarning", "run.py"]
    return subprocess.Popen(command, cwd=tmp_path, env=os.environ | own, stdout=subprocess.PIPE, text=True)


def printed(run):
    output = run.communicate()[0]
    assert run.returncode == 0
    return output.split()


def has_ended(pid):
    for _ in range(200):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.05)
    return False


def test_a_kernel_arrives_despite_a_fork_and_a_killed_compiler(tmp_path):
    ending = """
        until(is_compiling)
        compiler().process.kill()
        compiler().process.wait()
        until(is_compiling)
        if not (child := os.fork()):
            sys.exit(0)
        assert os.waitpid(child, 0)[1] == 0 and is_compiling()
        until(is_loaded)
        print(*(x.stats.cache_misses.total() for x in _keep._variants.values()))
    """
    assert printed(started(tmp_path, ending)) == ["0"]
    assert (tmp_path / "starts").read_text() == "main\n"


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "end", ["sys.exit()", "os._exit(0)", "os.kill(os.getpid(), signal.SIGKILL)", "raise KeyboardInterrupt"]
)
def test_the_compiler_ends_with_its_parent(tmp_path, end):
    run = started(tmp_path, f"until(is_compiling)\nprint(compiler().process.pid, flush=True)\n{end}")
    assert has_ended(int(run.communicate()[0]))
    assert not list(tmp_path.rglob("*.crc"))


@pytest.mark.exhaustive
def test_ranks_compile_once_and_a_later_run_starts_no_process(tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(
        "import sys\n"
        "def note(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'numba' and 'background_main' in sys.argv[0]:\n"
        "        open('compilers', 'a').write('one\\n')\n"
        "sys.addaudithook(note)\n"
    )
    ending = "until(is_loaded)\nprint(compiler().process is None)\nuntil(lambda: not is_compiling())"
    runs = [started(tmp_path, ending, PYTHONPATH=f"{ROOT}{os.pathsep}{site}") for _ in range(3)]
    assert ["False"] in list(map(printed, runs))
    assert (tmp_path / "compilers").read_text() == "one\n"
    assert printed(started(tmp_path, ending)) == ["True"]


@pytest.mark.exhaustive
def test_without_a_cache_to_write_to_numpy_goes_on(tmp_path):
    (blocked := tmp_path / "file").touch()
    folders = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": str(blocked / "cache")}
    ending = "until(lambda: steps > 50)\nprint(compiler().process, is_loaded(), bool(_keep._missed_at))"
    assert printed(started(tmp_path, ending, **folders)) == ["None", "False", "True"]
