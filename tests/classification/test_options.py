"""Options that change a result without changing what is counted."""

import numpy as np
import pytest
import torch
from sklearn import metrics as sk

from torchmetrics_lite import ClasswiseWrapper, MeanMetric, MetricCollection, classification as c

from ..helpers import assert_close, assert_same, fed

LOGITS, TARGET = torch.tensor([-2.0, 3.0, 0.5, -1.0, 1.5]), torch.tensor([0, 1, 0, 1, 1])
either_order = pytest.mark.parametrize("names", ["ab", "ba"])  # A collection sorts its members by name.


@either_order
def test_members_that_differ_only_in_normalization_keep_their_own_units(names):
    squashed, raw = names
    metrics = MetricCollection({squashed: c.BinaryROC(), raw: c.BinaryROC(normalization=None)})
    fpr, tpr, cuts = (torch.tensor(x) for x in sk.roc_curve(TARGET, LOGITS, drop_intermediate=False))
    for result in (metrics(LOGITS, TARGET), metrics.compute()):
        for name, thresholds in ((squashed, cuts.sigmoid()), (raw, cuts)):
            assert_same(result[name][:2], (fpr, tpr), dtypes=False)
            assert_close(result[name][2][1:], thresholds[1:])


def ranks(count):
    """A `dist_sync_fn` for ranks that all saw the same rows. A process group is a number, which replaces `count`."""
    return lambda tensor, group: [tensor] * (group or count)


TWO_RANKS = {"dist_sync_fn": ranks(2), "distributed_available_fn": lambda: True}
COUNTS = torch.tensor([2, 1, 1, 1, 3])  # TP, FP, TN, FN and support of one rank


@either_order
@pytest.mark.parametrize(
    ("option", "ranks_in_forward", "ranks_in_compute"),
    [
        ({"sync_on_compute": False}, 1, 1),
        ({"distributed_available_fn": lambda: False}, 1, 1),
        ({"dist_sync_fn": ranks(3)}, 1, 3),
        ({"process_group": 4}, 1, 4),
        ({"dist_sync_on_step": True}, 2, 2),
        ({"compute_with_cache": False}, 1, 2),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_members_that_differ_only_in_a_sync_option_sync_as_each_was_told(
    option, ranks_in_forward, ranks_in_compute, names
):
    usual, other = names
    metrics = MetricCollection(
        {usual: c.BinaryStatScores(**TWO_RANKS), other: c.BinaryStatScores(**TWO_RANKS | option)}
    )
    step = metrics(LOGITS, TARGET)
    assert_same((step[usual], step[other]), (COUNTS, ranks_in_forward * COUNTS))
    metrics.update(LOGITS, TARGET)
    total = metrics.compute()
    assert_same((total[usual], total[other]), (2 * 2 * COUNTS, 2 * ranks_in_compute * COUNTS))


@pytest.mark.parametrize(
    ("make", "inputs"),
    [
        (c.BinaryRecall, (LOGITS, TARGET)),
        (MeanMetric, (torch.tensor([1.0, 1.0, 0.0]),)),
        (lambda: MetricCollection([c.BinaryRecall(), c.BinaryPrecision()]), (LOGITS, TARGET)),
        (lambda: ClasswiseWrapper(c.MulticlassRecall(2, average=None)), ([0, 0, 1, 1, 1, 0], [0, 0, 0, 1, 1, 1])),
    ],
    ids=["metric", "aggregator", "collection", "wrapper"],
)
def test_set_dtype_replaces_a_cached_result(make, inputs):
    metric = fed(make(), *inputs)
    for dtype in (torch.float32, torch.float64, torch.float16):
        result = metric.set_dtype(dtype).compute()
        for value in result.values() if isinstance(result, dict) else [result]:
            assert_same(value, torch.tensor(2 / 3, dtype=dtype), 1e-15)


def macro_f1(target, preds, classes):
    hits = np.bincount(target[preds == target], minlength=classes)
    sizes = np.bincount(target, minlength=classes) + np.bincount(preds, minlength=classes)
    return np.mean(2 * hits[sizes > 0] / sizes[sizes > 0])


def test_a_bootstrap_interval_is_shifted_by_twice_the_bias_of_its_resamples():
    classes, random = 200, np.random.default_rng(0)
    target = np.arange(classes).repeat(10)
    preds = np.where(random.random(len(target)) < 0.7, target, random.integers(classes, size=len(target)))
    resamples = random.integers(len(target), size=(2000, len(target)))
    drawn = np.array([macro_f1(target[rows], preds[rows], classes) for rows in resamples])
    bias = drawn.mean() - sk.f1_score(target, preds, average="macro")
    interval = fed(c.MulticlassF1Score(classes), preds, target).confidence_interval()
    noise = 0.004  # About four standard errors of a percentile of 1,000 resamples.
    assert abs(bias) > 2 * noise
    assert [interval.low, interval.high] == pytest.approx(np.quantile(drawn, [0.025, 0.975]) - 2 * bias, abs=noise)
