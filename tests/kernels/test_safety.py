"""A kernel that fails changes nothing, leaves no thread at work, and touches no memory but its own."""

import gc
import signal
import threading
import weakref
from unittest import mock

import pytest
import torch
from sklearn import metrics as sk
from torch.utils._python_dispatch import TorchDispatchMode

from torchmetrics_lite import backend_for, classification as c, use_backend
from torchmetrics_lite._kernels import counts, ranking, screening
from torchmetrics_lite._kernels.batch import TABLE, Batch, commit_now
from torchmetrics_lite._kernels.counts import cpu, reference
from torchmetrics_lite._kernels.numba_runtime import launcher, threads
from torchmetrics_lite._kernels.ranking import cpu as sorting
from torchmetrics_lite._kernels.ranking.options import CURVE, ORDERED_PAIRS
from torchmetrics_lite._statistics.specs import forget_specs, spec_for

from ..helpers import generator

CPU = torch.device("cpu")


def count(spec, preds, target, out):
    staged = counts.KERNEL.run(spec, Batch(preds, target), {TABLE: out})
    commit_now(staged)
    return staged[:2]


def problem(metric, rows=50):
    """A spec, a batch with one NaN score, and a table that already holds that batch."""
    spec = spec_for(metric._built_in.scorer.statistic, CPU)
    preds = torch.rand((rows, spec.classes) if spec.multiclass else (rows,), generator=generator())
    preds[0] = torch.nan
    target = torch.arange(rows) % max(2, spec.classes)
    out = torch.zeros(spec.size(preds, target), dtype=torch.int64)
    assert count(spec, preds, target, out) == (0, 1)
    return spec, preds, target, out


class FailingAt(TorchDispatchMode):
    """Runs out of memory at one operation."""

    def __init__(self, step):
        super().__init__()
        self.left = step

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.left -= 1
        if self.left == -1:
            raise RuntimeError("DefaultCPUAllocator: can't allocate memory")
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("metric", [c.BinaryRecall(), c.MulticlassRecall(3), c.MulticlassConfusionMatrix(8)], ids=repr)
@pytest.mark.parametrize("pieces", [1, 2])
def test_a_failure_at_any_operation_leaves_the_table(metric, pieces, monkeypatch):
    spec, preds, target, out = problem(metric)
    for module in (reference, screening):
        monkeypatch.setattr(module, "piece_size", lambda _: preds.numel() // pieces)
    before = out.clone()
    for step in range(1000):
        try:
            with use_backend("torch"), FailingAt(step):
                count(spec, preds, target, out)
            break
        except RuntimeError:
            assert torch.equal(out, before)
    assert step > 10
    assert torch.equal(out, 2 * before)


@pytest.mark.parametrize("metric", [c.BinaryRecall(), c.MulticlassRecall(3), c.MulticlassROC(8, 5)], ids=repr)
def test_counts_in_place_are_taken_back(metric):
    spec, preds, target, out = problem(metric)
    before = out.clone()
    *_, (undo, *arguments) = counts.KERNEL.run(spec, Batch(3 * preds, target.flip(0)), {TABLE: out})
    assert not torch.equal(out, before)
    undo(*arguments)
    assert torch.equal(out, before)


@pytest.mark.parametrize(
    "error", [MemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried")]
)
def test_lack_of_memory_keeps_the_backend(error):
    spec, preds, target, out = problem(c.BinaryRecall())
    with mock.patch.object(cpu, "plan", side_effect=error), pytest.raises(type(error)):
        count(spec, preds.repeat(3)[::3], target, out)
    with mock.patch.object(sorting, "_Sorter", side_effect=error), pytest.raises(type(error)):
        ranking.KERNEL.run(CURVE, preds, target)
    assert backend_for(preds) == "numba"


def test_a_table_that_does_not_fit_is_not_written():
    spec, preds, target, out = problem(c.BinaryRecall())
    freed = out.clone()
    freed.untyped_storage().resize_(0)
    room = torch.zeros(2 * len(out), dtype=torch.int64)
    for table in (room[: len(out) - 1], room.view(torch.float64)[: len(out)], freed):
        assert counts.KERNEL.run_tuned(spec, Batch(preds, target), {TABLE: table}) is None
        with pytest.raises(RuntimeError, match="table of counts"):
            count(spec, preds, target, table)
    assert not room.any()
    count(spec, preds, target, room[::2])
    assert torch.equal(room[::2], out)
    assert not room[1::2].any()
    assert backend_for(preds) == "numba"


def test_the_sort_kernels_leave_other_tensors_to_torch():
    scores, labels = torch.rand(1, 40, generator=generator()), torch.arange(40)[None] % 2
    for unusual in (torch._neg_view(-scores), scores.half()):
        pairs, positives, negatives = ranking.KERNEL.run(ORDERED_PAIRS, unusual, labels)
        want = sk.roc_auc_score(labels[0], unusual[0].tolist())
        assert float(pairs / (2 * positives * negatives)) == pytest.approx(want)
    assert backend_for(scores) == "numba"


def test_a_thread_that_cannot_start_costs_only_time(monkeypatch):
    monkeypatch.setattr(threads, "_pool", threads._Pool)
    monkeypatch.setattr(threading.Thread, "start", mock.Mock(side_effect=RuntimeError("can't start new thread")))
    assert threads.side_by_side([lambda i=i: i for i in range(4)]) == [0, 1, 2, 3]


def test_a_failing_worker_leaves_the_table(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    spec, preds, target, out = problem(c.BinaryRecall(), 1 << 19)
    before = out.clone()
    failing = lambda tasks: threads.side_by_side([tasks[0], mock.Mock(side_effect=MemoryError)])  # noqa: E731
    with mock.patch.object(launcher, "side_by_side", failing), pytest.raises(MemoryError):
        count(spec, preds, target, out)
    assert torch.equal(out, before)


def test_repeated_interrupts_wait_for_the_worker():
    started, handled, finished = threading.Event(), threading.Semaphore(0), []

    def interrupt(*_):
        handled.release()
        raise KeyboardInterrupt

    def task():
        if threading.current_thread() is threading.main_thread():
            started.wait(60)
            return
        started.set()
        for _ in range(3):
            threading.Event().wait(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            handled.acquire(timeout=60)
        finished.append(True)

    previous = signal.signal(signal.SIGUSR1, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            threads.side_by_side([task, task])
        assert finished
    finally:
        signal.signal(signal.SIGUSR1, previous)


def test_specs_are_shared_but_not_kept_without_bound():
    def spec(seed):
        return spec_for(
            c.BinaryAUROC(thresholds=torch.rand(20_000, generator=generator(seed)))._built_in.scorer.statistic, CPU
        )

    assert spec(0) is spec(0)
    specs = [weakref.ref(spec(seed)) for seed in range(12)]
    assert 0 < sum(x.nbytes for kept in specs if kept() for x in kept().constants()) <= 8 << 20


def test_a_spec_made_in_inference_mode_serves_training():
    with torch.inference_mode():
        spec = spec_for(c.BinaryRecall(threshold=0.123)._built_in.scorer.statistic, CPU)
    assert not any(constant.is_inference() for constant in spec.constants())


@pytest.mark.parametrize("weights", [None, torch.ones(4)])
def test_a_spec_is_freed_without_the_garbage_collector(weights):
    metric = c.BinaryAUROC(thresholds=[0.11, 0.57])
    metric.update(torch.rand(4), torch.ones(4), sample_weight=weights)
    spec = weakref.ref(metric._built_in.spec)
    forget_specs()
    gc.disable()
    try:
        del metric
        assert spec() is None
    finally:
        gc.enable()
