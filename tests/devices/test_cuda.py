"""What only a real CUDA device can show. `make gpu-check` runs these, and the laws on CUDA."""

import pytest
import torch
import torch.distributed as dist
from torch.profiler import ProfilerActivity, profile

from torchmetrics_lite import InvalidInputError, MeanMetric, MetricCollection, classification as c, use_backend

from ..helpers import assert_same, fed
from ..registry import STATISTICS, every_statistic

pytestmark = pytest.mark.cuda
FIXED = pytest.mark.parametrize("case", [case for case in STATISTICS if not case.grows], ids=repr)
KERNEL_ONLY = ("ClassCounts", "GroupCounts", "ConfusionTable", "Histogram", "AutoHistogram")
KERNEL_ONLY += ("LogLoss", "Brier", "Hinge", "CalibrationBins")


def six():
    kinds = c.MulticlassAccuracy, c.MulticlassPrecision, c.MulticlassRecall, c.MulticlassF1Score
    return MetricCollection([kind(10) for kind in (*kinds, c.MulticlassSpecificity, c.MulticlassConfusionMatrix)])


def batch(rows=256):
    return torch.randn(rows, 10, device="cuda"), torch.randint(10, (rows,), device="cuda")


def launches(metric, inputs):
    metric.update(*inputs)
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        metric.update(*inputs)
        torch.cuda.synchronize()
    return sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profiler.events())


@every_statistic
def test_update_does_not_sync_even_the_first_time(case):
    """Only the self-test of a new kernel variant waits, and it is exempt from the debug mode."""
    inputs, metric = case.inputs(True, device="cuda"), case.make()
    torch.cuda.set_sync_debug_mode("error")
    try:
        metric.update(*inputs)
        metric.reset()
        metric.update(*inputs)
        if not case.grows and not any(word in case.name for word in ("Fairness", "Report", "Comparison")):
            metric(*inputs)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert metric.device == inputs[0].device


def test_an_update_is_one_launch_per_statistic():
    cases = [case for case in STATISTICS if type(case.make()._built_in.scorer.statistic).__name__ in KERNEL_ONLY]
    assert {repr(case): launches(case.make(), case.inputs(device="cuda")) for case in cases} == dict.fromkeys(
        map(repr, cases), 1
    )
    assert launches(six(), batch()) == 2


def replayed(metric, inputs, others):
    """The results after two replays of a captured update, with a reset and new inputs between them."""
    metric.update(*inputs)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        metric.update(*inputs)
    metric.reset()
    graph.replay()
    first = metric.compute()
    metric.reset()
    for buffer, other in zip(inputs, others):
        buffer.copy_(other)
    graph.replay()
    metric.compute()
    graph.replay()
    return first, metric.compute()


@FIXED
@pytest.mark.filterwarnings("error")
def test_a_captured_update_replays_across_resets(case):
    inputs, others = case.inputs(device="cuda"), case.inputs(True, seed=1, device="cuda")
    want = fed(case.make(), *inputs).compute(), fed(fed(case.make(), *others), *others).compute()
    assert_same(replayed(case.make(), inputs, others), want)


def test_a_captured_collection_and_mean_replay_across_resets():
    for make, inputs, others in ((six, batch(), batch()), (MeanMetric, batch()[:1], batch()[:1])):
        want = fed(make(), *inputs).compute(), fed(fed(make(), *others), *others).compute()
        assert_same(replayed(make(), inputs, others), want)


def test_a_first_call_during_capture_is_refused_and_can_be_repeated():
    metric, inputs = fed(c.MulticlassAccuracy(10, ignore_index=-77), *batch()), batch()
    halves = inputs[0].half(), inputs[1]
    with torch.cuda.graph(torch.cuda.CUDAGraph()), pytest.raises(RuntimeError, match="captur"):
        metric.update(*halves)
    metric.reset()
    assert_same(fed(metric, *halves).compute(), fed(c.MulticlassAccuracy(10), *halves).compute())


def test_it_counts_on_the_current_stream():
    preds, target = batch(100_000)
    want, metric, buffer = fed(six(), preds, target).compute(), six().cuda(), torch.zeros_like(preds)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)  # A kernel on any other stream would run before the copy.
        metric.update(buffer.copy_(preds), target)
        assert_same(metric.compute(), want)


@pytest.mark.parametrize("moved", [True, False])
def test_a_compiled_step(moved):
    torch.compiler.reset()
    metrics, binned = six(), c.MulticlassAUROC(10, thresholds=20)
    metrics.add_metrics(binned)
    want, inputs = metrics.clone(), batch()
    if moved:
        metrics.cuda()
    step = torch.compile(lambda preds, target: metrics.update(preds * 2, target), fullgraph=True)
    for _ in range(3):
        step(*inputs)
        want.update(inputs[0] * 2, inputs[1])
    assert_same(fed(metrics, *inputs).compute(), fed(want, *inputs).compute())


def test_a_tensor_of_over_two_to_the_31_elements():
    size = 2**31 + 1001
    preds, target = (
        torch.full((size,), 0.75, dtype=torch.float16, device="cuda"),
        torch.ones(size, dtype=torch.uint8, device="cuda"),
    )
    preds[-3:], target[-1] = 0.25, 0
    assert fed(c.BinaryConfusionMatrix(), preds, target).compute().tolist() == [[1, 0], [2, size - 3]]
    assert fed(c.BinaryThresholdSweep([0.5]), preds, target).compute().tp.tolist() == [size - 3]
    assert fed(c.MulticlassConfusionMatrix(2), target, target).compute().tolist() == [[1, 0], [0, size - 1]]
    rows = preds[: size // 1000 * 1000].view(-1, 1000)
    rows[-1, 7] = 2
    counts = fed(c.MulticlassStatScores(1000, average=None), rows, target[: len(rows)]).compute()
    assert counts[[0, 7], 1].tolist() == [len(rows) - 1, 1]


def test_millions_of_rows_in_one_cell_lose_no_count():
    preds, target = (
        torch.randn(4, 19, 512, 512, device="cuda"),
        torch.zeros(4, 512, 512, dtype=torch.long, device="cuda"),
    )
    preds[:, 0] += 4
    for make in (c.MulticlassConfusionMatrix, c.MulticlassStatScores):
        with use_backend("torch"):
            want = fed(make(19), preds, target).metric_state
        assert_same(fed(make(19), preds, target).metric_state, want)


def test_a_language_models_loss_is_one_launch_without_a_sync_or_a_copy_and_replays():
    logits = torch.randn(2, 65, 128_000, device="cuda").bfloat16()
    tokens = torch.randint(128_000, (2, 65), device="cuda")
    inputs, metric = (logits[:, :-1].mT, tokens[:, 1:]), c.MulticlassLogLoss(128_000)
    want = torch.nn.functional.cross_entropy(inputs[0].double(), inputs[1]).item()
    assert launches(metric, inputs) == 1
    torch.cuda.reset_peak_memory_stats()
    torch.cuda.set_sync_debug_mode("error")
    try:
        metric.update(*inputs)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.cuda.max_memory_allocated() == torch.cuda.memory_allocated()
    assert [loss.item() for loss in replayed(metric, inputs, inputs)] == pytest.approx([want, want], rel=1e-6)


@pytest.mark.parametrize("make", [c.MulticlassLogLoss, c.MulticlassCalibrationError])
def test_float_sums_repeat_bit_for_bit_in_deterministic_mode(make):
    inputs = batch(300_000)
    fed(make(10), *inputs)  # From here on the kernel knows this layout.
    torch.use_deterministic_algorithms(True)
    try:
        states = [fed(make(10), *inputs).metric_state for _ in range(2)]
    finally:
        torch.use_deterministic_algorithms(False)
    torch.testing.assert_close(*states, rtol=0, atol=0)


def test_a_batch_on_another_device_is_an_error_that_names_both():
    metric = fed(c.MulticlassAccuracy(10), *batch())
    with pytest.raises(InvalidInputError, match="state is on cuda:0 but the batch is on cpu"):
        metric.update(*(tensor.cpu() for tensor in batch()))


def test_compute_on_cpu_keeps_growing_state_off_the_device():
    inputs, metric = batch(), c.MulticlassAUROC(10, compute_on_cpu=True)
    metric.update(*inputs)
    metric(*inputs)
    assert all(piece.is_cpu for piece in metric.cuda().metric_state["_scores"])
    assert_same(metric.compute(), fed(c.MulticlassAUROC(10), *inputs).compute())


def test_the_collectives_run_on_nccl(tmp_path):
    dist.init_process_group("nccl", store=dist.FileStore(str(tmp_path / "store"), 1), rank=0, world_size=1)
    try:
        for case in STATISTICS:
            for device in ("cpu", "cuda"):
                metric = fed(case.make(), *case.inputs(device=device))
                want = metric.compute()
                with metric.sync_context(distributed_available=lambda: True):
                    assert_same(metric.compute(), want)
    finally:
        dist.destroy_process_group()
