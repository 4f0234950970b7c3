"""The size of states and of scratch memory."""

import sys
import tracemalloc

import pytest
import torch
from sklearn.metrics import average_precision_score
from torch.utils._python_dispatch import TorchDispatchMode

from torchmetrics_lite import classification as c, use_backend

from ..helpers import fed, generator, python


class Allocations(TorchDispatchMode):
    """Counts torch operations, and finds the largest tensor that one of them makes."""

    operations = largest = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        known = {x.untyped_storage().data_ptr() for x in args if isinstance(x, torch.Tensor)}
        for x in torch.utils._pytree.tree_leaves(result):
            if isinstance(x, torch.Tensor) and x.untyped_storage().data_ptr() not in known:
                self.largest = max(self.largest, x.untyped_storage().nbytes())
        self.operations += 1
        return result


def state_bytes(metric):
    return sum(x.untyped_storage().nbytes() for x in torch.utils._pytree.tree_leaves(metric.metric_state))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_tuned_path_runs_no_torch_operation_at_all(dtype):
    preds, target = torch.rand(8, 5, 6, 7).to(dtype, memory_format=torch.channels_last), torch.ones(8, 6, 7).long()
    for metric in (
        c.MulticlassF1Score(5, top_k=2),
        c.MulticlassConfusionMatrix(5),
        c.MulticlassROC(5, 200),
        c.BinaryF1Score(),
    ):
        scores = preds[:, 0] if isinstance(metric, c.BinaryF1Score) else preds
        metric.update(scores, target)
        with Allocations() as seen:
            metric.update(scores, target)
        assert seen.operations == 0


@pytest.mark.parametrize(
    "metric", [c.MulticlassF1Score(2000), c.MulticlassConfusionMatrix(2000), c.MulticlassLogLoss(2000)]
)
def test_scratch_of_torch_paths_does_not_grow_with_the_batch(metric):
    inputs, weights = (torch.rand(1, 2000).expand(5000, -1), torch.ones(5000).long()), torch.ones(5000)
    with use_backend("torch"):
        metric.update(*(x[:1] for x in inputs), sample_weight=weights[:1])
        with Allocations() as seen:
            metric.update(*inputs, sample_weight=weights)
    assert 0 < seen.largest <= 4 << 20


def test_an_exact_curve_keeps_five_bytes_a_sample_in_few_pieces():
    metric = c.BinaryAUROC()
    for _ in range(3000):
        metric.update(torch.rand(100)[:10], torch.ones(10).long())
    assert state_bytes(metric) <= 5 * 30_000 + 64
    assert len(metric.metric_state["_scores"]) < 100


def test_auto_thresholds_take_bounded_memory():
    assert state_bytes(fed(c.BinaryAUROC(thresholds="auto"), [0.5], [1])) < 1.01 * 2**20
    with torch.device("meta"):
        for classes in (2, 10, 1000, 250_000):
            assert state_bytes(c.MulticlassAUROC(classes, thresholds="auto")) <= 64 << 20


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_under_a_memory_cap():
    code = """if True:
        import resource, torch
        from torchmetrics_lite.classification import *
        scores, target = torch.rand(1, 250_000).expand(400, -1), torch.ones(400).long()
        many = torch.rand(1).expand(50_000_000)
        MulticlassF1Score(2).update(scores[:, :2], target), BinaryROC(2).update(many[:9], many[:9] > 2)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (100 << 20),) * 2)
        MulticlassF1Score(250_000)(scores, target)
        BinaryROC(10_000).update(many, torch.ones(1).expand_as(many))
        for kind in (MulticlassConfusionMatrix, BinaryROC, BinaryCalibrationError):
            try:
                kind(10**9)
            except ValueError as error:
                print(error)
    """
    assert python("-c", code).stdout.count("over 8 GiB") == 3


@pytest.mark.parametrize("levels", [2, 5000, None], ids=["two values", "ties", "distinct"])
def test_an_exact_curve_needs_little_beyond_its_result(levels):
    rows = 1_000_000
    scores, target = torch.rand(rows, generator=generator()), torch.rand(rows, generator=generator(1)) > 0.5
    scores = scores if levels is None else (scores * levels).floor() / levels
    metric = fed(c.BinaryAveragePrecision(), scores, target).set_dtype(torch.float64)
    tracemalloc.start()
    try:
        result, peak = metric.compute(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result == pytest.approx(average_precision_score(target, scores), abs=1e-12)
    assert 4 * rows < peak < 27 * rows
