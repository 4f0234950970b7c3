"""The base class, through metrics that users write, and the aggregators."""

import copy
import gc
import weakref

import pytest
import torch
import torchmetrics

from torchmetrics_lite import (
    CatMetric,
    InvalidInputError,
    MaxMetric,
    MeanMetric,
    Metric,
    SumMetric,
    classification as c,
)

from .. import custom
from ..helpers import assert_close, assert_same, fed, generator

BATCHES = [(torch.rand(n, generator=generator(n)), torch.arange(n) % 2) for n in (5, 8, 3)]


@pytest.mark.parametrize(
    "kinds", [*zip(custom.subclasses(Metric), custom.subclasses(torchmetrics.Metric))], ids=lambda k: k[0].__name__
)
def test_a_subclass_behaves_as_on_torchmetrics(kinds):
    pair = [kind() for kind in kinds]
    for _ in range(2):
        for batch in BATCHES:
            assert_same(*(metric(*batch) for metric in pair))
        assert_same(*(metric.compute() for metric in pair))
        assert_same(*(fed(metric, *BATCHES[0]).compute() for metric in pair))
        for metric in pair:
            metric.reset()
            assert not metric.update_called


@pytest.mark.parametrize("kind", [custom.Summary, custom.MergedSummary])
def test_a_subclass_keeps_neither_graphs_nor_buffers(kind):
    metric, source = kind(), torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    step = metric(buffer := source * 1, None)
    assert_close(torch.autograd.grad(step["mean"], source)[0], [1 / 3] * 3)
    metric.update(buffer, None)
    buffer.detach().zero_()
    alive = weakref.ref(source)
    del source, buffer, step
    gc.collect(0)
    assert alive() is None
    assert metric.compute()["median"] == 2


def test_a_subclass_works_in_and_out_of_inference_mode():
    with torch.inference_mode():
        metric = copy.deepcopy(fed(custom.Summary(), *BATCHES[0]))
        metric(*BATCHES[1])
    want = fed(fed(fed(custom.Summary(), *BATCHES[0]), *BATCHES[1]), *BATCHES[2]).compute()
    assert_same(fed(metric.half(), *BATCHES[2]).compute(), want)
    assert not any(isinstance(state, torch.Tensor) and state.is_inference() for state in metric.metric_state.values())


def test_a_failed_forward_of_a_subclass_loses_nothing():
    metric = fed(custom.Errors(), *BATCHES[0])
    before = metric.compute()
    with pytest.raises(RuntimeError):
        metric(BATCHES[0][0], BATCHES[1][1])
    assert metric.errors == before


def test_a_result_outlives_reset_and_later_updates():
    metric = fed(custom.Errors(), torch.ones(3), torch.zeros(3))
    result = metric.compute()
    metric.reset()
    assert (result, fed(metric, torch.ones(1), torch.zeros(1)).compute()) == (3, 1)


def test_subclasses_of_built_in_metrics():
    preds, target = torch.tensor([0.9, 0.2, 0.7, 0.1]), torch.tensor([1, 0, 0, 0])
    flipped, alarms = custom.FlippedF1(), custom.FalsePositives()
    for metric, step, total in ((flipped, 0.8, 0.8), (alarms, 1, 2)):
        metric.update(preds, target)
        assert_close([metric(preds, target), metric.compute()], [step, total])


def test_a_metric_that_holds_metrics():
    class Gap(Metric):
        def __init__(self):
            super().__init__()
            self.precision, self.recall = c.BinaryPrecision(), c.BinaryRecall()

        def update(self, preds, target):
            self.precision.update(preds, target)
            self.recall.update(preds, target)

        def compute(self):
            return self.precision.compute() - self.recall.compute()

    metric = Gap()
    assert_close([metric([1, 1], [1, 0]), metric([1, 0, 0], [1, 1, 1]), metric.compute()], [-0.5, 2 / 3, 2 / 3 - 0.5])


def test_set_dtype_casts_the_float_states_of_a_subclass():
    metric = custom.Summary().set_dtype(torch.float64)
    metric.reset()
    assert (metric.highest.dtype, metric.rows.dtype) == (torch.float64, torch.int64)


@pytest.mark.parametrize("arguments", [("a b", []), ("a", [1]), ("a", 0), ("a", [], "product")])
def test_add_state_refuses(arguments):
    with pytest.raises(ValueError, match="add_state"):
        custom.Errors().add_state(*arguments)


def test_merging_needs_the_same_way_of_counting():
    metric = fed(c.BinaryRecall(), *BATCHES[0])
    for other, problem in [
        (c.BinaryRecall(threshold=0.3), r"threshold is \[0.3\] there and \[0.5\] here"),
        (c.BinaryAUROC(), "statistic"),
        (c.MultilabelRecall(2).metric_state, "another shape"),
        ({}, "only one side"),
    ]:
        with pytest.raises(ValueError, match=problem):
            metric.merge_state(other)
    metric.merge_state(fed(c.BinaryPrecision(), *BATCHES[0]))
    assert metric.tp + metric.fp + metric.tn + metric.fn == 10


def test_counts_are_read_only_integers(device):
    preds, target = torch.tensor([0, 2, 2, 1], device=device), torch.tensor([0, 1, 2, 1], device=device)
    for metric in (c.MulticlassF1Score(3), c.MulticlassConfusionMatrix(3)):
        fed(metric, preds, target).tp.zero_()
        counts = torch.stack([metric.tp, metric.fp, metric.tn, metric.fn])
        assert_same(counts, torch.tensor([[1, 1, 1], [0, 0, 1], [3, 2, 2], [0, 1, 0]]))
        assert counts.device == device
        with pytest.raises(AttributeError):
            metric.tp = 0


def test_a_setting_may_change_unless_it_would_change_the_counts():
    metric = fed(c.MulticlassRecall(3), [0, 0, 0, 1], [0, 0, 1, 1])
    assert metric.compute() == 0.75
    metric.average = None
    assert metric.compute().tolist() == [1, 0.5, 0]
    with pytest.raises(ValueError, match="changing ignore_index changes what is counted"):
        metric.ignore_index = 0
    metric.reset()
    metric.num_classes = 4
    assert fed(metric, [3], [3]).compute().tolist() == [0, 0, 0, 1]


def test_a_metric_follows_its_first_batch_and_then_stays():
    metric = fed(c.BinaryF1Score(), *(tensor.to("meta") for tensor in BATCHES[0]))
    with pytest.raises(InvalidInputError, match="state is on meta but the batch is on cpu"):
        metric.update(*BATCHES[0])
    metric.reset()
    assert_same(fed(metric, *BATCHES[0]).compute(), fed(c.BinaryF1Score(), *BATCHES[0]).compute())


def test_a_model_built_on_the_meta_device():
    with torch.device("meta"):
        model = torch.nn.ModuleList([c.BinaryAUROC(thresholds=5), MaxMetric()])
    model.to_empty(device="cpu")
    assert (model[0]([0.1, 0.9], [0, 1]), model[1](-3)) == (1, -3)


def test_sync_context_without_ranks_shows_the_same_state():
    metric = fed(c.BinaryF1Score(), *BATCHES[0])
    with metric.sync_context():
        inside = metric.compute()
        with pytest.raises(RuntimeError, match="unsync"):
            metric.update(*BATCHES[0])
    assert inside == metric.compute()


def test_a_custom_gather_is_used():
    options = {"dist_sync_fn": lambda tensor, group: [tensor, tensor], "distributed_available_fn": lambda: True}
    assert fed(c.BinaryStatScores(**options), [1, 0], [1, 1]).compute().tolist() == [2, 0, 0, 2, 4]
    assert fed(c.BinaryAUROC(**options), [0.2, 0.4, 0.6], [0, 1, 0]).compute() == 0.5
    assert fed(CatMetric(**options), [1, 2]).compute().tolist() == [1, 2, 1, 2]


def test_aggregators_do_not_lose_small_values_or_wait_for_the_device():
    total = fed(SumMetric().set_dtype(torch.float64), 2.0**24)
    assert fed(total, torch.ones(1, dtype=torch.bfloat16)).compute() == 2**24 + 1
    assert MeanMetric()(torch.ones(3, device="meta"), 2).is_meta


def test_aggregators_and_nan():
    assert fed(MeanMetric(0.0), [4, torch.nan], [1, 3]).compute() == 1
    with pytest.warns(UserWarning, match="some rows are NaN and left out"):
        assert fed(MeanMetric(), [4, torch.nan], [1, 3]).compute() == 4
    strict = fed(MaxMetric("error"), 1)
    with pytest.raises(InvalidInputError, match="nan_strategy is 'error'"):
        strict.update([5, torch.nan])
    assert strict.compute() == 1


def test_a_matrix_shows_its_raw_cells_and_counts_as_copies():
    metric = fed(c.MulticlassConfusionMatrix(3, normalize="true"), [0, 1, 1, 2], [0, 0, 1, 1])
    metric.confmat.zero_()
    assert metric.confmat.tolist() == [[1, 1, 0], [0, 1, 1], [0, 0, 0]]
    counts = [metric.tp, metric.fp, metric.tn, metric.fn]
    assert torch.stack(counts).tolist() == [[1, 1, 0], [0, 1, 1], [2, 1, 3], [1, 1, 0]]


def test_compute_may_change_its_own_state():
    class Folding(Metric):
        def __init__(self):
            super().__init__()
            self.add_state("waiting", [], "cat")
            self.add_state("total", torch.tensor(0.0), "sum")

        def update(self, value):
            self.waiting.append(torch.tensor(value))

        def compute(self):
            self.total = self.total + sum(self.waiting)
            self.waiting.clear()
            return self.total

    metric = Folding()
    assert [fed(metric, value).compute() for value in (5.0, 2.0)] == [5, 7]


@pytest.mark.parametrize("early", [False, True])
def test_a_subclass_cannot_set_our_keywords_by_accident(early):
    class Squashing(c.BinaryAccuracy):
        def __init__(self):
            if early:
                self.from_logits = True
            super().__init__()
            self.from_logits = True

        def update(self, preds, target):
            super().update(preds.sigmoid() if self.from_logits else preds, target)

    with pytest.raises(ValueError, match="from_logits is a setting of the base class"):
        Squashing()


def test_slips_get_a_clear_error():
    with pytest.raises(TypeError, match="Subclass one of BinaryAccuracy, Multi"):
        type("Mine", (c.Accuracy,), {})
    with pytest.raises(TypeError, match=r"BinaryAccuracy takes preds and target.*sample_weight="):
        c.BinaryAccuracy()([1], [1], [2.0])
    with pytest.raises(ValueError, match="class_names must be a list"):
        c.ClassificationReport(task="binary", class_names={"a": 0, "b": 1})
    with pytest.raises(ValueError, match=r"Here target runs from -100 to 1\. Here preds runs from 0 to 2\. Padding"):
        c.MulticlassAccuracy(3).update([0, 2], [-100, 1])


def test_updates_are_counted():
    batch = torch.tensor([0.2, 0.7]), torch.tensor([0, 1])
    for metric in (c.BinaryAccuracy(), c.BinaryAUROC(), MeanMetric()):
        fed(fed(metric, *batch), *batch)(*batch)
        assert metric.update_count == 3
        metric.reset()
        assert metric.update_count == 0


def test_an_aggregator_passes_gradients_through_forward_and_keeps_none():
    metric, loss = MeanMetric(), torch.tensor([1.0, 3.0], requires_grad=True)
    metric(loss).backward()
    assert loss.grad.tolist() == [0.5, 0.5]
    assert not fed(metric, loss).compute().requires_grad


def test_a_lazily_negated_tensor_keeps_its_sign():
    pairs, target = torch.complex(torch.zeros(2), torch.tensor([-0.9, -0.9])), torch.ones(2)
    metric = fed(c.BinaryAccuracy(), (-pairs).imag, target)  # the same layout, without the flag
    assert fed(metric, pairs.conj().imag, target).compute() == 1


def test_values_of_another_width_are_refused_and_spoil_nothing():
    metric = fed(CatMetric(), torch.ones(2, 3))
    with pytest.raises(InvalidInputError, match="shape"):
        metric.update(torch.ones(2, 4))
    assert metric.compute().shape == (2, 3)
