"""The kernels that sum over whole examples, against the reference on every kind of layout."""

import pytest
import torch

from torchmetrics_lite import InvalidInputError, classification as c, use_backend
from torchmetrics_lite._accumulation.accumulator import Accumulator
from torchmetrics_lite._accumulation.destinations import OwnState
from torchmetrics_lite._kernels.batch import TABLE, Batch
from torchmetrics_lite._kernels.dispatch import Family
from torchmetrics_lite._kernels.tally import BAD, NAN, TALLY
from torchmetrics_lite._metric_state.transaction import all_or_none
from torchmetrics_lite._statistics.label_sets import LabelsAndSets, LabelSets

from ..helpers import assert_close, assert_same, fed, generator

pytestmark = pytest.mark.exhaustive


def multilabel(shape, dtype=torch.float32):
    """Mostly right, with about one odd entry in every third example."""
    random = generator()
    target = torch.randint(2, shape, generator=random)
    luck = torch.rand(shape, generator=random) * shape[1]
    guess = target.where(luck < shape[1] - 0.5, 1 - target)
    scores = 0.9 * guess + 0.1 * torch.rand(shape, generator=random) if dtype.is_floating_point else guess
    for start, odd in ((0, torch.nan), (0.1, -0.2), (0.2, 4)) if dtype.is_floating_point else ((0, 2),):
        scores[(luck >= start) & (luck < start + 0.1)] = odd
    target[(luck - 0.35).abs() < 0.05] = 7
    return scores.to(dtype), target.where(torch.rand(shape, generator=random) < 0.9, 9)


def multiclass(shape, dtype=torch.float32):
    random, rows = generator(), (shape[0], *shape[2:])
    target = torch.randint(shape[1], rows, generator=random)
    luck = torch.rand(rows, generator=random) * target[0].numel()
    guess = target.where(luck > 0.5, (target + 1) % shape[1])
    preds = guess.where(luck > 0.1, 101)
    if dtype.is_floating_point:
        preds = (torch.rand(shape, generator=random) / 2).scatter(1, guess[:, None], 0.9)
        preds[:, 0][luck < 0.1] = torch.nan
        preds[:, -1][(luck - 0.2).abs() < 0.05] = 3
    target[(luck - 0.35).abs() < 0.05] = 100
    return preds.to(dtype), target.where(torch.rand(rows, generator=random) < 0.9, 9)


def labels_last(preds, target):
    return preds.movedim(1, -1).contiguous().movedim(-1, 1), target


def strided(preds, target):
    return torch.stack([preds, preds], -1)[..., 1], target.to(torch.uint8)


def sets(labels, from_logits=None, **fields):
    return LabelSets("multilabel", labels, 9, from_logits, **fields)


def report(labels, own_cuts=False):
    thresholds = torch.linspace(0.3, 0.95, labels if own_cuts else 1).tolist()
    return LabelsAndSets("multilabel", labels, 9, None, tuple(thresholds))


def matches(classes, from_logits=None, **fields):
    return LabelSets("multiclass", classes, 9, from_logits, **fields)


# Each with the dtype of its weights.
CASES = {
    "exact": (sets(5), multilabel((300, 5)), None),
    "one label": (sets(1, beta=1.0), multilabel((300, 1)), torch.bool),
    "strict": (sets(4, False, beta=2.0), strided(*multilabel((40, 4, 3))), torch.float32),
    "predicted": (sets(3, beta=0.5), multilabel((50, 3), torch.int64), torch.int64),
    "samplewise": (sets(3, beta=1.0, samplewise=True), multilabel((5, 3, 240), torch.bfloat16), torch.float64),
    "report": (report(16), multilabel((130, 16)), None),
    "report of planes": (report(19, True), multilabel((2, 19, 16, 15)), None),
    "report, weighted": (report(19, True), labels_last(*multilabel((9, 19, 5), torch.float16)), torch.bfloat16),
    "many labels": (report(460, True), multilabel((20, 460)), None),
    "many planes": (report(230), multilabel((2, 230, 33)), torch.float32),
    "matches": (matches(5), multiclass((40, 5, 7)), None),
    "matches, strict": (matches(40, False), labels_last(*multiclass((20, 40, 70))), torch.float32),
    "matches of labels": (matches(5, samplewise=True), strided(*multiclass((20, 5, 3), torch.int64)), torch.float64),
    "large samples": (matches(3), multiclass((9, 3, 11_000)), torch.float32),
}
DOUBLES = {
    "float64": (report(5, True), multilabel((300, 5), torch.float64), torch.float64),
    "matches, float64": (matches(5), multiclass((40, 5, 7), torch.float64), None),
}
ALL_CASES = [pytest.param(*case, id=name) for name, case in CASES.items()]
ALL_CASES += [pytest.param(*case, id=name, marks=pytest.mark.exhaustive) for name, case in DOUBLES.items()]


def summary(statistic, inputs, weight_dtype, backend, device):
    weight = None
    if weight_dtype is not None:
        weight = 4 * torch.rand(len(inputs[0]), generator=generator(1))
        weight[3::7], weight[4::7] = -1, 0
        weight = weight.to(device, weight_dtype)
    counter = Accumulator("", statistic, device)
    with use_backend(backend):
        all_or_none(
            counter.stage, Batch(*(x.to(device) for x in inputs), weight), own := OwnState(counter.slots, device)
        )
    return own.added


def assert_like_reference(statistic, inputs, weight_dtype, backend, device, monkeypatch):
    expected = summary(statistic, inputs, weight_dtype, "torch", device)
    assert expected[TABLE][BAD : NAN + 1].any()
    monkeypatch.setattr(Family, "run", Family.run_tuned)  # so that the reference cannot stand in
    torch.testing.assert_close(summary(statistic, inputs, weight_dtype, backend, device), expected, rtol=1e-12, atol=0)


@pytest.mark.parametrize(("statistic", "inputs", "weight_dtype"), ALL_CASES)
def test_a_cpu_kernel_equals_the_reference(statistic, inputs, weight_dtype, monkeypatch):
    assert_like_reference(statistic, inputs, weight_dtype, "numba", torch.device("cpu"), monkeypatch)


@pytest.mark.parametrize(("statistic", "inputs", "weight_dtype"), ALL_CASES)
def test_triton_equals_the_reference(statistic, inputs, weight_dtype, device, monkeypatch):
    if device.type == "cpu" and torch.cuda.is_available():
        pytest.skip("Triton is not interpreted beside a GPU.")
    assert_like_reference(statistic, inputs, weight_dtype, "triton", device, monkeypatch)


@pytest.mark.parametrize(
    ("statistic", "make", "shape"),
    [
        (report(5, True), multilabel, (120_001, 5)),
        (sets(3, beta=1.0, samplewise=True), multilabel, (3, 3, 70_001)),
        (matches(4), multiclass, (3001, 4, 50)),
    ],
)
def test_threads_share_a_batch(statistic, make, shape, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    assert_like_reference(statistic, make(shape), torch.float32, "numba", torch.device("cpu"), monkeypatch)


def test_multiclass_matches_are_the_samples_without_a_wrong_row(device):
    preds, target = multiclass((200, 5, 3))
    preds, target, weight = preds.nan_to_num(0), target.clamp(max=9), torch.rand(200, generator=generator(1)).double()
    right = ((preds.argmax(1) == target) | (target == 9)).all(1)
    metric = c.MulticlassExactMatch(5, ignore_index=9)
    for _ in range(3):
        metric.update(preds.to(device), target.to(device), sample_weight=weight.to(device))
    assert_close(metric.compute(), (weight * right).sum() / weight.sum())


@pytest.mark.parametrize("weight", [None, torch.ones(3)])
def test_a_refused_batch_of_a_known_layout_changes_nothing(weight):
    preds, target = torch.eye(3), torch.eye(3).long()
    metric = fed(c.ClassificationReport("multilabel", num_labels=3), preds, target, sample_weight=weight)
    before = metric.clone().metric_state
    assert before[TABLE][:TALLY].any()
    with pytest.raises(InvalidInputError):
        metric.update(preds, 2 * target, sample_weight=weight)
    with pytest.raises(InvalidInputError, match="whole examples"):
        metric.update(preds, target, sample_weight=torch.ones(3, 3))
    assert_same(metric.metric_state, before, 0)
