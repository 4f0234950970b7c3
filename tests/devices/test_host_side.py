"""The host's side of an accelerator, on the stand-in. The oracle is the same program on the CPU."""

import gc
import weakref
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from torchmetrics_lite import (
    ByGroup,
    CatMetric,
    MaxMetric,
    MeanMetric,
    MetricCollection,
    MinMetric,
    Resampled,
    SumMetric,
    classification as c,
    use_backend,
)
from torchmetrics_lite._common import devices
from torchmetrics_lite._metric_state import collectives
from torchmetrics_lite._statistics.specs import forget_specs, spec_for

from ..helpers import assert_same, fed
from ..registry import CUTS, REGISTRY, ROWS, Case, every_statistic, rows
from ..stand_in import DEVICE, capturing, stand_in

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WEIGHTS = torch.linspace(0.5, 2, ROWS)
BINARY, MULTICLASS = Case("BinaryRecall", {}).inputs(), Case("MulticlassRecall", {}).inputs()
MORE = [
    *rows("ROC", thresholds="auto"),
    *rows("PrecisionRecallCurve", "binary", thresholds="auto"),
    *rows("PrecisionRecallCurve", "multiclass", thresholds=CUTS[::-1]),
    *rows("ThresholdSweep", "binary", thresholds="auto"),
    *rows("RecallAtFixedPrecision", "binary", min_precision=0.71, thresholds="auto"),
]


def on(device, tensors):
    return [tensor.to(device) for tensor in tensors]


def answer(question):
    """The answer, or the reason why the metric has none."""
    try:
        return question()
    except ValueError as reason:
        return str(reason)


def every_use(case, device):
    metric, inputs = case.make(), on(device, case.inputs(True))
    found = [metric(*inputs), metric.compute(), answer(metric.baseline), answer(metric.confidence_interval)]
    found.append(case.function(*inputs))
    if case.weighs:
        found += [metric(*inputs, sample_weight=WEIGHTS.to(device)), metric.compute(), answer(metric.baseline)]
    return found


@pytest.mark.parametrize("case", REGISTRY + MORE, ids=repr)
def test_every_use_without_float64(case):
    want = every_use(case, "cpu")
    with stand_in(float64=False):
        assert_same(every_use(case, DEVICE), want)


def moved_and_merged(case, device):
    """A state with float64 scores and weights arrives from the CPU, and goes on."""
    inputs, keywords = case.inputs(), {"sample_weight": WEIGHTS} if case.weighs else {}
    metric = fed(case.make(), *[x.double() if x.is_floating_point() else x for x in inputs], **keywords)
    metric.set_dtype(torch.float64).to(device).update(*on(device, inputs))
    metric.merge_state(metric.clone())
    metric.persistent(True)
    loaded = case.make().to(device)
    loaded.load_state_dict(metric.state_dict())
    return metric.compute(), loaded.compute()


@every_statistic
def test_moving_merging_and_loading_without_float64(case):
    want = moved_and_merged(case, "cpu")
    with stand_in(float64=False):
        assert_same(moved_and_merged(case, DEVICE), want)


@every_statistic
def test_an_empty_state_without_float64(case):
    want = answer(case.make().compute)
    with stand_in(float64=False):
        assert_same(answer(case.make().to(DEVICE).compute), want)


def test_collections_and_aggregators_without_float64():
    def run(device):
        members = [c.BinaryF1Score(), c.BinaryRecall(), c.BinaryAUROC(compute_on_cpu=True), c.BinaryLogLoss()]
        metrics, inputs = MetricCollection(members), on(device, BINARY)
        found = [metrics(*inputs), metrics(*inputs, sample_weight=WEIGHTS.to(device)), metrics.compute()]
        for kind in (SumMetric, MeanMetric, MinMetric, MaxMetric, CatMetric):
            metric = kind().to(device)
            found += [metric(inputs[0]), metric([0.1, 2**24 + 1]), metric(3), metric.compute()]
        return [*found, c.MulticlassAccuracy(average="micro")(inputs[1].float(), inputs[1].float())]

    want = run("cpu")
    with stand_in(float64=False):
        assert_same(run(DEVICE), want, 0)


@pytest.mark.parametrize("kind", [c.BinaryROC, c.BinaryConfusionMatrix, c.BinaryCalibrationError, c.BinaryF1Score])
def test_plots_without_float64(kind):
    def drawn(device):
        figure, axes = fed(kind(), *on(device, BINARY)).plot()
        plt.close(figure)
        lines = [line.get_xydata().tolist() for line in axes.lines]
        return lines, [text.get_text() for text in axes.texts], [bar.get_bbox().bounds for bar in axes.patches]

    want = drawn("cpu")
    with stand_in(float64=False):
        assert drawn(DEVICE) == want
    assert any(want)


def test_the_stand_in_keeps_a_devices_rules():
    with stand_in(float64=False) as log:
        ones = torch.ones(2, device=DEVICE)
        with pytest.raises(TypeError, match="no float64"):
            ones.double()
        with pytest.raises(RuntimeError, match="on cuda:0 and on cpu"):
            ones + torch.ones(2)
        log.clear()
        assert ones.view(1, 2).sum().item() == 2
        assert (log.launches, log.syncs) == (["sum"], ["_local_scalar_dense"])


@pytest.mark.parametrize("metric", [c.BinaryF1Score(), c.BinaryAUROC(thresholds=11)], ids=["counts", "histogram"])
def test_a_first_update_does_not_wait_and_the_next_is_one_launch(metric):
    with stand_in() as log:
        inputs = on(DEVICE, BINARY)
        log.clear()
        metric = fed(metric.clone(), *inputs)
        assert log.uploads
        assert not log.syncs
        log.clear()
        metric.update(*inputs)
        assert (log.launches, log.syncs, log.uploads) == (["kernel"], [], [])


@pytest.mark.parametrize(("kind", "non_blocking"), [("cuda", True), ("mps", False), ("xla", False), ("cpu", False)])
def test_only_a_copy_to_cuda_goes_on_without_waiting(kind, non_blocking):
    source, destination = mock.Mock(is_cpu=True, is_pinned=lambda: False), mock.Mock(device=torch.device(kind))
    devices.transfer(source, destination.device)
    devices.transfer_into(destination, source)
    assert source.to.call_args.kwargs["non_blocking"] is non_blocking
    assert destination.copy_.call_args.kwargs["non_blocking"] is non_blocking


NUMBERS = [torch.tensor(3.0), torch.tensor(3), np.float32(3), np.int64(3), np.array(3.0)]


@pytest.mark.parametrize("kind", [SumMetric, MeanMetric, MinMetric, MaxMetric, CatMetric])
@pytest.mark.parametrize("three", NUMBERS, ids=repr)
def test_one_value_on_the_host_acts_as_a_number(kind, three):
    with stand_in() as log:
        metric = kind().to(DEVICE)
        metric.update(three)
        metric.update(three)
        assert (metric.device, log.syncs) == (DEVICE, [])
        assert_same(metric.compute(), fed(kind(), [3, 3]).compute())


@pytest.mark.parametrize("three", NUMBERS, ids=repr)
def test_a_number_beside_a_tensor_on_the_device(three):
    with stand_in() as log:
        metric, seven = MeanMetric(), torch.full((), 7.0, device=DEVICE)
        metric.update(three, seven)
        metric(seven, three)
        assert (metric.device, log.syncs) == (DEVICE, [])
        assert metric.compute().item() == pytest.approx((3 * 7 + 7 * 3) / (7 + 3))


def weighed(metric):
    metric.update(*on(DEVICE, BINARY), sample_weight=WEIGHTS.to(DEVICE))


def shared_member():
    return fed(MetricCollection([c.BinaryF1Score(), c.BinaryRecall()]), *on(DEVICE, BINARY))["BinaryRecall"]


def reset_one_by_one():
    metrics = fed(MetricCollection([c.BinaryF1Score(), c.BinaryRecall()]), *on(DEVICE, BINARY))
    for metric in metrics.values():
        metric.reset()
    return metrics


FIRST_CALLS = {
    "the state moves": (c.BinaryRecall, lambda metric: metric.update(*on(DEVICE, BINARY))),
    "forward": (c.BinaryRecall, lambda metric: metric(*on(DEVICE, BINARY))),
    "an aggregator moves": (SumMetric, lambda metric: metric(WEIGHTS.to(DEVICE))),
    "the first weights": (lambda: fed(c.BinaryStatScores(), *on(DEVICE, BINARY)), weighed),
    "a member parts": (shared_member, lambda metric: metric.update(*on(DEVICE, BINARY))),
    "members join": (reset_one_by_one, lambda metric: metric.update(*on(DEVICE, BINARY))),
}


@pytest.mark.parametrize(("make", "call"), FIRST_CALLS.values(), ids=FIRST_CALLS)
def test_a_first_call_during_capture_is_refused_and_changes_nothing(make, call):
    with stand_in():
        metric, twin = make(), make()
        with capturing(), pytest.raises(devices.CaptureError, match="run one update"):
            call(metric)
        for each in (metric, twin):
            call(each)
            with capturing():
                call(each)
        assert_same(metric.compute(), twin.compute())


def test_resampled_is_captured_only_with_clusters():
    with stand_in():
        batch, cluster = on(DEVICE, BINARY), torch.arange(ROWS).to(DEVICE)
        metric = fed(Resampled(c.BinaryStatScores()), *batch)
        with capturing():
            with pytest.raises(RuntimeError, match=r"graph.*`cluster`"):
                metric.update(*batch)
            metric.update(*batch, cluster=cluster)
        assert metric.samples_seen == [ROWS]
        assert_same(metric.compute(), 2 * c.BinaryStatScores()(*BINARY))


class Operands(TorchDispatchMode):
    """Notes the tensors that are read, and that were there before."""

    def __init__(self):
        super().__init__()
        self.made, self.read = [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [x for x in tree_leaves(args) if isinstance(x, torch.Tensor)]
        self.read += [weakref.ref(x) for x in tensors if not any(x is made for made in self.made)]
        result = operation(*args, **kwargs or {})
        self.made += tree_leaves(result)
        return result


@every_statistic
def test_what_an_update_by_group_reads_lives_as_long_as_the_metric(case):
    """A CUDA graph replays by address."""
    try:
        metric, inputs, groups = ByGroup(case.make(), 2), case.inputs(), torch.arange(ROWS) % 2
    except ValueError:
        pytest.skip("It cannot be grouped")
    with use_backend("torch"):
        metric.update(*inputs, groups=groups)
        with Operands() as operands:
            metric.update(*inputs, groups=groups)
    operands.made.clear()
    gc.collect(0)
    lasting = [tensor for tensor in operands.read if tensor() is not None]
    forget_specs()
    assert lasting
    assert all(tensor() is not None for tensor in lasting)


def test_constants_are_not_made_during_capture():
    with stand_in() as log, capturing():
        with pytest.raises(devices.CaptureError):
            spec_for(c.BinaryRecall()._built_in.scorer.statistic, DEVICE)
        assert not log.uploads


@pytest.fixture
def wires(monkeypatch):
    """A group of two ranks with equal states. Returns the devices of the tensors that its collectives were given."""
    seen = set()

    def all_reduce(total, group):
        seen.add(total.device)
        total.mul_(2)

    def all_gather(received, ours, group, async_op=False):
        seen.add(ours.device)
        for theirs in received:
            theirs.copy_(ours)
        return mock.Mock()

    monkeypatch.setattr(dist, "is_initialized", lambda: True)
    monkeypatch.setattr(dist, "get_world_size", lambda group: 2)
    monkeypatch.setattr(dist, "all_reduce", all_reduce)
    monkeypatch.setattr(dist, "all_gather", all_gather)
    return seen


@pytest.mark.parametrize("options", [{}, {"compute_on_cpu": True}, {"dist_sync_on_step": True}], ids=str)
@pytest.mark.parametrize(("backends", "wire", "float64"), [("cuda:nccl", "cuda:1", True), ("cpu:gloo", "cpu", False)])
def test_collectives_run_where_the_state_is(wires, monkeypatch, options, backends, wire, float64):
    def run(device, times, **options):
        members = [c.BinaryStatScores(**options), c.BinaryAUROC(**options), c.BinaryLogLoss(**options)]
        metrics, inputs = MetricCollection(members), on(device, BINARY)
        for _ in range(times):
            metrics(*inputs)
            metrics.update(*inputs, sample_weight=WEIGHTS.to(device))
        return metrics.compute(), metrics.to("cpu").to(device).compute()

    monkeypatch.setattr(dist, "get_backend_config", lambda group: backends)
    want = run("cpu", 2, sync_on_compute=False)
    with stand_in(float64):
        assert_same(run("cuda:1", 1, **options), want)
    assert wires == {torch.device(wire)}


@pytest.mark.parametrize(
    ("backends", "state", "bound", "wire"),
    [
        ("xla:xla", "xla:3", None, "xla:3"),
        ("xla:xla", "cpu", None, "xla"),
        ("cuda:nccl", "cpu", torch.device("cuda:2"), "cuda:2"),
    ],
)
def test_other_backends_and_ranks_that_saw_nothing(monkeypatch, backends, state, bound, wire):
    monkeypatch.setattr(dist, "get_backend_config", lambda group: backends)
    assert collectives._wire(mock.Mock(bound_device_id=bound), [torch.device(state)]) == torch.device(wire)
