"""Metrics of whole multilabel examples, and the report that counts them beside its labels."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from torchmetrics_lite import InvalidInputError, MetricCollection, classification as c, use_backend

from ..helpers import assert_close, assert_same, fed, generator, kernel_launches

SMALL, LARGE = [(40, 1), (70, 5), (6, 19, 5, 3)], [(12, 270), (20_000, 3), (3, 3, 40_000)]
RUNS = [(shape, backend) for shape in SMALL + LARGE for backend in ("numba", "torch")]
if torch.cuda.is_available():
    RUNS += [pytest.param(shape, "triton", marks=pytest.mark.cuda) for shape in SMALL + LARGE]
else:
    RUNS += [(shape, "triton") for shape in SMALL]


def batch(shape):
    """Logits that are mostly right, with a few NaN scores and ignored or bad labels."""
    random = generator()
    target = torch.randint(2, shape, generator=random)
    preds = 6 * (target - 0.5) + torch.randn(shape, generator=random) * 3 / shape[1] ** 0.2
    luck = torch.rand(shape, generator=random) * shape[1]
    return preds.where(luck > 0.1, torch.nan), target.where(luck < shape[1] - 0.1, 7).where((luck - 1).abs() > 0.3, -1)


def by_definition(preds, target, thresholds, weights):
    """Each label's recall, and each example's F1, exact match and weight, as (N, M)."""
    preds, target = (x.reshape(*x.shape[:2], -1).numpy() for x in (preds, target))
    valid, weights = np.isin(target, (0, 1)) & ~np.isnan(preds), weights.numpy()[:, None]
    guess, truth = valid & (preds > thresholds.logit().numpy()[:, None]), valid & (target == 1)
    hits, sizes = (guess & truth).sum(1), guess.sum(1) + truth.sum(1)
    recall = ((guess & truth).sum(2) * weights).sum(0) / (truth.sum(2) * weights).sum(0)
    whole = (valid | (target == -1)).all(1)
    return recall, 2 * hits / np.maximum(sizes, 1), (guess == truth).all(1), weights * whole, valid.any(1)


@pytest.mark.filterwarnings("ignore:.*left out", "ignore::RuntimeWarning")
@pytest.mark.parametrize(("weighted", "highest_threshold"), [(False, 0.4), (False, 0.8), (True, 0.8)])
@pytest.mark.parametrize(("shape", "backend"), RUNS, ids=str)
@pytest.mark.exhaustive
def test_examples_with_ignored_and_refused_entries(shape, backend, weighted, highest_threshold):
    labels, (preds, target) = shape[1], batch(shape)
    thresholds = torch.linspace(0.4, highest_threshold, labels if highest_threshold > 0.4 else 1).double()
    weights = torch.rand(len(preds), generator=generator(1)).double() if weighted else torch.ones(len(preds))
    recall, f1, exact, shares, seen = by_definition(preds, target, thresholds, weights)
    assert 0 < np.average(exact, weights=shares) < 1
    assert not shares.all()
    options = {"num_labels": labels, "threshold": thresholds, "ignore_index": -1, "validate_args": False}

    def result(kind, *task, **arguments):
        device = "cuda" if backend == "triton" and torch.cuda.is_available() else "cpu"
        inputs, given = (preds.to(device), target.to(device)), weights.to(device) if weighted else None
        with use_backend(backend):
            return fed(kind(*task, **arguments, **options), *inputs, sample_weight=given).compute()

    report = result(c.ClassificationReport, "multilabel", average="samples")
    assert_close([row["recall"] for row in report.per_class.values()], recall)
    for got in (report.one_class["f1_score"], result(c.MultilabelF1Score, average="samples")):
        assert_close(got, np.average(f1, weights=shares * seen))
    for got in (report.one_class["accuracy"], result(c.MultilabelExactMatch)):
        assert_close(got, np.average(exact, weights=shares * seen))
    if len(shape) > 2:
        assert_close(result(c.MultilabelExactMatch, multidim_average="samplewise"), np.average(exact, 1, shares * seen))


@pytest.mark.parametrize("thresholds", [1, 700])
def test_an_example_may_put_more_labels_in_one_cell_than_a_byte_counts(thresholds):
    preds, target = torch.ones(2, 700), torch.ones(2, 700)
    target[1, :100] = 0
    metric = fed(c.MultilabelPrecision(700, [0.5] * thresholds, "samples"), preds, target)
    assert_close(metric.compute(), (1 + 6 / 7) / 2)


class Readers(TorchDispatchMode):
    """The torch operations that are given the memory of one of these tensors."""

    def __init__(self, *tensors):
        super().__init__()
        self.memory, self.seen = {x.untyped_storage().data_ptr() for x in tensors}, []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if any(isinstance(x, torch.Tensor) and x.untyped_storage().data_ptr() in self.memory for x in args):
            self.seen += [] if function.is_view else [function]
        return function(*args, **kwargs or {})


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("task", "shape"), [("binary", (9,)), ("multiclass", (9, 4)), ("multilabel", (9, 4)), ("multilabel", (9, 4, 5))]
)
def test_the_report_reads_a_batch_once(task, shape):
    preds, target = torch.rand(shape), torch.ones(shape[:1] if task == "multiclass" else shape).long()
    with use_backend("numba"):
        metric = fed(c.ClassificationReport(task, 4, 4, ignore_index=-1), preds, target)
    for add in (metric.update, metric):
        with use_backend("numba"), kernel_launches() as launches, Readers(preds, target) as readers:
            add(preds, target)
        assert (len(launches), readers.seen) == (1, [])


def test_a_batch_that_a_later_member_refuses_leaves_the_report_as_it_was():
    report, preds, target = c.ClassificationReport("multilabel", num_labels=3), torch.eye(3), torch.eye(3).flip(0)
    metrics = fed(MetricCollection([report, c.MultilabelRecall(3, from_logits=False)]), preds, target)
    before = report.clone().metric_state
    with pytest.raises(InvalidInputError, match="MultilabelRecall"):
        metrics.update(preds * 5, target)
    assert_same(report.metric_state, before, 0)
