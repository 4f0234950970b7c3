"""`ByGroup` and `Resampled` in a compiled step, and on a device without float64."""

import shutil

import pytest
import torch

from torchmetrics_lite import ByGroup, MetricCollection, Resampled, classification as c, use_backend

from ..composition.test_groups_and_buckets import NAMES, SITES, WEIGHTS, every_statistic
from ..helpers import assert_close, assert_same, fed, generator
from ..kernels.test_grouped_counts import state_of
from ..registry import ROWS, Case
from ..stand_in import DEVICE, stand_in
from .test_compile_fork_and_threads import compiled

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BINARY = Case("BinaryRecall", {}).inputs()


def compiled_update(metric, fullgraph=True):
    return compiled(lambda preds, target, **keywords: metric.update(preds * 1, target, **keywords), fullgraph)


@pytest.mark.parametrize(
    ("task", "metric", "keywords"),
    [
        ("Binary", ByGroup(c.BinaryF1Score(), NAMES), {"groups": SITES}),
        ("Binary", ByGroup(c.BinaryLogLoss(), [2, 0, 1]), {"groups": SITES}),
        ("Multilabel", ByGroup(c.MultilabelExactMatch(3), NAMES), {"groups": SITES}),
        ("Multilabel", ByGroup(c.ClassificationReport("multilabel", num_labels=3), NAMES), {"groups": SITES}),
        ("Binary", ByGroup(c.BinaryCalibrationError(), NAMES), {"groups": SITES}),
        ("Multilabel", Resampled(c.MultilabelF1Score(3)), {"cluster": torch.arange(ROWS) // 2}),
        ("Multiclass", Resampled(ByGroup(MetricCollection([c.MulticlassROC(3, 5)]), 3), 4), {"groups": SITES}),
    ],
)
def test_a_compiled_update_gives_the_same_state_and_settles_on_one_graph(task, metric, keywords):
    preds = torch.rand((ROWS,) if task == "Binary" else (ROWS, 3), generator=generator())
    target = torch.randint(2, preds.shape if task == "Multilabel" else (ROWS,), generator=generator(1))
    metric, eager, counts = metric.clone(), metric.clone(), []
    step, graphs = compiled_update(metric)
    for _ in range(2):
        for _ in range(3):
            step(preds, target, **keywords)
            eager.update(preds, target, **keywords)
            counts.append(len(graphs))
        assert_same(state_of(metric), state_of(eager))
        metric.reset()
        eager.reset()
    assert 0 < counts[1] == counts[-1] <= 2  # A position starts as an integer, and goes on as a tensor.


def test_positions_go_on_between_compiled_and_plain_updates_and_through_a_checkpoint():
    metric, resumed, eager = (Resampled(c.BinaryF1Score(), 7) for _ in range(3))
    step, _ = compiled_update(metric)
    for update in (metric.update, step, metric.update, step):
        update(*BINARY)
    metric.persistent(True)
    resumed.load_state_dict(metric.state_dict())
    resumed.update(*BINARY)
    eager.update(*(x.repeat(5) for x in BINARY))
    assert_same(state_of(resumed), state_of(eager))


@pytest.mark.skipif(shutil.which("g++") is None, reason="Inductor needs a C++ compiler")
@pytest.mark.exhaustive
def test_inductor_chooses_the_same_buckets():
    def step(metric, preds, target):
        metric.update(preds, target)
        metric.update(preds, target, cluster=torch.arange(len(target)) // 2)

    metric, eager = Resampled(c.BinaryF1Score()), Resampled(c.BinaryF1Score())
    torch.compiler.reset()
    for _ in range(2):
        torch.compile(step, fullgraph=True)(metric, *BINARY)
        step(eager, *BINARY)
    assert_same(state_of(metric), state_of(eager), 0)


def test_a_compiled_update_takes_batches_of_any_length():
    metric, eager = Resampled(c.BinaryF1Score(), 7), Resampled(c.BinaryF1Score(), 7)
    step, graphs = compiled_update(metric)
    for length in (60, 37, 5, 49, 14, 23):
        step(*(x[:length] for x in BINARY))
        eager.update(*(x[:length] for x in BINARY))
    assert_same(state_of(metric), state_of(eager), 0)
    if torch.__version__ >= "2.7":  # torch 2.6 compiles once for each length.
        assert len(graphs) <= 3


def test_a_growing_state_is_updated_outside_the_graph():
    metric = ByGroup(c.BinaryAUROC(), 3)
    compiled_update(metric, fullgraph=False)[0](*BINARY, groups=SITES)
    assert_same(state_of(metric), state_of(fed(ByGroup(c.BinaryAUROC(), 3), *BINARY, groups=SITES)))


@every_statistic
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.exhaustive
def test_a_device_without_float64(case, weighted):
    def results(device):
        inputs = [x.to(device) for x in case.inputs()]
        weighing = {"sample_weight": WEIGHTS.float().to(device)} if weighted and case.weighs else {}
        by_group, resampled = ByGroup(case.make(), NAMES).to(device), Resampled(case.make(), 3)
        step = by_group(*inputs, groups=SITES.to(device), **weighing)
        by_group.update(*inputs, groups=SITES, **weighing)
        resampled.update(*inputs, cluster=torch.arange(ROWS).to(device), **weighing)
        resampled.update(*inputs, **weighing)
        return [step.groups, by_group.compute().groups, resampled.compute()]

    with use_backend("torch"):
        want = results("cpu")
        with stand_in(float64=False):
            assert_same(results(DEVICE), want, 1e-5)


@pytest.mark.parametrize("kind", [c.BinaryF1Score, c.BinaryAUROC, c.BinaryLogLoss])
def test_an_interval_on_a_device_without_float64(kind):
    with use_backend("torch"):
        want = fed(Resampled(kind(), 5), *BINARY).confidence_interval()
        with stand_in(float64=False):
            got = fed(Resampled(kind(), 5), *(x.to(DEVICE) for x in BINARY)).confidence_interval()
    assert_close([got.low, got.high], [want.low, want.high])
