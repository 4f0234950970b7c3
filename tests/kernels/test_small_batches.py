"""The short ways around a kernel give what the long ones give, in few launches."""

import itertools
import math

import pytest
import torch
from sklearn import metrics as sk

from torchmetrics_lite import (
    InvalidInputError,
    MaxMetric,
    MeanMetric,
    MetricCollection,
    MinMetric,
    SumMetric,
    classification as c,
    functional as f,
    use_backend,
)

from ..helpers import assert_close, assert_same, fed, generator
from ..stand_in import DEVICE, stand_in

RATIOS = ["Accuracy", "Precision", "Recall", "Specificity", "NegativePredictiveValue", "JaccardIndex", "F1Score"]
SIX = ["Accuracy", "Precision", "Recall", "F1Score", "Specificity", "ConfusionMatrix"]


def batch(task, classes=7, rows=9, logits=False):
    """So few rows that some classes have none."""
    random = generator(1)
    shape = (rows,) if task == "Binary" else (rows, classes)
    scores = torch.randn(shape, generator=random) * 2
    limit, target_shape = (classes, (rows,)) if task == "Multiclass" else (2, shape)
    target = torch.randint(limit, target_shape, generator=random)
    return scores if logits else scores.sigmoid(), target


def ratio_metrics():
    for name, zero_division in itertools.product(RATIOS, (0, 1, math.nan)):
        yield "Binary", lambda: getattr(c, "Binary" + name)(zero_division=zero_division)  # noqa: B023
        for task, average in itertools.product(("Multiclass", "Multilabel"), ("micro", "macro", "weighted", None)):
            yield task, lambda: getattr(c, task + name)(7, average=average, zero_division=zero_division)  # noqa: B023
    yield "Multiclass", lambda: c.MulticlassFBetaScore(0.3, 7, ignore_index=2)
    yield "Multiclass", lambda: c.MulticlassPrecision(7, top_k=2).set_dtype(torch.float64)
    yield "Multiclass", lambda: c.MulticlassJaccardIndex(7, average="micro", ignore_index=2)
    yield "Multiclass", lambda: c.MulticlassAccuracy(average="micro")
    yield "Binary", lambda: c.BinaryRecall(from_logits=True)


@pytest.mark.parametrize(("backend", "stride"), [("numba", 1), ("triton", 11)])
def test_the_ratio_kernel_equals_the_formula(backend, stride, device):
    if backend == "numba" and device.type == "cuda":
        pytest.skip("Numba counts on the CPU")
    if backend == "triton" and device.type == "cpu" and torch.cuda.is_available():
        pytest.skip("The interpreter is off")
    for index, (task, make) in enumerate(ratio_metrics()):
        if index % stride == 0:
            inputs = [x.to(device) for x in batch(task, logits=index % 2 == 1)]
            with use_backend("torch"):
                want = make()(*inputs)
            with use_backend(backend):
                metric = make()
                assert_same([metric(*inputs), metric.compute()], [want, want], 1e-7)


def test_a_function_tells_arguments_apart_that_compare_equal():
    preds, target = batch("Multiclass")
    for _ in range(3):
        for average in ("macro", "micro"):
            want = sk.f1_score(target, preds.argmax(1), average=average)
            assert_close(f.multiclass_f1_score(preds, target, 7, average), want)
        with pytest.raises(ValueError, match="top_k"):
            f.multiclass_f1_score(preds, target, 7, "macro", True)
        with pytest.raises(InvalidInputError, match="invalid"):
            f.multiclass_f1_score(preds, target + 7, 7)


@pytest.mark.parametrize("task", ["Binary", "Multiclass", "Multilabel"])
@pytest.mark.parametrize("options", [{}, {"ignore_index": 1}, {"ignore_index": -1}, {"from_logits": False}])
def test_small_batches_of_an_exact_curve_are_kept_as_torch_keeps_them(task, options):
    preds, target = batch(task)
    spoiled = [preds.index_fill(0, torch.tensor([3]), value) for value in (math.nan, math.inf, -math.inf, -0.2, 9)]
    batches = [(scores, target) for scores in (preds, preds.double(), *spoiled)]
    batches += [(preds, labels) for labels in (target - 1, target + 6, target.float(), target / 2, target > 0)]
    states = []
    for backend in ("torch", "numba"):
        metric = getattr(c, task + "AUROC")(*[7] * (task != "Binary"), validate_args=False, **options)
        with use_backend(backend):
            for inputs in batches:
                metric.update(*inputs)
        states.append(metric.metric_state)
        assert_same(states[-1], states[0], 0)


@pytest.mark.parametrize("kind", [SumMetric, MeanMetric, MaxMetric, MinMetric])
def test_numbers_aggregate_as_tensors_do(kind):
    values = [0.1, 3, torch.tensor(2.5), torch.tensor(True), math.nan, -7.0]
    by_number, by_tensor = kind("ignore"), kind("ignore")
    for value in values:
        tensor = torch.as_tensor(value, dtype=torch.float64).view(1)
        assert_same(by_number(value), by_tensor(tensor))
        by_number.update(value)
        by_tensor.update(tensor)
    assert_same(by_number.metric_state, by_tensor.metric_state, 1e-15)


def test_a_matrix_of_one_batch_is_the_table_that_was_counted():
    metric, inputs = c.MulticlassConfusionMatrix(7), batch("Multiclass")
    for _ in range(2):
        assert metric(*inputs).storage_offset() > 0  # It lies behind the tally.


def six():
    return MetricCollection([getattr(c, "Multiclass" + name)(7) for name in SIX])


@pytest.mark.parametrize(
    ("make", "inputs", "most"),
    [
        (c.BinaryF1Score, batch("Binary"), (1, 4, 1, 1)),
        (lambda: c.MulticlassF1Score(7), batch("Multiclass"), (1, 4, 1, 1)),
        (six, batch("Multiclass"), (2, 11, 6, 2)),
        (MeanMetric, [torch.ones(9)], (1, 15, 3, 1)),
        (MeanMetric, [torch.ones(())], (1, 15, 3, 1)),
    ],
)
def test_launches_and_syncs_on_a_device(make, inputs, most):
    want = fed(make(), *inputs).compute()
    with stand_in() as log:
        inputs = [x.to(DEVICE) for x in inputs]
        metric, launches = fed(make(), *inputs), []
        for call in (lambda: metric.update(*inputs), lambda: metric(*inputs)):
            log.clear()
            call()
            launches.append(len(log.launches))
            assert not log.syncs
        log.clear()
        result = metric.compute()
        assert (*launches, len(log.launches), len(log.syncs)) == most
        if not isinstance(want, dict):
            assert_same(result, want)
